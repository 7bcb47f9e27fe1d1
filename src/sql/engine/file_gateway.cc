#include "sql/engine/file_gateway.h"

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

void FileGateway::ThrowIfFailed() {
  std::scoped_lock lock(mutex_);
  if (failure_) throw Error(*failure_);
}

void FileGateway::ClearFailure() {
  std::scoped_lock lock(mutex_);
  failure_.reset();
}

void FileGateway::Start() {
  duckdb_.LoadHttpfs();
  // In DuckDB 1.5.1 the default client, curl, mistakes a truncated reply for a complete one. DuckDB
  // then parses and caches a buffer that was never filled.
  duckdb_.Run("SET httpfs_client_implementation = 'httplib'");
  // Storage does its own retrying, and may take long over it. The one retry here is for an idle
  // connection that the gateway closes just as DuckDB uses it again.
  duckdb_.Run(
      "SET http_proxy = ''; SET http_retries = 1; SET http_timeout = 3600; "
      "SET auto_fallback_to_full_download = false");
  secret_ = RandomHex(32);
  server_.emplace(HttpServer::Options{.host = kLoopback, .waits_for_clients = true},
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
  // With no ETag, DuckDB validates its cache by a time of modification that it has not initialized.
  // A file never changes, so its name serves as one.
  return {.content_type = "application/octet-stream",
          .headers = {{"ETag", std::format("\"{}\"", path)},
                      {"Last-Modified", "Thu, 01 Jan 1970 00:00:00 GMT"}},
          .read = std::bind_front(&FileGateway::Read, this, storage, file),
          .size = file.bytes};
}

std::string FileGateway::Read(const Storage& storage, const StoredFile& file, int64_t offset,
                              int64_t length) try {
  ThrowIfFailed();
  auto input = storage.Open(file.location, file.bytes);
  std::string action = "read " + file.location;
  std::string bytes(length, '\0');
  if (Unwrap(input->ReadAt(offset, length, bytes.data()), action) != length)
    throw Error(ErrorKind::kInvalidInput,
                std::format("cannot {}: it is shorter than its manifest says", action));
  return bytes;
} catch (...) {
  std::scoped_lock lock(mutex_);
  if (!failure_) failure_ = CurrentError();
  return "";
}

}  // namespace tarn::sql
