#include "lake/index/row_lookup.h"

#include <algorithm>
#include <atomic>

#include "core/limits.h"
#include "core/rescued.h"
#include "core/threads.h"
#include "formats/parquet/page_bounds.h"
#include "iceberg/bounds.h"
#include "lake/index/key_index.h"

namespace tarn::lake {
namespace {

using iceberg::TypeId;

// A scan of fewer rows is as quick.
constexpr int64_t kLeastScannedRows = 8 * kKilobyte;
// Past any of these, the look-up gives up.
constexpr size_t kMostLookupFiles = 128;
constexpr int64_t kMostComparedRows = 128 * kKilobyte;
constexpr int64_t kMostFoundRows = 256;
constexpr int64_t kMostFoundBytes = 8 * kMegabyte;

bool IsPlainlyReadable(const iceberg::Field& field) {
  const iceberg::Type& type =
      field.type.id == TypeId::kList ? field.type.children[0].type : field.type;
  return field.initial_default.is_null() && type.id < TypeId::kList;
}

ArrayPtr ValuesArray(const iceberg::Type& type, std::span<const std::string> values) {
  TypePtr wanted = iceberg::ToArrow(type);
  bool is_text = type.id == TypeId::kString;
  // The other searchable types are encoded as Arrow holds them.
  std::unique_ptr<arrow::ArrayBuilder> builder =
      Unwrap(arrow::MakeBuilder(is_text ? wanted : arrow::fixed_size_binary(wanted->byte_width())));
  for (const std::string& value : values) {
    Check(is_text ? static_cast<arrow::StringBuilder&>(*builder).Append(value)
                  : static_cast<arrow::FixedSizeBinaryBuilder&>(*builder).Append(value));
  }
  return Unwrap(Unwrap(builder->Finish())->View(wanted));
}

std::string_view EncodedValue(const arrow::Array& values, int64_t row) {
  if (values.type_id() == arrow::Type::STRING) return As<arrow::StringArray>(values).GetView(row);
  int width = values.type()->byte_width();
  return {values.data()->GetValues<char>(1, (values.offset() + row) * width),
          static_cast<size_t>(width)};
}

// An index that a synced table would have if `columns` were its key, with the keys to look for.
struct PossibleIndex {
  KeySpec spec;
  std::vector<Key> keys;
};

PossibleIndex IndexOn(std::span<const WantedValues> columns) {
  std::vector<iceberg::Field> fields;
  arrow::ArrayVector values;
  for (const WantedValues& column : columns) {
    fields.push_back(column.field);
    values.push_back(ValuesArray(column.field.type, column.values));
  }
  PossibleIndex index{.spec = columns.size() == 1 ? KeySpec::Values(fields)
                                                  : KeySpec{.hashed = fields}};
  index.keys = EncodeKeys(
      index.spec, *arrow::RecordBatch::Make(iceberg::ToArrow(fields), values[0]->length(), values));
  std::ranges::sort(index.keys);
  index.spec.rescued.id = -1;  // Any id gives the name of a synced table's index.
  return index;
}

std::vector<PossibleIndex> PossibleIndexes(std::span<const WantedValues> wanted) {
  std::vector<PossibleIndex> indexes;
  for (const WantedValues& column : wanted) indexes.push_back(IndexOn({&column, 1}));
  auto has_one_value = [](const WantedValues& column) { return column.values.size() == 1; };
  if (wanted.size() > 1 && std::ranges::all_of(wanted, has_one_value))
    indexes.push_back(IndexOn(wanted));
  return indexes;
}

// An index has a rescued value under its exact text, and not under the value that the column shows.
bool MayHaveRescued(const iceberg::TableMetadata& table, const iceberg::DataFile& file) {
  for (const iceberg::Schema& schema : table.schemas) {
    auto field = std::ranges::find(schema.fields, kRescuedColumn, &iceberg::Field::name);
    if (field == schema.fields.end()) continue;
    auto nulls = file.null_value_counts.find(field->id);
    if (nulls == file.null_value_counts.end() || nulls->second != file.record_count) return true;
  }
  return false;
}

class RowLookup {
 public:
  // A scan would read `stored_rows`. Comparing over a quarter of them first saves too little.
  RowLookup(const Files& io, const Table& table, std::span<const WantedValues> wanted,
            int64_t stored_rows)
      : io_(io),
        table_(table),
        wanted_(wanted),
        indexes_(PossibleIndexes(wanted)),
        most_compared_(std::clamp(stored_rows / 4, kPageRows, kMostComparedRows)) {}

  bool gave_up() const { return compared_ > most_compared_ || found_ > kMostFoundRows; }

  RowSet Find(const TableFile& file) {
    if (gave_up()) return {};
    std::optional<RowSet> indexed = FindInIndex(file.data);
    RowSet rows = (indexed ? *indexed : FindInPages(file)) - file.deleted;
    found_ += static_cast<int64_t>(rows.cardinality());
    return rows;
  }

