#include <arrow/io/file.h>
#include <gtest/gtest.h>
#include <parquet/arrow/writer.h>
#include <rapidcheck/gtest.h>

#include "core/error.h"
#include "formats/parquet/parquet_page.h"
#include "formats/parquet/parquet_reader.h"
#include "formats/parquet/parquet_writer.h"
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

// Every physical type, with no nulls, with scattered ones and with pages of nothing else.
BatchPtr Varied(int rows) {
  arrow::FieldVector fields;
  arrow::ArrayVector columns;
  for (int nulls = 0; nulls < 3; ++nulls) {
    arrow::Int32Builder builder;
    for (int n = 0; n < rows; ++n) {
      bool null = (nulls == 1 && n * n % 11 < 3) || (nulls == 2 && n / 1500 % 2 == 1);
      Check(null ? builder.AppendNull() : builder.Append(n < 1000 ? n / 50 : n * 7919 % 3001));
    }
    ArrayPtr numbers = Unwrap(builder.Finish());
    for (const TypePtr& type : {arrow::boolean(), arrow::int32(), arrow::int64(), arrow::float32(),
                                arrow::float64(), arrow::utf8(), arrow::decimal128(30, 2)}) {
      auto id = static_cast<int>(fields.size() + 1);
      fields.push_back(FieldWithId(std::to_string(id), type, id)->WithNullable(nulls > 0));
      columns.push_back(Unwrap(Cast(numbers, type)));
    }
  }
  return arrow::RecordBatch::Make(arrow::schema(fields), rows, columns);
}

TEST(Parquet, ScatteredRowsAreTheSameInEveryEncoding) {
  constexpr int kRows = 6000;
  TemporaryFolder folder;
  BatchPtr all = Varied(kRows);
  std::vector<parquet::WriterProperties::Builder> ways(9);
  ways[1].disable_dictionary();
  ways[2].dictionary_pagesize_limit(2000);  // The writer gives up the dictionary halfway.
  ways[3].version(parquet::ParquetVersion::PARQUET_1_0);
  ways[4].data_page_version(parquet::ParquetDataPageVersion::V2);
  ways[5].disable_dictionary();
  ways[6]
      .data_page_version(parquet::ParquetDataPageVersion::V2)
      ->compression(arrow::Compression::ZSTD);
  ways[7].disable_write_page_index()->compression(arrow::Compression::SNAPPY);
  ways[8].disable_dictionary();
  for (const FieldPtr& field : all->schema()->fields()) {
    arrow::Type::type type = field->type()->id();
    if (arrow::is_integer(type))
      ways[5].encoding(field->name(), parquet::Encoding::DELTA_BINARY_PACKED);
    if (field->type()->byte_width() > 0)
      ways[8].encoding(field->name(), parquet::Encoding::BYTE_STREAM_SPLIT);
  }
  for (auto [way, properties] : std::views::enumerate(ways)) {
    auto file = Unwrap(arrow::io::FileOutputStream::Open(folder / std::to_string(way)));
    Check(parquet::arrow::WriteTable(*Unwrap(arrow::Table::FromRecordBatches({all})),
                                     arrow::default_memory_pool(), file, 4000,
                                     properties.max_rows_per_page(700)->build()));
  }
  EXPECT_TRUE(rc::check([&] {
    auto some_row = rc::gen::resize(100, rc::gen::inRange<uint32_t>(0, kRows));
    RowSet wanted;
    for (uint32_t row : *rc::gen::container<std::vector<uint32_t>>(some_row)) wanted.add(row);
    uint32_t stretch = *some_row;
    wanted.addRange(stretch, std::min<uint32_t>(kRows, stretch + (*some_row / 10)));
    for (size_t way = 0; way < ways.size(); ++way) {
      RowSet read;
      ReadParquetRows(Storage(), folder / std::to_string(way), all->schema(), wanted,
                      [&](const BatchPtr& rows, std::span<const uint32_t> positions) {
                        std::vector<int32_t> indices(positions.begin(), positions.end());
                        RC_ASSERT(rows->Equals(*Take(all, indices)));
                        read.addMany(positions.size(), positions.data());
                      });
      RC_ASSERT(read == wanted);
    }
  }));
}

// The first texts are the longest, so a guess at where a row lies in its page falls short. The
// numbers' differences take all 64 bits.
TEST(Parquet, RowsOfPagesOfManyZstdBlocksAreRead) {
  constexpr int kRows = 40'000;
  TemporaryFolder folder;
  arrow::StringBuilder texts;
  arrow::Int64Builder numbers;
  for (uint64_t n = 0; n < kRows; ++n) {
    Check(n % 9 == 0 ? texts.AppendNull()
                     : texts.Append(std::string(n < 3000 ? 200 : 1, 'x') + std::to_string(n)));
    Check(numbers.Append(static_cast<int64_t>(n * n * 0x9e37'79b9'7f4a'7c15)));
  }
  BatchPtr all = arrow::RecordBatch::Make(
      arrow::schema({FieldWithId("t", arrow::utf8(), 1), FieldWithId("n", arrow::int64(), 2)}),
      kRows, {Unwrap(texts.Finish()), Unwrap(numbers.Finish())});
  parquet::WriterProperties::Builder properties;
  properties.disable_dictionary()->compression(arrow::Compression::ZSTD)->max_rows_per_page(kRows);
  properties.data_pagesize(1 << 24)->encoding("n", parquet::Encoding::DELTA_BINARY_PACKED);
  Check(parquet::arrow::WriteTable(
      *Unwrap(arrow::Table::FromRecordBatches({all})), arrow::default_memory_pool(),
      Unwrap(arrow::io::FileOutputStream::Open(folder / "file")), kRows, properties.build()));
  for (int32_t last : {1, 2999, 3001, 20'000, kRows - 1}) {
    RowSet wanted = {0, static_cast<uint32_t>(last)};
    BatchPtr read;
    ReadParquetRows(Storage(), folder / "file", all->schema(), wanted,
                    [&](const BatchPtr& rows, std::span<const uint32_t>) { read = rows; });
    EXPECT_TRUE(read->Equals(*Take(all, std::array{0, last}))) << last;
  }
}

TEST(Parquet, PageThatEndsEarlyIsRefused) {
  using Values = PageShape::Values;
  const std::string page("\2\0\0\0\x10\1\3\0\0\0ab", 12);  // Eight rows that are not null.
  for (Values values :
       {Values::kFixed, Values::kSized, Values::kCodes, Values::kDeltas, Values::kSplit}) {
    EXPECT_THROW(ThinPage({.nullable = true, .values = values, .width = 4}, page, {{7}}), Error);
  }
  EXPECT_THROW(ThinPage({.nullable = true}, page, {{8}}), Error);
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
