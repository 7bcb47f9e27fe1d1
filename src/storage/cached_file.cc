#include "storage/cached_file.h"

#include <algorithm>
#include <cstring>
#include <format>

#include "core/arrow.h"
#include "core/crypto.h"
#include "core/error.h"
#include "core/limits.h"
#include "core/text.h"

namespace tarn {
namespace {

constexpr int64_t kBlockBytes = 256 * kKilobyte;
constexpr int64_t kSmallFileBytes = 4 * kMegabyte;

std::string FolderOf(const std::string& location) {
  return std::format("{}/{}", kBlocksFolder, ToHex(Sha256(location)).substr(0, 32));
}

void PutBlocks(const Cache& cache, const std::string& folder, int64_t first_block,
               std::string_view bytes) {
  for (size_t at = 0; at < bytes.size(); at += kBlockBytes)
    cache.Put(std::format("{}/{}", folder, first_block++), bytes.substr(at, kBlockBytes));
}

class CachedFile final : public arrow::io::RandomAccessFile {
 public:
  CachedFile(std::shared_ptr<const Backend> backend, Cache cache, StoredFile file)
      : backend_(std::move(backend)),
        cache_(std::move(cache)),
        file_(std::move(file)),
        folder_(FolderOf(file_.location)) {}

  arrow::Result<int64_t> ReadAt(int64_t offset, int64_t length, void* out) override {
    length = std::min(length, file_.bytes - offset);
    if (length <= 0) return 0;
    auto copy = [&](int64_t block, const arrow::Buffer& bytes) {
      int64_t start = block * kBlockBytes;
      int64_t from = std::max(offset, start);
      int64_t to = std::min(offset + length, start + bytes.size());
      std::memcpy(static_cast<char*>(out) + (from - offset), bytes.data() + (from - start),
                  to - from);
    };
    int64_t missing = offset / kBlockBytes;
    int64_t end = ((offset + length - 1) / kBlockBytes) + 1;
    for (int64_t block = missing; block < end; ++block) {
      auto cached = cache_.Find(std::format("{}/{}", folder_, block));
      if (!cached || cached->size() != Bytes(block, block + 1)) continue;
      if (missing < block) copy(missing, *Fetch(missing, block));
      copy(block, *cached);
      missing = block + 1;
    }
    if (missing < end) copy(missing, *Fetch(missing, end));
    return length;
  }

  arrow::Result<std::shared_ptr<arrow::Buffer>> ReadAt(int64_t offset, int64_t length) override {
    length = std::max<int64_t>(0, std::min(length, file_.bytes - offset));
    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> bytes, arrow::AllocateBuffer(length));
    ARROW_RETURN_NOT_OK(ReadAt(offset, length, bytes->mutable_data()));
    return bytes;
  }

  arrow::Result<int64_t> Read(int64_t length, void* out) override {
    ARROW_ASSIGN_OR_RAISE(length, ReadAt(position_, length, out));
    position_ += length;
    return length;
  }

  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t length) override {
    ARROW_ASSIGN_OR_RAISE(auto bytes, ReadAt(position_, length));
    position_ += bytes->size();
    return bytes;
  }

  arrow::Status Seek(int64_t position) override {
    position_ = position;
    return arrow::Status::OK();
  }

  arrow::Result<int64_t> GetSize() override { return file_.bytes; }
  arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

 private:
  int64_t Bytes(int64_t first_block, int64_t end_block) const {
    return std::min(end_block * kBlockBytes, file_.bytes) - (first_block * kBlockBytes);
  }

  std::shared_ptr<arrow::Buffer> Fetch(int64_t first_block, int64_t end_block) const {
    auto bytes = backend_->Read(file_, first_block * kBlockBytes, Bytes(first_block, end_block));
    PutBlocks(cache_, folder_, first_block, std::string_view(*bytes));
    return bytes;
  }

  std::shared_ptr<const Backend> backend_;
  Cache cache_;
  StoredFile file_;
  std::string folder_;
  int64_t position_ = 0;
};

class CachingStream final : public arrow::io::OutputStream {
 public:
  CachingStream(std::shared_ptr<arrow::io::OutputStream> upload, Cache cache, std::string folder)
      : upload_(std::move(upload)), cache_(std::move(cache)), folder_(std::move(folder)) {}

  // Parquet's small writes are joined, since some clouds make a request of each.
  arrow::Status Write(const void* data, int64_t size) override {
    buffer_.append(static_cast<const char*>(data), size);
    size_ += size;
    if (std::ssize(buffer_) < kSmallFileBytes) return arrow::Status::OK();
    return upload_->Write(std::exchange(buffer_, {}));
  }

  arrow::Status Close() override {
    if (closed()) return arrow::Status::OK();
    ARROW_RETURN_NOT_OK(upload_->Write(buffer_));
    ARROW_RETURN_NOT_OK(upload_->Close());
    cache_.Put(folder_ + "/size", std::to_string(size_));
    if (size_ == std::ssize(buffer_)) PutBlocks(cache_, folder_, 0, buffer_);
    return arrow::Status::OK();
  }

  arrow::Result<int64_t> Tell() const override { return size_; }
  bool closed() const override { return upload_->closed(); }

 private:
  std::shared_ptr<arrow::io::OutputStream> upload_;
  Cache cache_;
  std::string folder_;
  std::string buffer_;
  int64_t size_ = 0;
};

int64_t SizeOf(const Backend& backend, const Cache& cache, const std::string& location) {
  std::string name = FolderOf(location) + "/size";
  if (auto cached = cache.Find(name)) return std::stoll(cached->ToString());
  std::optional<StoredFile> file = backend.Find(location);
  if (!file) throw SystemError(ENOENT, "read " + location);
  cache.Put(name, std::to_string(file->bytes));
  return file->bytes;
}

}  // namespace

std::shared_ptr<arrow::io::RandomAccessFile> OpenCached(std::shared_ptr<const Backend> backend,
                                                        const Cache& cache,
                                                        const std::string& location,
                                                        std::optional<int64_t> size) {
  StoredFile file{.location = location, .bytes = size ? *size : SizeOf(*backend, cache, location)};
  return std::make_shared<CachedFile>(std::move(backend), cache, std::move(file));
}

std::shared_ptr<arrow::io::OutputStream> CacheWhileWriting(
    std::shared_ptr<arrow::io::OutputStream> upload, const Cache& cache,
    const std::string& location) {
  return std::make_shared<CachingStream>(std::move(upload), cache, FolderOf(location));
}

void ForgetCached(const Cache& cache, const std::string& location) {
  cache.RemoveFolder(FolderOf(location));
}

}  // namespace tarn