 private:
  std::optional<RowSet> FindInIndex(const iceberg::DataFile& file) const {
    for (const auto& [spec, keys] : indexes_) {
      if (!spec.hashed.empty() && MayHaveRescued(table_.metadata, file)) continue;
      std::optional<KeyIndex> index = KeyIndex::OpenCached(io_, table_.entry.id, file, spec);
      if (!index) continue;
      RowSet rows;
      index->Find(keys, [&](size_t, uint32_t row) { rows.add(row); });
      return rows;
    }
    return std::nullopt;
  }

  RowSet FindInPages(const TableFile& file) {
    std::map<int, BoundsTest> tests;
    std::vector<iceberg::Field> fields;
    for (const WantedValues& column : wanted_) {
      fields.push_back(column.field);
      tests[column.field.id] = [&](std::string_view lower, std::string_view upper) {
        return std::ranges::any_of(column.values, [&](const std::string& value) {
          return !iceberg::ValueLess(column.field.type, value, lower) &&
                 !iceberg::ValueLess(column.field.type, upper, value);
        });
      };
    }
    // Reading the bounds of a small file would take as long as comparing its rows.
    RowSet candidates =
        file.data.record_count <= kLeastScannedRows
            ? file.Remaining()
            : RowsWithinBounds(
                  io_.storage,
                  {.location = file.data.file_path, .bytes = file.data.file_size_in_bytes}, tests) -
                  file.deleted;
    compared_ += static_cast<int64_t>(candidates.cardinality());
    RowSet rows;
    if (gave_up()) return rows;
    auto compare = [&](const BatchPtr& batch, std::span<const uint32_t> positions) {
      for (auto [row, position] : std::views::enumerate(positions)) {
        if (IsWanted(*batch, row)) rows.add(position);
      }
    };
    ReadParquetRows(io_.storage, file.data.file_path, iceberg::ToArrow(fields), candidates, compare,
                    file.data.file_size_in_bytes);
    return rows;
  }

  bool IsWanted(const arrow::RecordBatch& batch, int64_t row) const {
    for (const auto& [column, values] : std::views::zip(wanted_, batch.columns())) {
      if (values->IsNull(row) ||
          !std::ranges::binary_search(column.values, EncodedValue(*values, row),
                                      std::less<std::string_view>()))
        return false;
    }
    return true;
  }

  const Files& io_;
  const Table& table_;
  std::span<const WantedValues> wanted_;
  std::vector<PossibleIndex> indexes_;
  int64_t most_compared_;
  std::atomic<int64_t> compared_ = 0;
  std::atomic<int64_t> found_ = 0;
};

int64_t StoredRows(const Table& table, std::span<const size_t> chosen) {
  int64_t rows = 0;
  for (size_t index : chosen) rows += table.files[index].data.record_count;
  return rows;
}

bool IsWorthLookingUp(const Table& table, std::span<const size_t> chosen,
                      const std::vector<iceberg::Field>& columns) {
  for (size_t index : chosen) {
    const iceberg::DataFile& file = table.files[index].data;
    // The rows are read outside any worker's memory limit, so they should be small.
    if (file.file_size_in_bytes / file.record_count > kMostFoundBytes / kMostFoundRows)
      return false;
  }
  return StoredRows(table, chosen) >= kLeastScannedRows && chosen.size() <= kMostLookupFiles &&
         !table.metadata.properties.contains(iceberg::kNameMapping) &&
         std::ranges::all_of(columns, IsPlainlyReadable);
}

}  // namespace

bool IsSearchable(const iceberg::Field& field) {
  using enum TypeId;
  return field.initial_default.is_null() && field.type.logical.empty() &&
         std::ranges::contains(std::array{kInt, kLong, kDate, kString, kUuid}, field.type.id);
}

std::optional<FoundRows> LookUpRows(const Files& io, const Table& table,
                                    std::span<const size_t> chosen,
                                    std::span<const WantedValues> wanted,
                                    const std::vector<iceberg::Field>& columns) {
  if (wanted.empty() || !IsWorthLookingUp(table, chosen, columns)) return std::nullopt;
  RowLookup lookup(io, table, wanted, StoredRows(table, chosen));
  std::vector<RowSet> rows(chosen.size());
  ParallelFor(chosen.size(), IsRemote(table.metadata.location) ? 8 : 1,
              [&](size_t i) { rows[i] = lookup.Find(table.files[chosen[i]]); });
  if (lookup.gave_up()) return std::nullopt;

  SchemaPtr schema = iceberg::ToArrow(columns);
  arrow::RecordBatchVector parts = {Unwrap(arrow::RecordBatch::MakeEmpty(schema))};
  FoundRows found;
  int64_t bytes = 0;
  for (auto [index, positions] : std::views::zip(chosen, rows)) {
    ReadParquetRows(
        io.storage, table.files[index].data.file_path, schema, positions,
        [&](const BatchPtr& part, std::span<const uint32_t>) {
          bytes += ByteSize(*part);
          if (bytes <= kMostFoundBytes) parts.push_back(part);
        },
        table.files[index].data.file_size_in_bytes);
    if (bytes > kMostFoundBytes) return std::nullopt;
    for (uint32_t row : positions)
      found.locations.push_back({.file = static_cast<uint32_t>(index), .row = row});
  }
  found.rows = Unwrap(arrow::ConcatenateRecordBatches(parts));
  return found;
}

}  // namespace tarn::lake
