#include "lake/read/scattered_rows.h"

#include <gtest/gtest.h>

#include <fstream>
#include <random>

#include "core/limits.h"
#include "lake/write/data_writer.h"
#include "storage/file_blocks.h"
#include "unit/storage/fake_backend.h"
#include "unit/temporary_folder.h"

namespace tarn::lake {
namespace {

class ScatteredRows : public testing::Test {
 protected:
  // Writes `count` files with the same rows, which have a column of each type, with nulls.
  void Write(int count, int rows, std::span<const iceberg::TypeId> types) {
    arrow::Int64Builder builder;
    for (int row = 0; row < rows; ++row)
      Check(row % 13 == 0 ? builder.AppendNull()
                          : builder.Append(static_cast<int64_t>(random_() % 9'000'000)));
    ArrayPtr numbers = Unwrap(builder.Finish());
    std::vector<iceberg::Field> fields;
    arrow::ArrayVector columns;
    for (iceberg::TypeId type : types) {
      int id = static_cast<int>(fields.size()) + 1;
      iceberg::Field& field =
          fields.emplace_back(id, std::to_string(id), iceberg::Type{.id = type});
      if (type == iceberg::TypeId::kDecimal) field.type.precision = 30;
      if (type == iceberg::TypeId::kList) field.type.children = {{.id = 99, .name = "element"}};
      columns.push_back(Converted(numbers, iceberg::ToArrow(field.type)));
    }
    iceberg::TableMetadata table{.location = "s3://bucket/t"};
    table.SetSchema(fields);
    all_ = arrow::RecordBatch::Make(iceberg::ToArrow(fields), rows, columns);
    for (DataWriter writer(io_, table, fields); count > 0; --count) {
      writer.Write(all_);
      files_.push_back({.data = writer.Finish().at(0)});
    }
  }

  static ArrayPtr Converted(const ArrayPtr& numbers, const TypePtr& type) {
    if (type->id() == arrow::Type::DATE32)
      return Unwrap(Cast(Converted(numbers, arrow::int32()), type));
    if (type->id() == arrow::Type::FIXED_SIZE_BINARY)
      return Unwrap(Converted(numbers, arrow::decimal128(30, 0))->View(type));
    if (type->id() != arrow::Type::LIST) return Unwrap(Cast(numbers, type));
    arrow::Int32Builder offsets;
    for (int row = 0; row <= numbers->length(); ++row) Check(offsets.Append(row / 3 * 3));
    return Unwrap(arrow::ListArray::FromArrays(type, *Unwrap(offsets.Finish()),
                                               *Converted(numbers, arrow::utf8())));
  }

  // Reads random rows of each file, and checks them.
  void ReadSome(int rows_in_each) {
    std::map<uint32_t, RowSet> wanted;
    for (uint32_t file = 0; file < files_.size(); ++file) {
      for (int i = 0; i < rows_in_each; ++i) wanted[file].add(random_() % all_->num_rows());
    }
    std::map<uint32_t, RowSet> read;
    ReadScatteredRows(
        io_, "t", files_, all_->schema(), wanted,
        [&](uint32_t file, const BatchPtr& rows, std::span<const uint32_t> positions) {
          std::vector<int32_t> indices(positions.begin(), positions.end());
          EXPECT_TRUE(rows->Equals(*Take(all_, indices)));
          for (uint32_t row : positions) EXPECT_TRUE(read[file].addChecked(row));
        });
    EXPECT_TRUE(read == wanted);
  }

  void WriteEveryType() {
    using enum iceberg::TypeId;
    Write(2, 3000,
          std::array{kBoolean, kInt, kLong, kFloat, kDouble, kDecimal, kDate, kTime, kTimestamp,
                     kTimestampTz, kString, kUuid, kList});
  }
  void WriteNumbers(int count, int rows) { Write(count, rows, std::array{iceberg::TypeId::kLong}); }
  void UseCacheOf(int64_t bytes) {
    io_.cache = Cache(folder_ / "other", bytes);
    io_.storage = Storage(backend_, io_.cache);
  }
  size_t Copies() const { return io_.cache.List("t").size(); }

  TemporaryFolder folder_;
  std::seed_seq seed_{7};
  std::mt19937 random_{seed_};
  std::shared_ptr<FakeBackend> backend_ = std::make_shared<FakeBackend>();
  Cache cache_{folder_ / "cache", 100 * kMegabyte};
  Files io_{.storage = Storage(backend_, cache_), .cache = cache_};
  BatchPtr all_;
  std::vector<TableFile> files_;
};

TEST_F(ScatteredRows, FourthReadOfFewRowsBuildsACopyWithTheSameValues) {
  WriteEveryType();
  for (int read = 1; read <= 12; ++read) {
    ReadSome(80);
    EXPECT_EQ(Copies(), read < 4 ? 0 : 2) << read;
  }
  EXPECT_EQ(backend_->requests().size(), 0);
}

TEST_F(ScatteredRows, ReadsOfManyRowsBuildNoCopy) {
  WriteNumbers(1, 3000);
  for (int read = 0; read < 8; ++read) ReadSome(500);
  EXPECT_EQ(Copies(), 0);
}

TEST_F(ScatteredRows, OneReadBuildsOnlyAFewCopiesAndACopyNeedsNoPages) {
  WriteNumbers(3, kRowGroupRows);
  for (int read = 0; read < 4; ++read) ReadSome(100);
  EXPECT_EQ(Copies(), 2);
  ReadSome(100);
  EXPECT_EQ(Copies(), 3);
  io_.cache.RemoveFolder(kBlocksFolder);
  ReadSome(100);
  EXPECT_EQ(backend_->requests().size(), 3);  // The footers.
  for (const FakeBackend::Request& request : backend_->requests())
    EXPECT_GT(request.range.offset, 0);
}

TEST_F(ScatteredRows, DamagedCopyIsDroppedAndTheFileIsReadInstead) {
  WriteNumbers(2, 3000);
  for (int read = 0; read < 4; ++read) ReadSome(50);
  std::vector<StoredFile> copies = io_.cache.List("t");
  ASSERT_EQ(copies.size(), 2);
  std::filesystem::resize_file(cache_.root() / copies[0].location, copies[0].bytes / 2);
  std::fstream(cache_.root() / copies[1].location).seekp(copies[1].bytes / 2)
      << std::string(copies[1].bytes / 2, '\0');
  ReadSome(50);
  EXPECT_EQ(Copies(), 0);
}

TEST_F(ScatteredRows, CacheWithNoRoomGetsNoCopy) {
  WriteNumbers(1, 30'000);
  UseCacheOf(kMegabyte);
  for (int read = 0; read < 8; ++read) ReadSome(50);
  EXPECT_EQ(Copies(), 0);
}

TEST_F(ScatteredRows, OneRowFetchesAboutAPageIfTheCacheIsFull) {
  WriteNumbers(1, 4 * kRowGroupRows);
  UseCacheOf(2 * kMegabyte);
  ASSERT_TRUE(ReserveCacheRoom(io_.cache, 3 * kMegabyte / 2, CachePriority::kNormal));
  ReadSome(1);
  int64_t with_footer = backend_->requested_bytes();
  ReadSome(1);
  EXPECT_GT(backend_->requested_bytes(), with_footer);
  EXPECT_LT(backend_->requested_bytes() - with_footer, files_[0].data.file_size_in_bytes / 24);
}

}  // namespace
}  // namespace tarn::lake
