// Decodes parts of a Parquet data page, to extract a few rows without decoding the others.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace tarn {

// The header of a run of one repeated number, in the encoding of HybridRuns.
inline constexpr char kRunOfOne = 2;

[[noreturn]] void ThrowDamagedPage();

// Decodes Parquet's hybrid of run-length and bit-packed encoding. Indexes must be looked up in
// ascending order.
class HybridRuns {
 public:
  HybridRuns(std::string_view bytes, size_t bits);

  uint32_t At(size_t index);
  // The number of ones before `index`. The numbers must have one bit, and `index` must be the one
  // last passed to At.
  size_t OnesBefore(size_t index);

 private:
  void NextRun();

  std::string_view rest_;
  size_t bits_;
  std::string_view run_;
  bool packed_ = false;
  size_t first_ = 0;
  size_t length_ = 0;
  size_t counted_ = 0;
  size_t ones_ = 0;  // Among the first `counted_` numbers.
};

// How a version 1 data page of a column that is not nested holds its values.
struct PageShape {
  enum class Values : uint8_t {
    kFixed,   // PLAIN, of one width.
    kSized,   // PLAIN, each with its size before it.
    kCodes,   // Indexes into a dictionary.
    kBits,    // PLAIN booleans.
    kDeltas,  // DELTA_BINARY_PACKED.
    kSplit,   // BYTE_STREAM_SPLIT.
  };

  bool nullable = false;
  Values values = Values::kFixed;
  size_t width = 0;  // The bytes of a kFixed, kDeltas or kSplit value.
};

// Returns a page with only `rows`, which must ascend. Skipping the other rows costs far less than
// decoding them. kDeltas and kSplit become kFixed, and other shapes stay. Unless it is kSplit,
// `page` may lack the bytes after those of the last row. Throws kInvalidInput if the page is
// damaged.
std::string ThinPage(const PageShape& shape, std::string_view page, std::span<const int32_t> rows);

}  // namespace tarn
