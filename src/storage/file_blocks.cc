#include "storage/file_blocks.h"

#include <algorithm>
#include <cstring>
#include <format>
#include <future>
#include <map>
#include <mutex>
#include <ranges>

#include "core/crypto.h"
#include "core/error.h"
#include "core/text.h"
#include "core/thread_pool.h"

namespace tarn {
namespace {

// Fetching a gap of this size costs less than another request.
constexpr int64_t kBridgedGapBytes = 64 * kKilobyte;

using FutureBlock = std::shared_future<std::shared_ptr<arrow::Buffer>>;

// The blocks that a thread of this process is fetching, by their paths in the cache.
struct BlocksInFlight {
  std::mutex mutex;
  std::map<std::string, FutureBlock> by_path;
};

BlocksInFlight& InFlight() {
  // It is never destroyed, since a background thread may still use it while the process exits.
  static auto* const kBlocks = new BlocksInFlight;
  return *kBlocks;
}

auto BlocksIn(ByteRange range) {
  int64_t first = range.offset / kCacheBlockBytes;
  return std::views::iota(first,
                          range.bytes > 0 ? ((range.end() - 1) / kCacheBlockBytes) + 1 : first);
}

// Splits sorted blocks into runs of adjacent ones, each small enough for one request.
std::vector<std::span<const int64_t>> RequestsFor(std::span<const int64_t> blocks) {
  std::vector<std::span<const int64_t>> runs;
  while (!blocks.empty()) {
    size_t count = 1;
    while (count < blocks.size() && std::cmp_less(count, kFetchBytes / kCacheBlockBytes) &&
           blocks[count] == blocks[count - 1] + 1)
      ++count;
    runs.push_back(blocks.first(count));
    blocks = blocks.subspan(count);
  }
  return runs;
}

using Targets = std::span<const FileBlocks::Target>;

// Cuts the targets at the ends of blocks. Each block's pieces are sorted.
std::map<int64_t, std::vector<FileBlocks::Target>> PiecesByBlock(Targets targets) {
  std::map<int64_t, std::vector<FileBlocks::Target>> pieces;
  for (const auto& [range, out] : targets) {
    for (int64_t block : BlocksIn(range)) {
      auto piece = ByteRange::Between(std::max(range.offset, block * kCacheBlockBytes),
                                      std::min(range.end(), (block + 1) * kCacheBlockBytes));
      pieces[block].push_back({.range = piece, .out = out + (piece.offset - range.offset)});
    }
  }
  for (auto& own : std::views::values(pieces))
    std::ranges::sort(own, {}, [](const FileBlocks::Target& piece) { return piece.range.offset; });
  return pieces;
}

// `bytes` are the file's from `offset` on.
void CopyToTargets(const arrow::Buffer& bytes, int64_t offset, Targets targets) {
  for (const auto& [range, out] : targets)
    std::memcpy(out, bytes.data() + (range.offset - offset), range.bytes);
}

}  // namespace

// The duty to fetch those of some blocks that no other thread is fetching. A thread fulfils its
// claim before it waits for any other, so threads cannot deadlock.
class FileBlocks::Claim {
 public:
  Claim(const FileBlocks& file, std::span<const int64_t> blocks) : file_(file) {
    std::scoped_lock lock(InFlight().mutex);
    for (int64_t block : blocks) {
      auto [entry, is_new] = InFlight().by_path.try_emplace(PathOf(block));
      if (is_new) entry->second = owned_[block].get_future();
      results_[block] = entry->second;
    }
  }

  // The blocks that this thread has yet to fetch.
  std::vector<int64_t> owned() const {
    return owned_ | std::views::keys | std::ranges::to<std::vector>();
  }

  void Fulfil(int64_t block, Block bytes) { Release(block).set_value(std::move(bytes)); }

  void FailRest(const Error& error) {
    for (int64_t block : owned()) Release(block).set_exception(std::make_exception_ptr(error));
  }

  // Waits for a block, whichever thread fetches it.
  const Block& Await(int64_t block) const { return results_.at(block).get(); }

 private:
  std::string PathOf(int64_t block) const { return file_.cache_.root() / file_.NameOf(block); }

  std::promise<Block> Release(int64_t block) {
    std::scoped_lock lock(InFlight().mutex);
    InFlight().by_path.erase(PathOf(block));
    return std::move(owned_.extract(block).mapped());
  }

