#include "formats/parquet/parquet_page.h"

#include <arrow/util/bitmap_ops.h>

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "core/error.h"

namespace tarn {
namespace {

constexpr size_t kMaxCodeBits = 32;
constexpr size_t kMaxRunHeaderBits = 35;

std::string_view TakeFromPage(std::string_view& page, size_t bytes) {
  if (bytes > page.size()) ThrowDamagedPage();
  std::string_view taken(page.data(), bytes);
  page.remove_prefix(bytes);
  return taken;
}

// Takes a value that has its size in four bytes before it, including those bytes.
std::string_view TakeSized(std::string_view& page) {
  uint32_t size = 0;
  if (page.size() >= sizeof size) std::memcpy(&size, page.data(), sizeof size);
  return TakeFromPage(page, sizeof size + size);
}

uint64_t TakeVarint(std::string_view& page) {
  uint64_t number = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    auto byte = static_cast<uint8_t>(TakeFromPage(page, 1)[0]);
    number |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return number;
  }
  ThrowDamagedPage();
}

uint64_t TakeZigzag(std::string_view& page) {
  uint64_t bits = TakeVarint(page);
  return (bits >> 1) ^ -(bits & 1);
}

// The number of `bits` bits, at most 56, that begins at `bit`. Bits beyond `bytes` are 0.
uint64_t BitsAt(std::string_view bytes, size_t bit, size_t bits) {
  uint64_t word = 0;
  if ((bit / 8) + sizeof word <= bytes.size()) {
    std::memcpy(&word, bytes.data() + (bit / 8), sizeof word);
  } else if (bit / 8 < bytes.size()) {
    bytes.copy(reinterpret_cast<char*>(&word), sizeof word, bit / 8);
  }
  return (word >> (bit % 8)) & ((uint64_t{1} << bits) - 1);
}

// Appends `numbers` of `bits` bits each, padded to a multiple of eight numbers.
void AppendPacked(std::span<const uint32_t> numbers, size_t bits, std::string& out) {
  size_t end = out.size() + ((numbers.size() + 7) / 8 * bits);
  uint64_t word = 0;
  size_t filled = 0;
  for (uint32_t number : numbers) {
    word |= uint64_t{number} << filled;
    for (filled += bits; filled >= 8; filled -= 8, word >>= 8) out += static_cast<char>(word);
  }
  if (filled > 0) out += static_cast<char>(word);
  out.resize(end);
}

// Appends `numbers` as one run, in the encoding of HybridRuns.
void AppendPackedRun(std::span<const uint32_t> numbers, size_t bits, std::string& out) {
  size_t header = ((numbers.size() + 7) / 8 * 2) + 1;
  for (; header >= 0x80; header >>= 7) out += static_cast<char>(header | 0x80);
  out += static_cast<char>(header);
  AppendPacked(numbers, bits, out);
}

// Appends the definition levels of `rows` to `thin`, which is empty. Returns the positions, among
// the page's values, of those that are not null.
std::vector<size_t> ThinLevels(std::string_view& page, std::span<const int32_t> rows,
                               std::string& thin) {
  HybridRuns levels(TakeSized(page).substr(sizeof(uint32_t)), 1);
  std::vector<uint32_t> kept;
  std::vector<size_t> places;
  kept.reserve(rows.size());
  places.reserve(rows.size());
  for (int32_t row : rows) {
    if (kept.emplace_back(levels.At(row)) == 1) places.push_back(levels.OnesBefore(row));
  }
  thin.resize(sizeof(uint32_t));
  AppendPackedRun(kept, 1, thin);
  auto size = static_cast<uint32_t>(thin.size() - sizeof(uint32_t));
  std::memcpy(thin.data(), &size, sizeof size);
  return places;
}

void ThinFixed(std::string_view page, size_t width, std::span<const size_t> places,
               std::string& thin) {
  if ((places.back() + 1) * width > page.size()) ThrowDamagedPage();
  thin.reserve(thin.size() + (places.size() * width));
  for (size_t place : places) thin.append(page.data() + (place * width), width);
}

void ThinSized(std::string_view page, std::span<const size_t> places, std::string& thin) {
  for (size_t next = 0; size_t place : places) {
    for (; next < place; ++next) TakeSized(page);
    thin += TakeSized(page);
    ++next;
  }
}

void ThinCodes(std::string_view page, std::span<const size_t> places, std::string& thin) {
  auto bits = static_cast<uint8_t>(TakeFromPage(page, 1)[0]);
  HybridRuns codes(page, bits);
  std::vector<uint32_t> kept;
  kept.reserve(places.size());
  for (size_t place : places) kept.push_back(codes.At(place));
  thin += static_cast<char>(bits);
  AppendPackedRun(kept, bits, thin);
}

void ThinBits(std::string_view page, std::span<const size_t> places, std::string& thin) {
  if (places.back() / 8 >= page.size()) ThrowDamagedPage();
  std::vector<uint32_t> kept;
  kept.reserve(places.size());
  for (size_t place : places) kept.push_back(BitsAt(page, place, 1));
  AppendPacked(kept, 1, thin);
}

// The page has the first bytes of all values, then their second bytes, and so on.
void ThinSplit(std::string_view page, size_t width, std::span<const size_t> places,
               std::string& thin) {
  if (width == 0 || page.size() % width != 0 || places.back() >= page.size() / width)
    ThrowDamagedPage();
  size_t count = page.size() / width;
  for (size_t place : places) {
    for (size_t byte = 0; byte < width; ++byte) thin += page[(byte * count) + place];
  }
}

// The sum of the numbers [first, end) in `packed`, which have `bits` bits each.
uint64_t SumOfPacked(std::string_view packed, size_t bits, size_t first, size_t end) {
  constexpr size_t kHalf = 32;
  if (bits > 2 * kHalf || ((end * bits) + 7) / 8 > packed.size()) ThrowDamagedPage();
  uint64_t sum = 0;
  for (size_t bit = first * bits; bit < end * bits; bit += bits) {
    sum += BitsAt(packed, bit, std::min(bits, kHalf));
    if (bits > kHalf) sum += BitsAt(packed, bit + kHalf, bits - kHalf) << kHalf;
  }
  return sum;
}

// The page has the first value, and then blocks of differences. A block has its least difference,
// and miniblocks with the excess of each difference over that. All sums wrap round.
void ThinDeltas(std::string_view page, size_t width, std::span<const size_t> places,
                std::string& thin) {
  uint64_t block_values = TakeVarint(page);
  uint64_t miniblocks = TakeVarint(page);
  uint64_t count = TakeVarint(page);
  uint64_t value = TakeZigzag(page);
  if (miniblocks == 0 || block_values < miniblocks || !std::in_range<int32_t>(block_values) ||
      places.back() >= count || width > sizeof value) {
    ThrowDamagedPage();
  }
  size_t miniblock_values = block_values / miniblocks;
  uint64_t least = 0;
  std::string_view widths;  // Of the block's miniblocks that have not begun.
  size_t bits = 0;          // Of the current miniblock, with which `page` begins.
  size_t used = miniblock_values;
  for (size_t at = 0; size_t place : places) {
    while (at < place) {
      if (used == miniblock_values) {
        TakeFromPage(page, miniblock_values * bits / 8);
        if (widths.empty()) {
          least = TakeZigzag(page);
          widths = TakeFromPage(page, miniblocks);
        }
        bits = static_cast<uint8_t>(TakeFromPage(widths, 1)[0]);
        used = 0;
      }
      size_t steps = std::min(place - at, miniblock_values - used);
      value += (least * steps) + SumOfPacked(page, bits, used, used + steps);
      used += steps;
      at += steps;
    }
    thin.append(reinterpret_cast<const char*>(&value), width);
  }
}

}  // namespace

