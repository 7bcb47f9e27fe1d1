#include "storage/cached_file.h"

#include <algorithm>

#include "core/arrow.h"
#include "core/error.h"
#include "core/limits.h"
#include "core/thread_pool.h"

namespace tarn {
namespace {

// A smaller file is always cached when it is written. A larger one is sent in parts of this size.
constexpr int64_t kSmallFileBytes = 16 * kCacheBlockBytes;

class CachedFile final : public arrow::io::RandomAccessFile {
 public:
  explicit CachedFile(FileBlocks blocks) : blocks_(std::move(blocks)) {}

  const FileBlocks& blocks() const { return blocks_; }

  arrow::Result<int64_t> ReadAt(int64_t offset, int64_t length, void* out) override {
    length = std::min(length, blocks_.file_bytes() - offset);
    if (length <= 0) return 0;
    if (offset < 0) return arrow::Status::Invalid("the read starts before the file");
    FileBlocks::Target target{.range = {.offset = offset, .bytes = length},
                              .out = static_cast<char*>(out)};
    blocks_.Read({&target, 1}, Caching::kAlways);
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

// `bytes` are the file's from `offset` on, which is the start of a block.
void PutBlocks(const Cache& cache, const Cache::Folder& folder, int64_t offset,
               std::string_view bytes) {
  for (int64_t at = 0; at < std::ssize(bytes); at += kCacheBlockBytes) {
    cache.TryPut(folder, std::to_string((offset + at) / kCacheBlockBytes),
                 bytes.substr(at, kCacheBlockBytes));
  }
}

// Joins Parquet's small writes into parts, since some clouds make a request of each write. One part
// is sent while the next is filled.
class CachingStream final : public arrow::io::OutputStream {
 public:
  CachingStream(std::shared_ptr<arrow::io::OutputStream> upload, Cache cache,
                const std::string& location)
      : upload_(std::move(upload)),
        cache_(std::move(cache)),
        folder_name_(BlocksFolderOf(location)),
        is_parquet_(location.ends_with(".parquet")) {}

  ~CachingStream() override {
    std::ignore = std::exchange(sending_, {});
    try {
      if (folder_ && !is_closed_) cache_.RemoveFolder(folder_name_);
    } catch (const Error&) {
      return;  // Nobody reads these blocks, so they are evicted in time.
    }
  }

  arrow::Status Write(const void* data, int64_t size) override {
    for (std::string_view rest(static_cast<const char*>(data), size); !rest.empty();) {
      std::string_view fitting = rest.substr(0, kSmallFileBytes - filling_.size());
      filling_ += fitting;
      size_ += std::ssize(fitting);
      rest.remove_prefix(fitting.size());
      if (std::ssize(filling_) < kSmallFileBytes) break;
      AwaitPart();
      std::swap(filling_, sent_);
      filling_.clear();
      sending_ = Async(Bound::kIo, [this, offset = size_ - kSmallFileBytes] {
        Check(upload_->Write(sent_));
        CachePart(offset, sent_);
      });
    }
    return arrow::Status::OK();
  }

  arrow::Status Close() override {
    if (is_closed_) return arrow::Status::OK();
    AwaitPart();
    ARROW_RETURN_NOT_OK(upload_->Write(filling_));
    ARROW_RETURN_NOT_OK(upload_->Close());
    is_closed_ = true;
    if (size_ < kSmallFileBytes) {
      PutBlocks(cache_, Folder(), 0, filling_);
    } else {
      CachePart(size_ - std::ssize(filling_), filling_);
    }
    cache_.TryPut(Folder(), "size", std::to_string(size_));
    return arrow::Status::OK();
  }

  arrow::Result<int64_t> Tell() const override { return size_; }
  bool closed() const override { return is_closed_; }

 private:
  void AwaitPart() {
    if (sending_.valid()) sending_.Get();
  }

  // The folder is opened only once, so that a purge also discards the rest of the file.
  const Cache::Folder& Folder() {
    if (!folder_) folder_ = cache_.OpenFolder(folder_name_);
    return *folder_;
  }

  void CachePart(int64_t offset, std::string_view bytes) {
    if (is_parquet_ && ReserveCacheRoom(cache_, std::ssize(bytes), CachePriority::kLow))
      PutBlocks(cache_, Folder(), offset, bytes);
  }

  std::shared_ptr<arrow::io::OutputStream> upload_;
  Cache cache_;
  std::string folder_name_;
  bool is_parquet_;  // Other large files, such as backups, are seldom read again.
  std::optional<Cache::Folder> folder_;
  std::string filling_;
  std::string sent_;
  int64_t size_ = 0;
  bool is_closed_ = false;
  Task<void> sending_;  // Uses `upload_`, `folder_` and `sent_` until AwaitPart has returned.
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

arrow::BufferVector ReadRanges(arrow::io::RandomAccessFile& file, std::span<const ByteRange> ranges,
                               Caching caching) {
  constexpr std::string_view kAction = "read a part of a file";
  const auto* remote = dynamic_cast<const CachedFile*>(&file);
  int64_t file_bytes = Unwrap(file.GetSize(), kAction);
  arrow::BufferVector buffers;
  std::vector<FileBlocks::Target> targets;
  for (ByteRange range : ranges) {
    if (range.offset < 0 || range.bytes < 0 || range.bytes > file_bytes - range.offset)
      throw Error(ErrorKind::kInvalidInput, "a part of the file lies beyond its end");
    if (!remote) {
      buffers.push_back(Unwrap(file.ReadAt(range.offset, range.bytes), kAction));
      continue;
    }
    buffers.push_back(Unwrap(arrow::AllocateBuffer(range.bytes), kAction));
    targets.push_back({.range = range, .out = buffers.back()->mutable_data_as<char>()});
  }
  if (remote) remote->blocks().Read(targets, caching);
  return buffers;
}

std::shared_ptr<arrow::io::OutputStream> CacheWhileWriting(
    std::shared_ptr<arrow::io::OutputStream> upload, const Cache& cache,
    const std::string& location) {
  return std::make_shared<CachingStream>(std::move(upload), cache, location);
}

void CacheWritten(const Cache& cache, const std::string& location, std::string_view bytes) {
  Cache::Folder folder = cache.OpenFolder(BlocksFolderOf(location));
  cache.TryPut(folder, "size", std::to_string(bytes.size()));
  if (std::ssize(bytes) < kSmallFileBytes) PutBlocks(cache, folder, 0, bytes);
}

void ForgetCached(const Cache& cache, const std::string& location) {
  cache.RemoveFolder(BlocksFolderOf(location));
}

}  // namespace tarn