  const FileBlocks& file_;
  std::map<int64_t, std::promise<Block>> owned_;
  std::map<int64_t, FutureBlock> results_;
};

std::string BlocksFolderOf(const std::string& location) {
  return std::format("{}/{}", kBlocksFolder, ToHex(Sha256(location)).substr(0, 32));
}

FileBlocks::FileBlocks(LazyBackend backend, Cache cache, StoredFile file)
    : backend_(std::move(backend)),
      cache_(std::move(cache)),
      file_(std::move(file)),
      folder_(BlocksFolderOf(file_.location)) {}

void FileBlocks::Read(std::span<const Target> targets, Caching caching) const {
  const auto pieces = PiecesByBlock(targets);
  std::vector<int64_t> missing;
  for (const auto& [block, own] : pieces) {
    if (Block cached = FindCached(block)) {
      CopyToTargets(*cached, block * kCacheBlockBytes, own);
    } else {
      missing.push_back(block);
    }
  }
  std::vector<std::function<void()>> requests;
  for (std::span<const int64_t> blocks : RequestsFor(missing)) {
    int64_t bytes = RangeOf(blocks.front(), blocks.back()).bytes;
    if (caching == Caching::kAlways || ReserveCacheRoom(cache_, bytes, CachePriority::kNormal)) {
      requests.emplace_back([&, blocks] {
        Claim claim(*this, blocks);
        Fetch(claim);
        for (int64_t block : blocks)
          CopyToTargets(*claim.Await(block), block * kCacheBlockBytes, pieces.at(block));
      });
      continue;
    }
    std::vector<Target> all;
    for (int64_t block : blocks) std::ranges::copy(pieces.at(block), std::back_inserter(all));
    auto are_close = [](const Target& a, const Target& b) {
      return b.range.offset - a.range.end() <= kBridgedGapBytes;
    };
    for (auto close : all | std::views::chunk_by(are_close)) {
      requests.emplace_back(
          [this, own = std::vector(close.begin(), close.end())] { FetchUncached(own); });
    }
  }
  ParallelFor(requests.size(), Bound::kIo, [&](size_t i) { requests[i](); });
}

void FileBlocks::Preload(ByteRange range) const {
  std::vector<int64_t> missing = UncachedBlocks(range);
  for (std::span<const int64_t> blocks : RequestsFor(missing)) {
    Claim claim(*this, blocks);
    Fetch(claim);
  }
}

bool FileBlocks::IsCached(ByteRange range) const { return UncachedBlocks(range).empty(); }

std::string FileBlocks::NameOf(int64_t block) const { return std::format("{}/{}", folder_, block); }

ByteRange FileBlocks::RangeOf(int64_t first_block, int64_t last_block) const {
  return ByteRange::Between(first_block * kCacheBlockBytes,
                            std::min((last_block + 1) * kCacheBlockBytes, file_.bytes));
}

FileBlocks::Block FileBlocks::FindCached(int64_t block) const {
  Block cached = cache_.Find(NameOf(block));
  return cached && cached->size() == RangeOf(block, block).bytes ? cached : nullptr;
}

std::vector<int64_t> FileBlocks::UncachedBlocks(ByteRange range) const {
  std::vector<int64_t> missing;
  for (int64_t block : BlocksIn(range)) {
    if (block * kCacheBlockBytes >= file_.bytes) break;
    if (!cache_.Has(NameOf(block))) missing.push_back(block);
  }
  return missing;
}

void FileBlocks::FetchUncached(std::span<const Target> targets) const {
  int64_t start = targets.front().range.offset;
  int64_t end = start;
  for (const Target& target : targets) end = std::max(end, target.range.end());
  CopyToTargets(*backend_()->Read(file_, start, end - start), start, targets);
}

void FileBlocks::Fetch(Claim& claim) const try {
  // Another thread may have cached a block between this thread's first look and its claim.
  for (int64_t block : claim.owned()) {
    if (Block cached = FindCached(block)) claim.Fulfil(block, std::move(cached));
  }
  std::vector<int64_t> missing = claim.owned();
  for (std::span<const int64_t> blocks : RequestsFor(missing)) {
    std::vector<Block> fetched = Request(blocks);
    for (size_t i = 0; i < blocks.size(); ++i) claim.Fulfil(blocks[i], std::move(fetched[i]));
  }
} catch (...) {
  claim.FailRest(CurrentError());
  throw;
}

std::vector<FileBlocks::Block> FileBlocks::Request(std::span<const int64_t> blocks) const {
  // The folder is opened before the request, so that a purge during the request also discards the
  // reply.
  Cache::Folder folder = cache_.OpenFolder(folder_);
  ByteRange range = RangeOf(blocks.front(), blocks.back());
  Block reply = backend_()->Read(file_, range.offset, range.bytes);
  std::vector<Block> fetched;
  for (int64_t block : blocks) {
    ByteRange own = RangeOf(block, block);
    fetched.push_back(arrow::SliceBuffer(reply, own.offset - range.offset, own.bytes));
    cache_.TryPut(folder, std::to_string(block), std::string_view(*fetched.back()));
  }
  return fetched;
}

}  // namespace tarn
