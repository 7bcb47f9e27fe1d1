#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "formats/parquet_reader.h"
#include "formats/parquet_writer.h"
#include "unit/temporary_folder.h"

namespace tarn {
namespace {

constexpr int kFileRows = 140'000;  // Two row groups, of many pages.

// Row n holds n, or null if n is a multiple of 7.
BatchPtr Counting() {
  arrow::Int32Builder numbers;
  for (int n = 0; n < kFileRows; ++n) Check(n % 7 == 0 ? numbers.AppendNull() : numbers.Append(n));
  return arrow::RecordBatch::Make(arrow::schema({FieldWithId("n", arrow::int32(), 5)}), kFileRows,
                                  {Unwrap(numbers.Finish())});
}

ParquetSummary WriteFile(const std::string& location, const BatchPtr& rows) {
  ParquetWriter writer(Storage(), location, *rows);
  writer.Write(rows);
  return writer.Close();
}

TEST(Parquet, ScatteredRowsAreReadByIdAndWidened) {
  TemporaryFolder folder;
  WriteFile(folder / "file", Counting());
  SchemaPtr schema = arrow::schema(
      {FieldWithId("n", arrow::utf8(), 6), FieldWithId("renamed", arrow::int64(), 5)});
  EXPECT_TRUE(rc::check([&] {
    RowSet wanted;
    for (uint32_t row : *rc::gen::container<std::vector<uint32_t>>(
             rc::gen::resize(100, rc::gen::inRange<uint32_t>(0, kFileRows))))
      wanted.add(row);
    RowSet read;
    ReadParquetRows(
        Storage(), folder / "file", schema, wanted,
        [&](const BatchPtr& rows, std::span<const uint32_t> positions) {
          RC_ASSERT(rows->column(0)->null_count() == rows->num_rows());
          for (int64_t i = 0; uint32_t position : positions) {
            RC_ASSERT(As<arrow::Int64Array>(*rows->column(1))[i++] ==
                      (position % 7 == 0 ? std::nullopt : std::optional<int64_t>(position)));
            read.add(position);
          }
        });
    RC_ASSERT(read == wanted);
  }));
}

TEST(Parquet, StatisticsCoverEveryRowGroup) {
  TemporaryFolder folder;
  ParquetSummary summary = WriteFile(folder / "file", Counting());
  EXPECT_EQ(summary.row_group_offsets.size(), 2);
  EXPECT_EQ(summary.columns[5].nulls, kFileRows / 7);
  EXPECT_EQ(summary.columns[5].min->ToString(), "1");
  EXPECT_EQ(summary.columns[5].max->ToString(), "139999");
}

TEST(Parquet, ValueTooLongForStatisticsLeavesNoBounds) {
  TemporaryFolder folder;
  arrow::StringBuilder texts;
  for (int n = 1; n < kFileRows; ++n) Check(texts.Append("a"));
  Check(texts.Append(std::string(10'000, 'z')));
  auto rows = arrow::RecordBatch::Make(arrow::schema({FieldWithId("t", arrow::utf8(), 1)}),
                                       kFileRows, {Unwrap(texts.Finish())});
  EXPECT_EQ(WriteFile(folder / "file", rows).columns[1].max, nullptr);
}

}  // namespace
}  // namespace tarn
