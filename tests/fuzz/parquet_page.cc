#include "formats/parquet/parquet_page.h"

#include <numeric>

#include "core/error.h"
#include "fuzz/targets.h"

namespace tarn::fuzz {
namespace {

// The first byte gives the shape, and the second how far apart the wanted rows are.
void ThinSomeRows(std::string_view input) {
  if (input.size() < 2) return;
  auto first = static_cast<uint8_t>(input[0]);
  PageShape shape{.nullable = first % 2 == 1,
                  .values = static_cast<PageShape::Values>(first / 2 % 6),
                  .width = first / size_t{12}};
  std::vector<int32_t> rows(4, 1 + static_cast<uint8_t>(input[1]));
  std::partial_sum(rows.begin(), rows.end(), rows.begin());
  std::string thin = ThinPage(shape, input.substr(2), rows);
  if (shape.values >= PageShape::Values::kDeltas) shape.values = PageShape::Values::kFixed;
  std::iota(rows.begin(), rows.end(), 0);
  Invariant(ThinPage(shape, thin, rows) == thin, "a thin page has all its rows");
}

}  // namespace

Target ParquetPage() {
  using namespace std::string_literals;
  std::string levels = "\4\0\0\0\x03\xed\x20\1"s;  // Eight packed, and sixteen repeated.
  std::string texts;
  for (int row = 0; row < 24; ++row) texts += "\2\0\0\0ab"s;
  return {.seeds = {"\x31\2" + levels + std::string(96, 'n'), "\3\2" + levels + texts,
                    "\5\2" + levels + "\2\3\xe4\x1b\x20\2",
                    "\x68\2\x80\1\4\x20\2\1\3\0\0\0"s + std::string(12, 'd')},
          .read = ThinSomeRows};
}

}  // namespace tarn::fuzz
