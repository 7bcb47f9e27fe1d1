#include "sql/file_gateway.h"

#include <format>

#include "core/crypto.h"
#include "core/text.h"

namespace tarn::sql {
namespace {

constexpr const char* kLoopback = "127.0.0.1";

}  // namespace

std::string FileGateway::PathOf(const iceberg::DataFile& file) {
  if (!IsRemote(file.file_path)) return LocalPath(file.file_path);
  if (!server_) {
    duckdb_.LoadHttpfs();
    // Storage does the retrying, and may take long over it.
    duckdb_.Run("SET http_proxy = ''; SET http_retries = 0; SET http_timeout = 3600");
    secret_ = RandomHex(32);
    server_.emplace(HttpServer::Options{.host = kLoopback},
                    [this](const HttpRequest& request) { return Answer(request.path); });
  }
  std::string path = std::format("/{}.parquet", ToHex(Sha256(secret_ + file.file_path)));
  std::scoped_lock lock(mutex_);
  files_[path] = {.location = file.file_path, .bytes = file.file_size_in_bytes};
  return std::format("http://{}:{}{}", kLoopback, server_->port(), path);
}

HttpReply FileGateway::Answer(const std::string& path) {
  std::scoped_lock lock(mutex_);
  auto found = files_.find(path);
  if (found == files_.end()) return {.status = 404};
  const StoredFile& file = found->second;
  auto read = [input = storage_.Open(file.location, file.bytes)](int64_t offset, int64_t length) {
    return Unwrap(input->ReadAt(offset, length))->ToString();
  };
  return {.content_type = "application/octet-stream", .read = read, .size = file.bytes};
}

}  // namespace tarn::sql
