// Checks Tarn's page encoder against Arrow's own reader and writer.
#include "formats/parquet/parquet_writer.h"

#include <arrow/io/file.h>
#include <gtest/gtest.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/writer.h>
#include <parquet/file_reader.h>
#include <parquet/page_index.h>
#include <parquet/statistics.h>

#include <format>
#include <random>
#include <ranges>

#include "core/error.h"
#include "core/kernels.h"
#include "unit/temporary_folder.h"

namespace tarn {
namespace {

// Makes arrays in which values are few or many, and nulls are absent, scattered or in long runs.
class RandomArrays {
 public:
  explicit RandomArrays(int seed) : random_(seed) {}

  ArrayPtr Make(const arrow::Field& field, int64_t length) {
    const TypePtr& type = field.type();
    if (type->id() == arrow::Type::NA) return Nulls(type, length);
    auto data = arrow::ArrayData::Make(type, length, {Validity(field, length)});
    // Values that are few at first and then many outgrow a dictionary.
    uint64_t style = random_() % 3;
    auto number = [&](int64_t row) {
      return style == 0 || (style == 1 && row < 2000) ? random_() % 5 : random_();
    };
    std::string bytes;
    std::vector<int32_t> offsets = {0};
    for (int64_t row = 0; row < length; ++row) {
      if (arrow::is_binary_like(type->id())) {
        uint64_t value = number(row);
        if (value % 5 > 0)
          bytes += std::format("{}é{}", std::string(value % 19, 'x'), value % 99'991);
        offsets.push_back(static_cast<int32_t>(bytes.size()));
      } else if (arrow::is_nested(type->id())) {
        offsets.push_back(offsets.back() + (data->IsValid(row) ? random_() % 3 : 0));
      } else {
        bytes += FixedValue(*type, number(row));
      }
    }
    if (arrow::is_binary_like(type->id()) || arrow::is_list_like(type->id()))
      data->buffers.push_back(arrow::Buffer::FromVector(offsets));
    if (!arrow::is_nested(type->id())) data->buffers.push_back(arrow::Buffer::FromString(bytes));
    int64_t children = type->id() == arrow::Type::STRUCT ? length : offsets.back();
    for (const FieldPtr& child : type->fields())
      data->child_data.push_back(Make(*child, children)->data());
    return arrow::MakeArray(data);
  }

 private:
  static std::string FixedValue(const arrow::DataType& type, uint64_t number) {
    auto bytes = [](auto value) {
      return std::string(reinterpret_cast<const char*>(&value), sizeof value);
    };
    std::array specials = {0.0, -0.0, std::numeric_limits<double>::quiet_NaN(), 1.5};
    double real = number % 5 < 4 ? specials.at(number % 5) : static_cast<double>(number) - 1e19;
    if (type.id() == arrow::Type::FLOAT) return bytes(static_cast<float>(real));
    if (type.id() == arrow::Type::DOUBLE) return bytes(real);
    __int128_t wide = __int128_t{static_cast<int64_t>(number - 2)} * 0x7654'3210'0123;
    if (type.id() == arrow::Type::DECIMAL128) {
      auto limit = arrow::Decimal128::GetMaxValue(As<arrow::DecimalType>(type).precision());
      wide %= (__int128_t{limit.high_bits()} << 64) | limit.low_bits();
    }
    return bytes(wide).substr(0, std::max(type.byte_width(), 1));
  }

  std::shared_ptr<arrow::Buffer> Validity(const arrow::Field& field, int64_t length) {
    uint64_t style = field.nullable() ? random_() % 5 : 0;
    if (style == 0) return nullptr;
    auto bits = Unwrap(arrow::AllocateEmptyBitmap(length));
    for (int64_t row = 0; row < length && style < 4; ++row) {
      bool valid = style == 1   ? random_() % 3 > 0
                   : style == 2 ? random_() % 900 > 0
                                : row / 700 % 2;
      arrow::bit_util::SetBitTo(bits->mutable_data(), row, valid);
    }
    return bits;
  }

  std::mt19937_64 random_;
};

SchemaPtr EveryType() {
  auto required = [](const char* name, const TypePtr& type) {
    return arrow::field(name, type, false);
  };
  TypePtr texts = arrow::list(arrow::field("element", arrow::utf8()));
  arrow::FieldVector fields;
  for (const TypePtr& type :
       {arrow::boolean(),
        arrow::int32(),
        arrow::int64(),
        arrow::float32(),
        arrow::float64(),
        arrow::date32(),
        arrow::time64(arrow::TimeUnit::MICRO),
        arrow::timestamp(arrow::TimeUnit::NANO, "UTC"),
        arrow::utf8(),
        arrow::binary(),
        arrow::fixed_size_binary(3),
        arrow::fixed_size_binary(8),
        arrow::fixed_size_binary(15),
        arrow::decimal128(9, 2),
        arrow::decimal128(18, 2),
        arrow::decimal128(20, 0),
        arrow::decimal128(38, 9),
        arrow::null(),
        texts,
        arrow::list(required("element", texts)),
        arrow::map(arrow::utf8(), arrow::float64()),
        arrow::struct_({required("a", arrow::int64()), arrow::field("b", texts)})}) {
    auto id = static_cast<int>(fields.size() + 1);
    fields.push_back(FieldWithId(std::to_string(id), type, id));
  }
  fields.push_back(FieldWithId("required", arrow::utf8(), 100)->WithNullable(false));
  return arrow::schema(fields);
}

void ExpectSameStatistics(const parquet::ColumnChunkMetaData& ours,
                          const parquet::ColumnChunkMetaData& arrows) {
  SCOPED_TRACE(ours.path_in_schema()->ToDotString());
  EXPECT_EQ(ours.num_values(), arrows.num_values());
  ASSERT_EQ(ours.is_stats_set(), arrows.is_stats_set());
  if (!ours.is_stats_set()) return;
  EXPECT_EQ(ours.encoded_statistics()->null_count, arrows.encoded_statistics()->null_count);
  EXPECT_EQ(ours.encoded_statistics()->has_min, arrows.encoded_statistics()->has_min);
  EXPECT_EQ(ours.encoded_statistics()->min(), arrows.encoded_statistics()->min());
  EXPECT_EQ(ours.encoded_statistics()->max(), arrows.encoded_statistics()->max());
}

TEST(ParquetWriter, ArrowReadsTheSameRowsAndWouldWriteTheSameStatistics) {
  LoadKernels();
  TemporaryFolder folder;
  SchemaPtr schema = EveryType();
  for (auto [seed, count] : std::views::enumerate(
           std::array{1, 1, 2, 7, 8, 9, 64, 65, 505, 1000, 3000, 3001, 3002, 18'000, 40'000})) {
    SCOPED_TRACE(seed);
    RandomArrays arrays(static_cast<int>(seed));
    arrow::ArrayVector columns;
    for (const FieldPtr& field : schema->fields())
      columns.push_back(arrays.Make(*field, count + 3)->Slice(3));
    BatchPtr rows = arrow::RecordBatch::Make(schema, count, columns);
    ParquetWriter writer(Storage(), folder / "ours", *rows->Slice(0, 1000));
    for (int64_t done = 0, size = 1; done < count; done += size, size = (size * 3) + 1)
      writer.Write(rows->Slice(done, size));
    EXPECT_EQ(writer.Close().rows, count);

    auto reader = Unwrap(parquet::arrow::OpenFile(
        Unwrap(arrow::io::ReadableFile::Open(folder / "ours")), arrow::default_memory_pool()));
    BatchPtr read = Unwrap(Unwrap(reader->ReadTable())->CombineChunksToBatch());
    for (int column = 0; column < rows->num_columns(); ++column) {
      EXPECT_TRUE(read->column(column)->Equals(
          columns[column], arrow::EqualOptions().nans_equal(true).signed_zeros_equal(false)))
          << schema->field(column)->ToString();
    }

    Check(parquet::arrow::WriteTable(
        *Unwrap(arrow::Table::FromRecordBatches({rows})), arrow::default_memory_pool(),
        Unwrap(arrow::io::FileOutputStream::Open(folder / "arrows")), count,
        parquet::WriterProperties::Builder().enable_store_decimal_as_integer()->build()));
    auto arrows = parquet::ParquetFileReader::OpenFile(folder / "arrows")->metadata();
    auto ours = reader->parquet_reader()->metadata();
    ASSERT_EQ(ours->num_row_groups(), 1);
    for (int leaf = 0; leaf < ours->num_columns(); ++leaf) {
      ExpectSameStatistics(*ours->RowGroup(0)->ColumnChunk(leaf),
                           *arrows->RowGroup(0)->ColumnChunk(leaf));
    }
  }
}

// The second column has a dictionary, and its pages use only some of that.
TEST(ParquetWriter, PageIndexHasTheBoundsOfEachPage) {
  constexpr int64_t kRows = 50'000;
  arrow::Int64Builder serial;
  arrow::Int64Builder falling;
  for (int64_t row = 0; row < kRows; ++row) {
    Check(serial.Append(row));
    Check(falling.Append(-row / 1000));
  }
  BatchPtr rows = arrow::RecordBatch::Make(
      arrow::schema({FieldWithId("a", arrow::int64(), 1), FieldWithId("b", arrow::int64(), 2)}),
      kRows, {Unwrap(serial.Finish()), Unwrap(falling.Finish())});
  TemporaryFolder folder;
  ParquetWriter writer(Storage(), folder / "file", *rows);
  writer.Write(rows);
  writer.Close();

  auto file = parquet::ParquetFileReader::OpenFile(folder / "file");
  auto index = file->GetPageIndexReader()->RowGroup(0);
  for (int leaf = 0; leaf < 2; ++leaf) {
    auto chunk = file->metadata()->RowGroup(0)->ColumnChunk(leaf);
    EXPECT_EQ(chunk->has_dictionary_page(), leaf == 1);
    auto bounds = std::static_pointer_cast<parquet::Int64ColumnIndex>(index->GetColumnIndex(leaf));
    std::vector<parquet::PageLocation> pages = index->GetOffsetIndex(leaf)->page_locations();
    ASSERT_GT(pages.size(), 3);
    const auto& values = As<arrow::Int64Array>(*rows->column(leaf));
    int64_t offset = chunk->data_page_offset();
    for (size_t page = 0; page < pages.size(); ++page) {
      int64_t first = values.Value(pages[page].first_row_index);
      int64_t last =
          values.Value((page + 1 < pages.size() ? pages[page + 1].first_row_index : kRows) - 1);
      EXPECT_EQ(bounds->min_values()[page], std::min(first, last));
      EXPECT_EQ(bounds->max_values()[page], std::max(first, last));
      EXPECT_EQ(pages[page].offset, offset);
      offset += pages[page].compressed_page_size;
    }
  }
}

TEST(ParquetWriter, NullInARequiredColumnIsRefused) {
  TemporaryFolder folder;
  BatchPtr rows = arrow::RecordBatch::Make(
      arrow::schema({FieldWithId("n", arrow::int32(), 1)->WithNullable(false)}), 2,
      {Nulls(arrow::int32(), 2)});
  ParquetWriter writer(Storage(), folder / "file", *rows);
  EXPECT_THROW(writer.Write(rows), Error);
}

}  // namespace
}  // namespace tarn
