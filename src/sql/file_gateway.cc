#include "sql/file_gateway.h"

#include <format>

#include "core/crypto.h"
#include "core/error.h"
#include "core/text.h"

namespace tarn::sql {
namespace {

constexpr const char* kLoopback = "127.0.0.1";

}  // namespace

void FileGateway::Confine(const std::string& folder, bool serves) {
  std::vector<std::string> allowed;
  if (serves) {
    Start();
    allowed.push_back(QuoteLiteral(Url()));
  }
  if (!IsRemote(folder)) allowed.push_back(QuoteLiteral(folder));
  duckdb_.Run(std::format("SET allowed_directories = [{}]; SET enable_external_access = false",
                          Join(allowed, ", ")));
  confined_to_ = folder;
}

std::string FileGateway::PathOf(const Storage& storage, const iceberg::DataFile& file) {
  if (!IsRemote(file.file_path) && (!confined_to_ || IsInside(file.file_path, *confined_to_)))
    return LocalPath(file.file_path);
  if (!server_ && confined_to_)
    throw Error(ErrorKind::kTransient, "the table was registered after this connection began",
                "Connect again.");
  if (!server_) Start();
  std::string name = ToHex(Sha256(secret_ + file.file_path)) + ".parquet";
  std::scoped_lock lock(mutex_);
  files_["/" + name] = {storage, {.location = file.file_path, .bytes = file.file_size_in_bytes}};
  return Url() + name;
}

void FileGateway::Forget() {
  std::scoped_lock lock(mutex_);
  files_.clear();
}

void FileGateway::Start() {
  duckdb_.LoadHttpfs();
  // Storage does the retrying, and may take long over it.
  duckdb_.Run("SET http_proxy = ''; SET http_retries = 0; SET http_timeout = 3600");
  secret_ = RandomHex(32);
  server_.emplace(HttpServer::Options{.host = kLoopback},
                  [this](const HttpRequest& request) { return Answer(request.path); });
}

std::string FileGateway::Url() const {
  return std::format("http://{}:{}/", kLoopback, server_->port());
}

HttpReply FileGateway::Answer(const std::string& path) {
  std::scoped_lock lock(mutex_);
  auto found = files_.find(path);
  if (found == files_.end()) return {.status = 404};
  const auto& [storage, file] = found->second;
  auto read = [input = storage.Open(file.location, file.bytes)](int64_t offset, int64_t length) {
    return Unwrap(input->ReadAt(offset, length))->ToString();
  };
  return {.content_type = "application/octet-stream", .read = read, .size = file.bytes};
}

}  // namespace tarn::sql
