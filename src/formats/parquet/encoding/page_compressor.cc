#include "formats/parquet/encoding/page_compressor.h"

#define ZSTD_STATIC_LINKING_ONLY  // For ZSTD_compressSequences. A release includes its own zstd.
#include <zstd.h>

#include <bit>
#include <format>
#include <memory>
#include <mutex>
#include <vector>

#include "core/error.h"
#include "core/limits.h"

namespace tarn::encoding {
namespace {

constexpr int kZstdLevel = 1;
constexpr int kPagesBetweenTrials = 48;
// A page that compresses this much worse than the last trial's page brings the next trial forward.
constexpr double kWorseRatio = 1.15;
// Smaller pages say little about the next one. Larger ones have long values, which need a search.
constexpr int64_t kLeastNeighborPageBytes = 4 * kKilobyte;
constexpr int64_t kMostNeighborPageBytes = kMegabyte;
// Well within the window that zstd chooses for any page that has two such values.
constexpr size_t kFarthestNeighborBytes = 16 * kKilobyte;
// A number is compared with the fourth before it. A reader that copied from a nearer one would
// wait for its own last write, and take half as long again.
constexpr size_t kNumberDistanceBytes = 4 * sizeof(uint64_t);
constexpr size_t kLeastNumberMatchBytes = ZSTD_MINMATCH_MIN;
constexpr size_t kLeastStringMatchBytes = 4;

size_t CheckZstd(size_t result) {
  if (ZSTD_isError(result) != 0) {
    throw Error(ErrorKind::kInternal,
                std::format("cannot compress a page: {}", ZSTD_getErrorName(result)));
  }
  return result;
}

// Making a zstd context asks the processor for its features, which in a virtual machine traps to
// the host. So the process keeps as many workspaces as have been in use at once.
struct Workspace {
  using Context = std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)>;

  Context context{ZSTD_createCCtx(), ZSTD_freeCCtx};
  std::vector<ZSTD_Sequence> sequences;
};

// Lends an idle workspace, whose context has the default settings at kZstdLevel.
class WorkspaceLoan {
 public:
  WorkspaceLoan() {
    if (std::scoped_lock lock(idle().mutex); !idle().workspaces.empty()) {
      workspace_ = std::move(idle().workspaces.back());
      idle().workspaces.pop_back();
    }
    if (!workspace_) workspace_ = std::make_unique<Workspace>();
    if (!workspace_->context) throw std::bad_alloc();
    CheckZstd(ZSTD_CCtx_reset(context(), ZSTD_reset_session_and_parameters));
    Set(ZSTD_c_compressionLevel, kZstdLevel);
  }
  WorkspaceLoan(const WorkspaceLoan&) = delete;
  ~WorkspaceLoan() {
    std::scoped_lock lock(idle().mutex);
    idle().workspaces.push_back(std::move(workspace_));
  }

  ZSTD_CCtx* context() const { return workspace_->context.get(); }
  std::vector<ZSTD_Sequence>& sequences() const { return workspace_->sequences; }
  void Set(ZSTD_cParameter parameter, int value) const {
    CheckZstd(ZSTD_CCtx_setParameter(context(), parameter, value));
  }

 private:
  struct Idle {
    std::mutex mutex;
    std::vector<std::unique_ptr<Workspace>> workspaces;  // Guarded by `mutex`.
  };

  static Idle& idle() {
    static auto* const kIdle = new Idle();  // Never destroyed, as threads may outlive `main`.
    return *kIdle;
  }

  std::unique_ptr<Workspace> workspace_;
};

// Lists the repeated ranges of a page, in ascending order, as zstd wants them.
class MatchList {
 public:
  MatchList(std::vector<ZSTD_Sequence>& room, size_t page_bytes) {
    room.resize(std::max(room.size(), 1 + (page_bytes / kLeastStringMatchBytes)));
    first_ = next_ = room.data();
  }

  // The `length` bytes at `position` repeat those `distance` bytes earlier.
  void Add(size_t position, size_t distance, size_t length) {
    if (position == end_ && next_ != first_ && next_[-1].offset == distance) {
      next_[-1].matchLength += length;
    } else {
      *next_++ = {.offset = static_cast<unsigned>(distance),
                  .litLength = static_cast<unsigned>(position - end_),
                  .matchLength = static_cast<unsigned>(length)};
    }
    end_ = position + length;
  }

  size_t size() const { return next_ - first_; }

