#include "sql/incremental/table_rows.h"

#include <algorithm>
#include <format>

#include "core/text.h"
#include "lake/index/key_index.h"
#include "sql/engine/types.h"
#include "sql/planner/table_scan.h"

namespace tarn::sql {
namespace {

// The keys to look up are held in memory. With more than this, a scan is as fast.
constexpr size_t kMostKeys = 1'000'000;

// Returns the sorted, distinct keys, or nothing if there are too many.
std::optional<std::vector<lake::Key>> ReadKeys(Engine& engine, const std::string& query,
                                               const std::vector<iceberg::Field>& fields,
                                               const lake::KeySpec& spec) {
  SchemaPtr schema = iceberg::ToArrow(fields);
  std::vector<lake::Key> keys;
  auto reader = engine.Query(std::format("{} LIMIT {}", query, kMostKeys));
  while (BatchPtr batch = Unwrap(reader->Next(), "run the query")) {
    arrow::ArrayVector values;
    for (const FieldPtr& field : schema->fields())
      values.push_back(Conform(batch->column(static_cast<int>(values.size())), field->type()));
    std::ranges::copy(
        EncodeKeys(spec, *arrow::RecordBatch::Make(schema, batch->num_rows(), values)),
        std::back_inserter(keys));
  }
  if (keys.size() == kMostKeys) return std::nullopt;
  std::ranges::sort(keys);
  keys.erase(std::ranges::unique(keys).begin(), keys.end());
  return keys;
}

}  // namespace

bool IsIndexable(const std::string& type) {
  static const std::set<std::string> kTypes = {"BIGINT",
                                               "BLOB",
                                               "BOOLEAN",
                                               "DATE",
                                               "HUGEINT",
                                               "INTEGER",
                                               "SMALLINT",
                                               "TINYINT",
                                               "TIME",
                                               "TIMESTAMP",
                                               "TIMESTAMP WITH TIME ZONE",
                                               "UUID",
                                               "VARCHAR"};
  return kTypes.contains(type) || (type.starts_with("DECIMAL") && type.ends_with(')'));
}

size_t CountIndexable(const Types& types, const Indexes& columns) {
  return std::ranges::count_if(columns, [&](size_t column) { return IsIndexable(types[column]); });
}

std::string TableRows::In(Scratch& scratch, std::vector<lake::TableFile> files,
                          bool located) const {
  std::vector<std::string> values;
  for (const auto& [field, type] : std::views::zip(fields, types))
    values.push_back(std::format("CAST({} AS {})", QuoteIdentifier(field.name), type));
  if (values.empty()) values.emplace_back("true");
  return scratch.View(std::format(
      "SELECT {}{} FROM ({})", Numbered(values), located ? ", _tarn_file, _tarn_row" : "",
      ScanOfFiles(scratch.engine(), scratch.planner().transaction().lake().files().storage, table,
                  std::move(files), located)));
}

std::string TableRows::Near(Scratch& scratch, const Indexes& columns, const std::string& keys,
                            bool located) const {
  std::map<int, size_t> by_id;  // Maps each indexable field's id to its position in the key.
  for (auto [place, column] : std::views::enumerate(columns)) {
    // An index covers only the values that a file stores under the field's id.
    if (IsIndexable(types[column]) && fields[column].initial_default.is_null() &&
        fields[column].type.id != iceberg::TypeId::kFixed &&
        fields[column].type.id < iceberg::TypeId::kTimestampNs &&
        !table.metadata.properties.contains(iceberg::kNameMapping))
      by_id[fields[column].id] = place;
  }
  if (by_id.empty() || table.files.empty()) return In(scratch, table.files, located);
  std::vector<iceberg::Field> key;
  std::vector<std::string> values;
  for (size_t place : std::views::values(by_id)) {
    const iceberg::Field& field = key.emplace_back(fields[columns[place]]);
    values.push_back(std::format("TRY_CAST(c{} AS {})", place, DuckDbType(field.type)));
  }
  lake::KeySpec spec = lake::KeySpec::Values(key);
  auto wanted = ReadKeys(scratch.engine(), std::format("SELECT {} FROM {}", Numbered(values), keys),
                         key, spec);
  if (!wanted) return In(scratch, table.files, located);

  std::vector<RowSet> found(table.files.size());
  FindRows(scratch.planner().transaction().lake().files(), table.entry.id, table.files, spec,
           *wanted, [&](size_t, lake::RowLocation at) { found[at.file].add(at.row); });
  std::vector<lake::TableFile> files;
  for (const auto& [file, rows] : std::views::zip(table.files, found))
    files.push_back({.data = file.data, .deleted = AllRows(file.data.record_count) - rows});
  return In(scratch, std::move(files), located);
}

}  // namespace tarn::sql
