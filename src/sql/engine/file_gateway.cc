#include "sql/engine/file_gateway.h"

#include <algorithm>
#include <charconv>
#include <format>

#include "core/crypto.h"
#include "core/error.h"
#include "core/text.h"
#include "sql/engine/version/known_faults.h"
#include "storage/file_blocks.h"

namespace tarn::sql {
namespace {

constexpr const char* kLoopback = "127.0.0.1";
// A reply is sent in pieces, and a connection has one piece in memory. The next pieces are fetched
// into the disk cache meanwhile.
constexpr int64_t kReplyPieceBytes = 4 * kCacheBlockBytes;
constexpr int64_t kReplyAheadBytes = 16 * kMegabyte;

// The range of a header like "bytes=0-99", which is the only form that DuckDB sends.
std::optional<ByteRange> RequestedRange(const HttpRequest& request, int64_t file_bytes) {
  std::string header = request.header("Range");
  constexpr std::string_view kUnit = "bytes=";
  if (request.method != "GET" || !header.starts_with(kUnit)) return std::nullopt;
  int64_t first = -1;
  int64_t last = -1;
  const char* end = header.data() + header.size();
  const char* dash = std::from_chars(header.data() + kUnit.size(), end, first).ptr;
  if (dash != end) std::from_chars(dash + 1, end, last);
  if (first < 0 || last < first || last >= file_bytes) return std::nullopt;
  return ByteRange::Between(first, last + 1);
}

}  // namespace

// The state of one reply.
struct FileGateway::Transfer {
  std::shared_ptr<ReadAhead> read_ahead;
  ReadAhead::File file;
  ByteRange rest;  // The part of the reply that has been neither read nor queued for fetching.
};

void FileGateway::Confine(const std::string& folder, bool serves) {
  std::vector<std::string> allowed;
  if (serves) {
    Start();
    allowed.push_back(QuoteLiteral(Url()));
    // DuckDB can now read only a lake's files, which never change. So it need not ask the gateway
    // about each file before it uses what it has cached.
    duckdb_.Run("SET validate_external_file_cache = 'NO_VALIDATION'");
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
  if (!read_ahead_) read_ahead_ = std::make_shared<ReadAhead>();
  if (auto [entry, is_new] = files_.try_emplace("/" + name); is_new) {
    entry->second = read_ahead_->Add(
        {.storage = storage,
         .stored = {.location = file.file_path, .bytes = file.file_size_in_bytes}});
  }
  return Url() + name;
}

void FileGateway::Forget() {
  std::scoped_lock lock(mutex_);
  files_ = {};
  if (read_ahead_) std::exchange(read_ahead_, nullptr)->Stop();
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
  duckdb_.Run(kUseSoundHttpClient);
  // Storage does its own retrying, and may take long over it. The one retry here is for an idle
  // connection that the gateway closes just as DuckDB uses it again.
  duckdb_.Run(
      "SET http_proxy = ''; SET http_retries = 1; SET http_timeout = 3600; "
      "SET auto_fallback_to_full_download = false");
  secret_ = RandomHex(32);
  server_.emplace(HttpServer::Options{.host = kLoopback, .waits_for_clients = true},
                  [this](const HttpRequest& request) { return Answer(request); });
}

std::string FileGateway::Url() const {
  return std::format("http://{}:{}/", kLoopback, server_->port());
}

HttpReply FileGateway::Answer(const HttpRequest& request) {
  std::unique_lock lock(mutex_);
  auto found = files_.find(request.path);
  if (found == files_.end()) return {.status = 404};
  ReadAhead::FileId id = found->second;
  auto transfer = std::make_shared<Transfer>(read_ahead_, read_ahead_->Get(id));
  bool has_failed = failure_.has_value();
  lock.unlock();
  int64_t size = transfer->file.stored.bytes;
  if (std::optional<ByteRange> range = RequestedRange(request, size); range && !has_failed) {
    transfer->rest = *range;
    transfer->read_ahead->OnRead(id, *range);
  }
  // With no ETag, DuckDB validates its cache by a time of modification that it has not initialized.
  // A file never changes, so its name serves as one.
  return {.content_type = "application/octet-stream",
          .headers = {{"ETag", std::format("\"{}\"", request.path)},
                      {"Last-Modified", "Thu, 01 Jan 1970 00:00:00 GMT"}},
          .read = [this, transfer](int64_t offset,
                                   int64_t length) { return Read(*transfer, offset, length); },
          .size = size};
}

std::string FileGateway::Read(Transfer& transfer, int64_t offset, int64_t length) try {
  ThrowIfFailed();
  const auto& [storage, file] = transfer.file;
  length = std::min(length, kReplyPieceBytes - (offset % kCacheBlockBytes));
  int64_t window = std::min(kReplyAheadBytes, storage.read_ahead_bytes());
  int64_t from = std::max(offset + length, transfer.rest.offset);
  int64_t to = std::min(offset + length + window, transfer.rest.end());
  // The window is refilled only when it is half empty, which makes for fewer and larger requests.
  if (from < to && from - (offset + length) <= window / 2) {
    transfer.read_ahead->Preload(transfer.file, ByteRange::Between(from, to));
    transfer.rest = ByteRange::Between(to, transfer.rest.end());
  }
  auto input = storage.Open(file.location, file.bytes);
  std::string action = "read " + file.location;
  std::string bytes;
  bytes.resize_and_overwrite(length, [](char*, size_t size) { return size; });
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