 private:
  ZSTD_Sequence* first_;
  ZSTD_Sequence* next_;
  size_t end_ = 0;
};

uint64_t DifferentBits(const char* one, const char* other) {
  return Load<uint64_t>(one) ^ Load<uint64_t>(other);
}

void MatchNumbers(std::string_view page, size_t first_value, MatchList& matches) {
  constexpr size_t kWidth = sizeof(uint64_t);
  for (size_t at = first_value + kNumberDistanceBytes; at < page.size(); at += kWidth) {
    const char* number = page.data() + at;
    size_t same = std::countl_zero(DifferentBits(number, number - kNumberDistanceBytes)) / 8;
    if (same >= kLeastNumberMatchBytes) matches.Add(at + kWidth - same, kNumberDistanceBytes, same);
  }
}

// How many of the first `most` bytes are the same. Reads up to seven bytes beyond them.
size_t CommonStart(const char* one, const char* other, size_t most) {
  for (size_t same = 0; same < most; same += sizeof(uint64_t)) {
    if (uint64_t bits = DifferentBits(one + same, other + same); bits != 0)
      return std::min(most, same + (std::countr_zero(bits) / 8));
  }
  return most;
}

// The same for the bytes before two ends, but only in the whole words of the last `most` bytes.
size_t CommonEnd(const char* one, const char* other, size_t most) {
  size_t back = sizeof(uint64_t);
  for (; back <= most; back += sizeof(uint64_t)) {
    if (uint64_t bits = DifferentBits(one - back, other - back); bits != 0)
      return back - sizeof(uint64_t) + (std::countl_zero(bits) / 8);
  }
  return back - sizeof(uint64_t);
}

// Matches the start and the end of each string with those of the string before it. The sizes and
// positions here include the four bytes that hold a string's size.
void MatchStrings(std::string_view page, size_t first_value, MatchList& matches) {
  size_t previous_size = 0;
  for (size_t at = first_value, size = 0; at < page.size(); at += size, previous_size = size) {
    const char* value = page.data() + at;
    size = kSizeBytes + Load<uint32_t>(value);
    if (previous_size == 0 || std::max(size, previous_size) > kFarthestNeighborBytes) continue;
    size_t shorter = std::min(size, previous_size);
    size_t skipped = size == previous_size ? 0 : 1;  // The lowest byte of the size.
    size_t start = CommonStart(value + skipped, value - previous_size + skipped, shorter - skipped);
    size_t unmatched = size;
    if (start >= kLeastStringMatchBytes) {
      matches.Add(at + skipped, previous_size, start);
      unmatched -= skipped + start;
    }
    size_t end = std::min(unmatched, CommonEnd(value + size, value, shorter));
    if (end >= kLeastStringMatchBytes) matches.Add(at + size - end, size, end);
  }
}

bool HasNeighborMatches(const PlainType& type) {
  return type.kind == PlainType::Kind::kSized || type.kind == PlainType::Kind::kInt64;
}

}  // namespace

void CompressBySearch(std::string_view page, ByteBuffer& out) {
  WorkspaceLoan zstd;
  size_t room = ZSTD_compressBound(page.size());
  char* begin = out.Reserve(static_cast<int64_t>(room));
  out.ExtendTo(begin +
               CheckZstd(ZSTD_compress2(zstd.context(), begin, room, page.data(), page.size())));
}

void CompressByNeighbors(const PlainType& type, const ByteBuffer& page, int64_t first_value,
                         ByteBuffer& out) {
  Invariant(HasNeighborMatches(type), "the values are strings or 64-bit integers");
  WorkspaceLoan zstd;
  zstd.Set(ZSTD_c_minMatch, ZSTD_MINMATCH_MIN);
  MatchList matches(zstd.sequences(), page.size());
  (type.width == 0 ? MatchStrings : MatchNumbers)(page.view(), first_value, matches);
  size_t room = ZSTD_compressBound(page.size());
  char* begin = out.Reserve(static_cast<int64_t>(room));
  out.ExtendTo(
      begin + CheckZstd(ZSTD_compressSequences(zstd.context(), begin, room, zstd.sequences().data(),
                                               matches.size(), page.view().data(), page.size())));
}

void PageCompressor::Compress(const ByteBuffer& page, int64_t first_value, ByteBuffer& out) {
  if (!HasNeighborMatches(type_) || page.size() - first_value < kLeastNeighborPageBytes ||
      page.size() > kMostNeighborPageBytes) {
    return CompressBySearch(page.view(), out);
  }
  if (pages_until_trial_-- == 0) return TryBoth(page, first_value, out);
  if (!by_neighbors_) return CompressBySearch(page.view(), out);
  int64_t start = out.size();
  CompressByNeighbors(type_, page, first_value, out);
  if (static_cast<double>(out.size() - start) >
      static_cast<double>(page.size()) * trial_ratio_ * kWorseRatio) {
    pages_until_trial_ = 0;
  }
}

void PageCompressor::TryBoth(const ByteBuffer& page, int64_t first_value, ByteBuffer& out) {
  ByteBuffer by_search;
  ByteBuffer by_neighbors;
  CompressBySearch(page.view(), by_search);
  CompressByNeighbors(type_, page, first_value, by_neighbors);
  by_neighbors_ = by_neighbors.size() <= by_search.size();
  out.Append((by_neighbors_ ? by_neighbors : by_search).view());
  trial_ratio_ = static_cast<double>(by_neighbors.size()) / static_cast<double>(page.size());
  pages_until_trial_ = kPagesBetweenTrials;
}

}  // namespace tarn::encoding