void ThrowDamagedPage() {
  throw Error(ErrorKind::kInvalidInput, "a page of a Parquet file is damaged");
}

HybridRuns::HybridRuns(std::string_view bytes, size_t bits) : rest_(bytes), bits_(bits) {
  if (bits > kMaxCodeBits) ThrowDamagedPage();
}

uint32_t HybridRuns::At(size_t index) {
  while (index >= first_ + length_) NextRun();
  return static_cast<uint32_t>(BitsAt(run_, packed_ ? (index - first_) * bits_ : 0, bits_));
}

size_t HybridRuns::OnesBefore(size_t index) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(run_.data());
  auto from = static_cast<int64_t>(counted_ - first_);
  auto count = static_cast<int64_t>(index - std::exchange(counted_, index));
  if (count > 0)
    ones_ += packed_ ? arrow::internal::CountSetBits(bytes, from, count) : count * (*bytes & 1);
  return ones_;
}

void HybridRuns::NextRun() {
  if (bits_ == 1) OnesBefore(first_ + length_);
  first_ += length_;
  size_t header = TakeVarint(rest_);
  if (header >> kMaxRunHeaderBits != 0) ThrowDamagedPage();
  packed_ = header % 2 == 1;
  length_ = packed_ ? header / 2 * 8 : header / 2;
  // Some writers leave out the padding of the last run.
  if (packed_ && bits_ > 0) length_ = std::min(length_, rest_.size() * 8 / bits_);
  run_ = TakeFromPage(rest_, (((packed_ ? length_ : 1) * bits_) + 7) / 8);
}

std::string ThinPage(const PageShape& shape, std::string_view page, std::span<const int32_t> rows) {
  std::string thin;
  std::vector<size_t> places =
      shape.nullable ? ThinLevels(page, rows, thin) : std::vector<size_t>(rows.begin(), rows.end());
  using enum PageShape::Values;
  if (places.empty()) {
    if (shape.values == kCodes) thin += '\0';  // The width of the codes.
  } else if (shape.values == kFixed) {
    ThinFixed(page, shape.width, places, thin);
  } else if (shape.values == kSized) {
    ThinSized(page, places, thin);
  } else if (shape.values == kCodes) {
    ThinCodes(page, places, thin);
  } else if (shape.values == kBits) {
    ThinBits(page, places, thin);
  } else if (shape.values == kDeltas) {
    ThinDeltas(page, shape.width, places, thin);
  } else {
    ThinSplit(page, shape.width, places, thin);
  }
  return thin;
}

}  // namespace tarn
