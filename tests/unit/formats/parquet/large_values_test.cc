// Batches are cut by bytes, also where the sizes of the rows differ wildly.
#include <arrow/io/file.h>
#include <arrow/io/memory.h>
#include <gtest/gtest.h>
#include <parquet/arrow/writer.h>
#include <parquet/file_reader.h>
#include <parquet/statistics.h>

#include "core/error.h"
#include "core/limits.h"
#include "core/row_bytes.h"
#include "formats/parquet/parquet_reader.h"
#include "formats/parquet/parquet_writer.h"
#include "formats/parquet/small_pages.h"
#include "formats/readers.h"
#include "unit/temporary_folder.h"

namespace tarn {
namespace {

using Codec = arrow::Compression;

// Text that partly compresses, with both near and far back references, and partly does not.
std::string TextOfSize(int seed, int64_t bytes) {
  std::string noise;
  for (uint32_t state = seed + 1; noise.size() < 3000;) {
    state = (state * 1'664'525) + 1'013'904'223;
    noise += static_cast<char>('!' + ((state >> 24) % 90));
  }
  std::string text = noise + std::string(700, 'a');
  while (std::ssize(text) < bytes) text += std::string(text);
  text.resize(bytes);
  return text;
}

BatchPtr RowsOfOneColumn(const ArrayPtr& values) {
  return arrow::RecordBatch::Make(arrow::schema({FieldWithId("v", values->type(), 1)}),
                                  values->length(), {values});
}

// Many short texts, then `large` of `bytes` with `distinct` values, then short ones and nulls.
BatchPtr SkewedTexts(int large, int distinct, int64_t bytes) {
  arrow::StringBuilder texts;
  for (int n = 0; n < 3000; ++n) Check(texts.Append(std::to_string(n % 7)));
  for (int n = 0; n < large; ++n) Check(texts.Append(TextOfSize(n % distinct, bytes)));
  for (int n = 0; n < 100; ++n) Check(n % 3 == 0 ? texts.AppendNull() : texts.Append(""));
  return RowsOfOneColumn(Unwrap(texts.Finish()));
}

std::shared_ptr<arrow::Buffer> AsOneRowGroup(const BatchPtr& rows,
                                             parquet::WriterProperties::Builder& properties) {
  auto output = Unwrap(arrow::io::BufferOutputStream::Create());
  Check(parquet::arrow::WriteTable(*Unwrap(arrow::Table::FromRecordBatches({rows})),
                                   arrow::default_memory_pool(), output, rows->num_rows(),
                                   properties.build()));
  return Unwrap(output->Finish());
}

// Expects the wanted rows of `all`, and returns the bytes of the largest batch.
int64_t ReadAndCompare(const std::string& location, const BatchPtr& all, const RowSet& wanted) {
  RowSet read;
  int64_t largest = 0;
  ReadParquetRows(Storage(), location, all->schema(), wanted,
                  [&](const BatchPtr& rows, std::span<const uint32_t> positions) {
                    std::vector<int32_t> indices(positions.begin(), positions.end());
                    EXPECT_TRUE(rows->Equals(*Take(all, indices)));
                    read.addMany(positions.size(), positions.data());
                    largest = std::max(largest, ByteSize(*rows));
                  });
  EXPECT_TRUE(read == wanted);
  return largest;
}

// Each value of the first column with its levels, through Arrow's pages or through small ones.
std::vector<std::string> LevelsAndValues(const std::shared_ptr<arrow::Buffer>& bytes, bool small) {
  auto input = std::make_shared<arrow::io::BufferReader>(bytes);
  auto file = parquet::ParquetFileReader::Open(input);
  const parquet::FileMetaData& footer = *file->metadata();
  auto reader = parquet::ColumnReader::Make(
      footer.schema()->Column(0),
      small ? OpenSmallPages(input, footer, *footer.RowGroup(0)->ColumnChunk(0), 0, 1000)
            : file->RowGroup(0)->GetColumnPageReader(0));
  std::vector<std::string> values;
  while (reader->HasNext()) {
    int16_t definition = 0;
    int16_t repetition = 0;
    parquet::ByteArray value;
    int64_t present = 0;
    static_cast<parquet::ByteArrayReader&>(*reader).ReadBatch(1, &definition, &repetition, &value,
                                                              &present);
    values.push_back(std::format("{} {} ", definition, repetition) +
                     std::string(std::string_view(value)));
  }
  return values;
}

TEST(RowBytes, RunsStayWithinTheLimitAndALargerRowIsAlone) {
  std::vector<std::pair<int64_t, int64_t>> runs;
  ForEachRun({{4, 6, 1, 50, 1, 1}}, 10,
             [&](int64_t first, int64_t count, int64_t) { runs.emplace_back(first, count); });
  EXPECT_EQ(runs, (decltype(runs){{0, 2}, {2, 1}, {3, 1}, {4, 2}}));
}

TEST(SmallPages, HaveTheSameValuesInEveryCodecAndPageVersion) {
  BatchPtr flat = SkewedTexts(12, 5, 100 * kKilobyte)->Slice(2900);
  arrow::Int32Builder offsets;
  Check(offsets.AppendValues({0, 0, 99, 103, 103, 111, 212}));
  BatchPtr nested = RowsOfOneColumn(
      Unwrap(arrow::ListArray::FromArrays(*Unwrap(offsets.Finish()), *flat->column(0))));
  for (auto codec : {Codec::UNCOMPRESSED, Codec::SNAPPY, Codec::LZ4, Codec::LZ4_HADOOP, Codec::ZSTD,
                     Codec::GZIP, Codec::BROTLI}) {
    for (int way = 0; way < 8; ++way) {
      parquet::WriterProperties::Builder properties;
      properties.compression(codec)->write_batch_size(108)->dictionary_pagesize_limit(2000);
      if (way % 2 == 1) properties.disable_dictionary();
      if (way % 4 >= 2) properties.data_page_version(parquet::ParquetDataPageVersion::V2);
      auto bytes = AsOneRowGroup(way < 4 ? flat : nested, properties);
      EXPECT_TRUE(LevelsAndValues(bytes, true) == LevelsAndValues(bytes, false))
          << "codec " << codec << ", way " << way;
    }
  }
}

TEST(SmallPages, DamageIsAnErrorAndNoCrash) {
  for (auto codec : {Codec::SNAPPY, Codec::LZ4}) {
    parquet::WriterProperties::Builder properties;
    std::string whole =
        AsOneRowGroup(SkewedTexts(2, 2, 4000)->Slice(2995, 10), *properties.compression(codec))
            ->ToString();
    int refused = 0;
    for (size_t at = 4; at < 60; ++at) {
      for (int bits : {0x01, 0x80, 0xff}) {
        std::string damaged = whole;
        damaged[at] = static_cast<char>(damaged[at] ^ bits);
        try {
          LevelsAndValues(arrow::Buffer::FromString(damaged), true);
        } catch (const std::exception&) {
          ++refused;
        }
      }
    }
    EXPECT_GT(refused, 0);
  }
}

TEST(PageStream, SnappyMayReferFurtherBackThanItsUsualEncoderDoes) {
  std::string literal = TextOfSize(1, kMegabyte);
  // The size, a literal whose length takes three bytes, and a copy of 8 bytes from its start.
  std::string block =
      std::string("\x88\x80\x40\xf8\xff\xff\x0f") + literal + std::string("\x1f\0\0\x10\0", 5);
  PageStream stream(
      {.file = std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(block)),
       .bytes = std::ssize(block)},
      Codec::SNAPPY, kMegabyte + 8);
  std::string read;
  stream.AppendTo(read, kMegabyte + 8);
  EXPECT_TRUE(read == literal + literal.substr(0, 8));
  EXPECT_THROW(stream.Byte(), Error);
}

// With one value, the file is small and it is the dictionary that expands.
TEST(LargeValues, AnotherWritersRowGroupComesInBoundedBatches) {
  TemporaryFolder folder;
  for (int distinct : {1, 100}) {
    BatchPtr all = SkewedTexts(100, distinct, kMegabyte);
    parquet::WriterProperties::Builder properties;
    auto bytes = AsOneRowGroup(all, *properties.compression(Codec::LZ4));
    int64_t done = 0;
    ReadForeignParquet(std::make_shared<arrow::io::BufferReader>(bytes), [&](const Records& rows) {
      const ArrayPtr& values = rows.columns.at(0).values;
      EXPECT_LE(ValueBytes(*values, 0, rows.size()), 3 * kBatchBytes);
      EXPECT_TRUE(values->Equals(all->column(0)->Slice(done, rows.size())));
      EXPECT_EQ(rows.lines.front(), done + 1);
      done += rows.size();
    });
    EXPECT_EQ(done, all->num_rows());

    Check(Unwrap(arrow::io::FileOutputStream::Open(folder / "file"))->Write(bytes));
    EXPECT_LE(ReadAndCompare(folder / "file", all, AllRows(done) - RowSet{0, 3005, 3199}),
              2 * kRowGroupBytes);
  }
}

TEST(LargeValues, LargeRowIsARowGroupByItself) {
  TemporaryFolder folder;
  BatchPtr all = SkewedTexts(3, 3, 5 * kMegabyte);
  ParquetWriter writer(Storage(), folder / "file", *all->Slice(0, 100));
  writer.Write(all);
  ParquetSummary summary = writer.Close();
  EXPECT_EQ(summary.row_group_offsets.size(), 5);
  EXPECT_EQ(summary.columns[1].max, nullptr);
  EXPECT_LT(ReadAndCompare(folder / "file", all, AllRows(all->num_rows())), 6 * kMegabyte);

  auto footer = parquet::ParquetFileReader::OpenFile(folder / "file")->metadata();
  for (int group = 0; group < 5; ++group) {
    auto chunk = footer->RowGroup(group)->ColumnChunk(0);
    bool is_large = group > 0 && group < 4;
    EXPECT_EQ(chunk->has_dictionary_page(), !is_large);
    EXPECT_EQ(chunk->statistics()->HasMinMax(), !is_large);
  }
}

}  // namespace
}  // namespace tarn
