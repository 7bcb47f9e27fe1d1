#include "storage/cached_file.h"

#include <algorithm>

#include "core/arrow.h"
#include "core/error.h"
#include "core/limits.h"

namespace tarn {
namespace {

constexpr int64_t kSmallFileBytes = 4 * kMegabyte;

class CachedFile final : public arrow::io::RandomAccessFile {
 public:
  explicit CachedFile(FileBlocks blocks) : blocks_(std::move(blocks)) {}

  arrow::Result<int64_t> ReadAt(int64_t offset, int64_t length, void* out) override {
    length = std::min(length, blocks_.file_bytes() - offset);
    if (length <= 0) return 0;
    if (offset < 0) return arrow::Status::Invalid("the read starts before the file");
    blocks_.Read({.offset = offset, .bytes = length}, static_cast<char*>(out));
    return length;
  }

  arrow::Result<std::shared_ptr<arrow::Buffer>> ReadAt(int64_t offset, int64_t length) override {
    length = std::max<int64_t>(0, std::min(length, blocks_.file_bytes() - offset));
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

  arrow::Result<int64_t> GetSize() override { return blocks_.file_bytes(); }
  arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

 private:
  FileBlocks blocks_;
  int64_t position_ = 0;
};

// `bytes` is the whole file, or empty to cache only its size.
void PutWritten(const Cache& cache, const std::string& folder_name, int64_t size,
                std::string_view bytes) {
  Cache::Folder folder = cache.OpenFolder(folder_name);
  cache.TryPut(folder, "size", std::to_string(size));
  for (int64_t at = 0; at < std::ssize(bytes); at += kCacheBlockBytes)
    cache.TryPut(folder, std::to_string(at / kCacheBlockBytes), bytes.substr(at, kCacheBlockBytes));
}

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
    PutWritten(cache_, folder_, size_,
               size_ == std::ssize(buffer_) ? std::string_view(buffer_) : "");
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

int64_t SizeOf(const LazyBackend& backend, const Cache& cache, const std::string& location) {
  std::string folder = BlocksFolderOf(location);
  if (auto cached = cache.Find(folder + "/size")) return std::stoll(cached->ToString());
  std::optional<StoredFile> file = backend()->Find(location);
  if (!file) throw SystemError(ENOENT, "read " + location);
  cache.TryPut(cache.OpenFolder(folder), "size", std::to_string(file->bytes));
  return file->bytes;
}

}  // namespace

std::shared_ptr<arrow::io::RandomAccessFile> OpenCached(LazyBackend backend, const Cache& cache,
                                                        const std::string& location,
                                                        std::optional<int64_t> size) {
  StoredFile file{.location = location, .bytes = size ? *size : SizeOf(backend, cache, location)};
  return std::make_shared<CachedFile>(FileBlocks(std::move(backend), cache, std::move(file)));
}

std::shared_ptr<arrow::io::OutputStream> CacheWhileWriting(
    std::shared_ptr<arrow::io::OutputStream> upload, const Cache& cache,
    const std::string& location) {
  return std::make_shared<CachingStream>(std::move(upload), cache, BlocksFolderOf(location));
}

void CacheWritten(const Cache& cache, const std::string& location, std::string_view bytes) {
  PutWritten(cache, BlocksFolderOf(location), std::ssize(bytes),
             std::ssize(bytes) < kSmallFileBytes ? bytes : "");
}

void ForgetCached(const Cache& cache, const std::string& location) {
  cache.RemoveFolder(BlocksFolderOf(location));
}

}  // namespace tarn
