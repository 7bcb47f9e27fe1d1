// Which files a search for keys skips, and that it misses no row by skipping them.
#include <gtest/gtest.h>

#include <format>
#include <random>

#include "core/limits.h"
#include "lake/index/key_index.h"
#include "lake/index/key_sort.h"
#include "lake/index/value_encoding.h"
#include "lake/write/data_writer.h"
#include "unit/temporary_folder.h"

namespace tarn::lake {
namespace {

using iceberg::TypeId;
using KeyNumbers = std::vector<std::optional<int64_t>>;

// A key column, whose values are made from numbers.
struct KeyColumn {
  iceberg::Type type;
  bool is_random = false;  // Otherwise the values are ordered as the numbers are.
  std::string prefix;      // For text.
  int64_t divisor = 1;

  ArrayPtr ValuesOf(const KeyNumbers& numbers) const {
    bool is_bytes =
        type.id == TypeId::kString || type.id == TypeId::kBinary || type.id == TypeId::kUuid;
    arrow::Int64Builder plain;
    arrow::BinaryBuilder bytes;
    for (std::optional<int64_t> number : numbers) {
      if (number) *number /= divisor;
      if (number && is_random) number = static_cast<int32_t>(*number * 2'654'435'761);
      Check(plain.AppendOrNull(number));
      if (is_bytes) Check(number ? bytes.Append(BytesOf(*number)) : bytes.AppendNull());
    }
    TypePtr wanted = iceberg::ToArrow(type);
    ArrayPtr values = is_bytes ? Unwrap(bytes.Finish()) : Unwrap(plain.Finish());
    if (type.id == TypeId::kDate) values = Unwrap(Cast(values, arrow::int32()));
    if (type.id == TypeId::kDecimal)
      return Unwrap(Unwrap(Cast(values, arrow::decimal128(20, 0)))->View(wanted));
    return Unwrap(Cast(values, wanted));
  }

  // The first byte changes from 0x7f to 0x80 at zero, where an order by signed bytes would differ.
  std::string BytesOf(int64_t number) const {
    uint64_t big_endian = std::byteswap(OrderedBits(number));
    std::string bytes(reinterpret_cast<const char*>(&big_endian), sizeof big_endian);
    if (type.id != TypeId::kString) return bytes + bytes;
    return std::format("{}{}{:010}", prefix, number < 0 ? "z" : "é",
                       number < 0 ? 9'000'000'000 + number : number);
  }
};

std::vector<std::vector<KeyColumn>> OrderedKeys() {
  return {{{.type = {.id = TypeId::kString}}},
          {{.type = {.id = TypeId::kBinary}}},
          {{.type = {.id = TypeId::kUuid}}},
          {{.type = {.id = TypeId::kDate}}},
          {{.type = {.id = TypeId::kTimestampTz}}},
          {{.type = {.id = TypeId::kDecimal, .precision = 12, .scale = 2}}},
          {{.type = {.id = TypeId::kLong}, .divisor = 10},
           {.type = {.id = TypeId::kString}, .is_random = true}}};
}

std::vector<std::vector<KeyColumn>> UnorderedKeys() {
  return {{{.type = {.id = TypeId::kUuid}, .is_random = true}},
          {{.type = {.id = TypeId::kString}, .prefix = "https://example.com/items/"}},
          {{.type = {.id = TypeId::kDecimal, .precision = 12, .scale = 2}, .is_random = true}},
          {{.type = {.id = TypeId::kDecimal, .precision = 25}, .is_random = true}},
          {{.type = {.id = TypeId::kInt}, .divisor = 1'000'000},
           {.type = {.id = TypeId::kInt}, .is_random = true}}};
}

// A table whose files have the keys that are made from given numbers.
class SearchedTable {
 public:
  explicit SearchedTable(std::vector<KeyColumn> key) : key_(std::move(key)) {
    for (const KeyColumn& column : key_) {
      int id = ++layout_.last_field_id;
      layout_.columns.push_back({.id = id, .name = std::to_string(id), .type = column.type});
      layout_.key.push_back(id);
    }
    layout_.AssignSystemColumns();
    Describe(layout_, false, table_);
  }

  void AddFile(const KeyNumbers& numbers) {
    DataWriter writer(io_, table_, layout_.StoredFields());
    writer.Write(Stamp(layout_, RowsOf(numbers), std::vector<RowStamp>(numbers.size()), nullptr));
    files_.push_back({.data = writer.Finish().at(0)});
  }
  void AddFile(int64_t first, int64_t count) {
    AddFile(std::views::iota(first, first + count) | std::ranges::to<KeyNumbers>());
  }

  std::set<RowLocation> Find(const KeyNumbers& numbers) const {
    KeySpec spec = KeySpec::Identity(layout_);
    BatchPtr rows = RowsOf(numbers);
    auto keys =
        EncodeKeys(spec, *rows) | std::ranges::to<std::set>() | std::ranges::to<std::vector>();
    std::set<RowLocation> found;
    FindRows(
        io_, "t", files_, spec, keys, [&](size_t, RowLocation at) { found.insert(at); },
        rows.get());
    return found;
  }

  int64_t Indexes() const {
    return std::ranges::count_if(io_.cache.List("t"), [](const StoredFile& entry) {
      return entry.location.ends_with(".index");
    });
  }
  void EmptyCache() const { io_.cache.RemoveFolder("t"); }

 private:
  BatchPtr RowsOf(const KeyNumbers& numbers) const {
    arrow::ArrayVector columns;
    for (const KeyColumn& column : key_) columns.push_back(column.ValuesOf(numbers));
    columns.push_back(Nulls(arrow::utf8(), std::ssize(numbers)));
    return arrow::RecordBatch::Make(layout_.ChangeSchema(), std::ssize(numbers), columns);
  }

  std::vector<KeyColumn> key_;
  TemporaryFolder folder_{MemoryBackedFolder()};
  Files io_{.cache = Cache(folder_ / "cache", 100 * kMegabyte)};
  iceberg::TableMetadata table_{.location = folder_ / "t"};
  Layout layout_;
  std::vector<TableFile> files_;
};

constexpr int64_t kSearchedRows = 4100;

TEST(KeySearch, ColdSearchIndexesOnlyTheFileThatHasTheKey) {
  for (const auto& keys : {OrderedKeys(), UnorderedKeys()}) {
    for (auto [number, key] : std::views::enumerate(keys)) {
      SCOPED_TRACE(std::format("key {} of {}", number, keys.size()));
      SearchedTable table(key);
      for (int64_t file = -2; file < 2; ++file)
        table.AddFile((file * kSearchedRows) + 50, kSearchedRows);
      EXPECT_TRUE(table.Find({-900'000, 900'000}).empty());
      EXPECT_EQ(table.Indexes(), 0);
      EXPECT_TRUE(table.Find({0, 900'000}) ==
                  (std::set<RowLocation>{{.file = 1, .row = kSearchedRows - 50}}));
      EXPECT_EQ(table.Indexes(), 1);
    }
  }
}

TEST(KeySearch, OnlyRepeatedSearchesIndexAFileOfManyRowGroups) {
  SearchedTable table(UnorderedKeys().front());
  table.AddFile(0, kRowGroupRows + 5000);
  for (int search = 1; search <= 15; ++search) {
    EXPECT_TRUE(table.Find({kRowGroupRows + search}) ==
                (std::set<RowLocation>{{.row = static_cast<uint32_t>(kRowGroupRows + search)}}));
    EXPECT_EQ(table.Indexes(), search < 15 ? 0 : 1) << search;
  }
}

// The files' ranges overlap, and some keys are null.
TEST(KeySearch, FindsTheSameRowsAsAComparisonOfEveryRow) {
  int seed = 0;
  for (const auto& keys : {OrderedKeys(), UnorderedKeys()}) {
    for (const auto& key : keys) {
      SCOPED_TRACE(std::format("seed {}", ++seed));
      std::mt19937 random(seed);
      auto draw = [&](int64_t below) { return static_cast<int64_t>(random() % below); };
      SearchedTable table(key);
      std::vector<KeyNumbers> files;
      for (int64_t count : {int64_t{1}, int64_t{30}, int64_t{200}, kSearchedRows}) {
        KeyNumbers& numbers = files.emplace_back();
        for (int64_t first = draw(6000) - 5000; std::ssize(numbers) < count;)
          numbers.emplace_back(first + draw(count));
        if (draw(2) == 0) numbers.emplace_back();
        table.AddFile(numbers);
      }
      for (int search = 0; search < 20; ++search) {
        KeyNumbers wanted;
        for (int64_t count = 1 + draw(search % 4 == 0 ? 40 : 2); count > 0; --count) {
          const KeyNumbers& near = files[draw(4)];
          std::optional<int64_t> number = std::array{near[draw(std::ssize(near))], near.back(),
                                                     std::ranges::max(near)}[draw(3)];
          wanted.push_back(number.transform([&](int64_t n) { return n + (draw(4) / 3); }));
        }
        std::set<RowLocation> expected;
        for (uint32_t file = 0; file < files.size(); ++file) {
          for (uint32_t row = 0; row < files[file].size(); ++row) {
            if (std::ranges::contains(wanted, files[file][row]))
              expected.insert({.file = file, .row = row});
          }
        }
        if (draw(2) == 0) table.EmptyCache();
        EXPECT_TRUE(table.Find(wanted) == expected) << search;
      }
    }
  }
}

TEST(KeySearch, SortByKeyAgreesWithAComparisonSort) {
  for (int shift : {0, 20, 58, 63}) {
    std::mt19937_64 random(shift);
    for (int count : {0, 33, 5000, 40'000}) {
      std::vector<KeyedRow> rows;
      rows.reserve(count);
      for (int row = 0; row < count; ++row)
        rows.push_back(
            {.key = {.high = random() >> (row % 50 == 0 ? 0 : shift), .low = random() % 2},
             .row = count - row});
      std::vector<KeyedRow> expected = rows;
      std::ranges::sort(expected);
      SortByKey(std::span(rows));
      EXPECT_TRUE(rows == expected) << shift << " " << count;
    }
  }
}

// Row ids and erased keys are hashes of these bytes.
TEST(KeySearch, ValuesAreEncodedAsDocumented) {
  using namespace std::string_view_literals;
  EncodedBytes bytes;
  ValueEncoder ints(
      KeyColumn{.type = {.id = TypeId::kInt}}.ValuesOf({7, std::nullopt, -2})->Slice(1));
  ints.Append(0, bytes);
  ints.Append(1, bytes);
  ValueEncoder(KeyColumn{.type = {.id = TypeId::kDate}}.ValuesOf({7, 3})->Slice(1))
      .Append(0, bytes);
  EncodeRescuedText("ab", bytes);
  EXPECT_EQ(bytes.view(), "\0\1\xfe\xff\xff\xff\xff\xff\xff\xff\1\3\0\0\0\2\2\0\0\0ab"sv);
}

}  // namespace
}  // namespace tarn::lake
