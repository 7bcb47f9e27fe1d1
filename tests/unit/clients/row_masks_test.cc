#include "clients/duckdb/row_masks.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <random>

#include "clients/duckdb/duckdb.h"
#include "core/error.h"
#include "core/value_text.h"

namespace tarn {
namespace {

int Between(int least, int end) { return *rc::gen::resize(100, rc::gen::inRange(least, end)); }

// Runs of rows and single rows, around the edge of two of the bitmap's containers.
roaring::Roaring SomeHiddenRows() {
  roaring::Roaring rows;
  for (int runs = Between(0, 40); runs > 0; --runs) {
    int first = Between(63'000, 68'000);
    rows.addRange(first, first + *rc::gen::element(1, 1, 2, 300));
  }
  if (*rc::gen::arbitrary<bool>()) rows.runOptimize();
  return rows;
}

RC_GTEST_PROP(RowMasks, HideExactlyTheirRows, ()) {
  std::array hidden = {SomeHiddenRows(), roaring::Roaring(), SomeHiddenRows()};
  std::array<const roaring::Roaring*, 3> pointers = {hidden.data(), &hidden[1], &hidden[2]};
  RowMasks masks(EncodeRowMasks(pointers));

  // As a scan gives them, as a filter leaves them, or in no order.
  int longest_step = *rc::gen::element(1, 2, 9);
  bool is_shuffled = Between(0, 4) == 0;
  std::vector<uint64_t> files(Between(1, 2049), Between(0, 3));
  std::vector<int64_t> rows;
  std::minstd_rand random(Between(1, 1000));
  int64_t row = Between(63'000, 66'000);
  for (uint64_t& file : files) {
    rows.push_back(row += 1 + static_cast<int64_t>(random() % longest_step));
    if (is_shuffled) file = random() % 3;
  }
  if (is_shuffled) std::ranges::shuffle(rows, random);

  std::array<bool, 2048> visible{};
  masks.Apply(files, rows, visible.data());
  for (size_t i = 0; i < rows.size(); ++i)
    RC_ASSERT(visible[i] == !hidden[files[i]].contains(static_cast<uint32_t>(rows[i])));
}

TEST(RowMasks, FunctionFailsRatherThanShowRowsOfAForgottenScan) {
  DuckDb duckdb;
  roaring::Roaring hidden = {1, 2, 4999};
  std::array<const roaring::Roaring*, 1> pointers = {&hidden};
  duckdb.SetRowMasks(7, EncodeRowMasks(pointers));
  std::string query =
      std::format("SELECT count(*) FROM range(5000) r(i) WHERE {}(7, 0, i)", kRowMaskFunction);
  EXPECT_EQ(ValueText(*Unwrap(duckdb.Query(query)->Next())->column(0), 0), "4997");
  duckdb.ForgetScans();
  EXPECT_THROW(duckdb.Run(query), Error);
}

}  // namespace
}  // namespace tarn
