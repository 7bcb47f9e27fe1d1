// Compresses the pages of one column with zstd.
#pragma once

#include <cstdint>

#include "formats/parquet/encoding/plain_values.h"

namespace tarn::encoding {

// Compresses a page with zstd's own search for repeated bytes, and appends it to `out`.
void CompressBySearch(std::string_view page, ByteBuffer& out);

// Compresses a page that has plain values from `first_value` on. It gives zstd the bytes that each
// value shares with a value just before it, such as the high bytes of a number or the ends of a
// string, so zstd searches for nothing. The result is an ordinary zstd frame.
void CompressByNeighbors(const PlainType& type, const ByteBuffer& page, int64_t first_value,
                         ByteBuffer& out);

// Chooses between those two methods. Now and then it compresses a page with both, and it uses the
// one with the smaller result for the following pages. Where neighbors give the smaller result,
// they are mostly faster too, to write and to read.
class PageCompressor {
 public:
  explicit PageCompressor(const PlainType& type) : type_(type) {}

  // The page has plain values from `first_value` on.
  void Compress(const ByteBuffer& page, int64_t first_value, ByteBuffer& out);

 private:
  void TryBoth(const ByteBuffer& page, int64_t first_value, ByteBuffer& out);

  PlainType type_;
  bool by_neighbors_ = false;
  double trial_ratio_ = 0;  // The compressed size of the last trial's page, for each of its bytes.
  int pages_until_trial_ = 1;  // A column with only one page would not repay a trial.
};

}  // namespace tarn::encoding
