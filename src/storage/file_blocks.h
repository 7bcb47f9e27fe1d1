// The blocks of a remote file that never changes: where they are cached, and who is fetching them.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/limits.h"
#include "storage/backend.h"
#include "storage/cache.h"
#include "storage/cache_room.h"

namespace tarn {

// The cache's folder for the blocks of all files.
inline constexpr const char* kBlocksFolder = "blocks";
inline constexpr int64_t kCacheBlockBytes = 256 * kKilobyte;
// The most that one request asks for. A cloud sends about this much in the time of a round trip.
inline constexpr int64_t kFetchBytes = 8 * kCacheBlockBytes;

// The cache's folder for the blocks of one file.
std::string BlocksFolderOf(const std::string& location);

// Safe to share between threads. All the readers in the process that use one cache folder share the
// request for a block, and so its failure too. A failure is not remembered.
class FileBlocks {
 public:
  FileBlocks(LazyBackend backend, Cache cache, StoredFile file);

  int64_t file_bytes() const { return file_.bytes; }

  // A range that lies within the file, and the memory to copy it to.
  struct Target {
    ByteRange range;
    char* out = nullptr;
  };

  // Fills the targets. What the cache lacks is fetched with many requests at once: in whole blocks
  // if they are to be cached, and otherwise only the bytes that are needed.
  void Read(std::span<const Target> targets, Caching caching) const;

  // Brings `range` into the cache, one request at a time. It does not wait for the blocks that
  // another thread is fetching.
  void Preload(ByteRange range) const;
  bool IsCached(ByteRange range) const;

 private:
  using Block = std::shared_ptr<arrow::Buffer>;
  class Claim;

  std::string NameOf(int64_t block) const;
  ByteRange RangeOf(int64_t first_block, int64_t last_block) const;
  Block FindCached(int64_t block) const;
  std::vector<int64_t> UncachedBlocks(ByteRange range) const;
  // Fills `targets`, which are sorted and close together, with one request that bypasses the cache.
  void FetchUncached(std::span<const Target> targets) const;
  // Fetches the blocks that `claim` owns.
  void Fetch(Claim& claim) const;
  // Fetches adjacent blocks with one request, and caches them.
  std::vector<Block> Request(std::span<const int64_t> blocks) const;

  LazyBackend backend_;
  Cache cache_;
  StoredFile file_;
  std::string folder_;
};

}  // namespace tarn
