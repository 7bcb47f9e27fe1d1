#include "sql/planner/table_scan.h"

#include <algorithm>
#include <format>

#include "clients/duckdb/row_masks.h"
#include "core/error.h"
#include "core/limits.h"
#include "core/text.h"
#include "core/time.h"
#include "iceberg/bounds.h"
#include "sql/engine/types.h"
#include "sql/execute/columns.h"

namespace tarn::sql {
namespace {

using iceberg::Field;
using iceberg::TypeId;

// The field's initial default as text, which DuckDB casts to the column's type.
std::string DefaultLiteral(const Field& field) {
  const Json& value = field.initial_default;
  if (value.is_null()) return "NULL";
  std::string text = value.is_string() ? value.get<std::string>() : value.dump();
  if (DuckDbType(field.type) != "blob") return QuoteLiteral(text);
  std::string escaped;
  for (size_t at = 0; at < text.size(); at += 2) escaped += "\\x" + text.substr(at, 2);
  return QuoteLiteral(escaped);
}

// SQL for a column that the file lacks. A file imported from a Hive layout has its partition values
// only in the manifest.
std::string AbsentValue(const iceberg::TableMetadata& table, const iceberg::DataFile& file,
                        const Field& field) {
  for (const auto& [partition, value] :
       std::views::zip(table.spec(file.partition.spec_id).fields, file.partition.values)) {
    if (partition.source_id != field.id || partition.transform != "identity" || !value) continue;
    if (field.type.id == TypeId::kString) return QuoteLiteral(*value);
    if (field.type.id == TypeId::kDate)
      return std::format("DATE 'epoch' + {}", iceberg::DecodeInteger(*value));
    if (field.type.id == TypeId::kInt || field.type.id == TypeId::kLong)
      return std::format("({})", iceberg::DecodeInteger(*value));
    throw Error(ErrorKind::kInvalidInput,
                std::format("{} lacks its partition column {}, which is not supported for type {}",
                            file.file_path, field.name, iceberg::TypeName(field.type)));
  }
  return DefaultLiteral(field);
}

// Escapes wildcards, because read_parquet treats a path as a glob pattern.
std::string PathLiteral(const std::string& path) {
  std::string escaped;
  for (char c : path)
    escaped += c == '*' || c == '?' || c == '[' ? std::format("[{}]", c) : std::string(1, c);
  return QuoteLiteral(escaped);
}

// Builds a balanced tree of unions, because DuckDB limits the depth of a query.
std::string UnionAll(std::span<const std::string> queries) {
  if (queries.size() == 1) return queries.front();
  size_t half = queries.size() / 2;
  return std::format("({}) UNION ALL ({})", UnionAll(queries.first(half)),
                     UnionAll(queries.subspan(half)));
}

bool MayHaveNan(const iceberg::DataFile& file, const std::vector<Field>& fields) {
  return std::ranges::any_of(fields, [&](const Field& field) {
    if (field.type.id != TypeId::kFloat && field.type.id != TypeId::kDouble)
      return MayHaveNan(file, field.type.children);
    auto nans = file.nan_value_counts.find(field.id);
    return nans == file.nan_value_counts.end() || nans->second > 0;
  });
}

// Whether the metadata has every schema that a file may have been written with. Their ids count up
// from 0, and maintenance may remove the schemas that no snapshot uses.
bool HasAllSchemas(const iceberg::TableMetadata& table) {
  return std::ranges::all_of(table.schemas, [&](const iceberg::Schema& schema) {
    return schema.schema_id < std::ssize(table.schemas);
  });
}

// Whether filters on the column must be kept out of the scan. DuckDB pushes a filter down to each
// file's own type, which rounds the constant for a file with floats, and fails for a file that
// lacks a struct.
bool MustShield(const iceberg::TableMetadata& table, const Field& field,
                std::span<const lake::TableFile* const> files) {
  bool is_struct = field.type.id == TypeId::kStruct;
  if (!is_struct && field.type.id != TypeId::kDouble) return false;
  auto has_other_type = [&](const iceberg::Schema& schema) {
    const Field* old = schema.Find(field.id);
    return old ? old->type != field.type : is_struct;
  };
  if (HasAllSchemas(table) && std::ranges::none_of(table.schemas, has_other_type)) return false;
  // A file's bound has the width of the type that the file stores.
  return !std::ranges::all_of(files, [&](const lake::TableFile* file) {
    auto bound = file->data.lower_bounds.find(field.id);
    return bound != file->data.lower_bounds.end() && bound->second.size() == sizeof(double);
  });
}

// The columns that DuckDB adds to a scan. A file's own column of such a name takes their place.
const std::set<std::string>& ScanColumnNames() {
  static const std::set<std::string> kNames = {"file_index", "file_row_number", "filename"};
  return kNames;
}

// Whether no column has ever changed its name or type, or had the name of another or of the scan's.
bool HasSteadyColumns(const iceberg::TableMetadata& table) {
  auto agrees = [&](const Field& old) {
    if (ScanColumnNames().contains(AsciiLower(old.name))) return false;
    return std::ranges::all_of(table.schema().fields, [&](const Field& field) {
      return field.id == old.id ? field.name == old.name && field.type == old.type
                                : AsciiLower(field.name) != AsciiLower(old.name);
    });
  };
  return HasAllSchemas(table) &&
         std::ranges::all_of(table.schemas, [&](const iceberg::Schema& schema) {
           return std::ranges::all_of(schema.fields, agrees);
         });
}

// Whether Tarn wrote the file, which it names by a uuid alone. Another engine may spell column
// names and types its own way.
bool IsOwnFile(const lake::Table& table, const iceberg::DataFile& file) {
  constexpr size_t kOwnNameBytes =
      std::string_view("/data/00000000-0000-0000-0000-000000000000.parquet").size();
  return (table.entry.by_sql || !table.entry.owner.empty()) &&
         file.file_path.size() == table.entry.location.size() + kOwnNameBytes;
}

bool HasAllColumns(const iceberg::DataFile& file, const std::vector<Field>& fields) {
  return std::ranges::all_of(
      fields, [&](const Field& field) { return file.value_counts.contains(field.id); });
}

// The names of a file's columns, by field id.
using StoredNames = std::map<int, std::string>;

// The names that an imported file, which has no field ids, has through the name mapping.
StoredNames MappedNames(const iceberg::TableMetadata& table,
                        const std::map<std::string, int>& stored) {
  StoredNames names;
  for (const Json& mapped : Json::parse(table.properties.at(iceberg::kNameMapping))) {
    for (const Json& name : mapped.at("names")) {
      if (stored.contains(name)) names[mapped.value("field-id", -1)] = name;
    }
  }
  return names;
}

// Returns nullopt if DuckDB could take one name for another, or for one of its own columns.
std::optional<StoredNames> DistinctNames(const std::map<std::string, int>& stored) {
  std::set<std::string> taken = ScanColumnNames();
  StoredNames names;
  for (const auto& [name, id] : stored) {
    if (!taken.insert(AsciiLower(name)).second || !names.emplace(id, name).second)
      return std::nullopt;
  }
  return names;
}

// Limits the scan of one file to the span of its live rows, so that DuckDB skips the other row
// groups.
std::string LiveSpanFilter(const lake::TableFile& file) {
  constexpr size_t kListedRows = 64;
  RowSet rows = file.Remaining();
  if (rows.cardinality() > kListedRows)
    return std::format("file_row_number BETWEEN {} AND {}", rows.minimum(), rows.maximum());
  std::vector<std::string> numbers = {"-1"};
  for (uint32_t row : rows) numbers.push_back(std::to_string(row));
  return std::format("file_row_number IN ({})", Join(numbers, ", "));
}

// Whether few rows are wanted of a file that has several row groups, as in a scan of its changes.
bool IsSparse(const lake::TableFile& file) {
  return file.data.record_count > kRowGroupRows &&
         file.remaining_rows() * 4 < file.data.record_count;
}

// Writes the queries that read some of a table's files.
class ScanWriter {
 public:
  ScanWriter(Engine& engine, const Storage& storage, const lake::Table& table, bool located,
             const TableUse* use)
      : engine_(engine),
        storage_(storage),
        table_(table),
        fields_(table.metadata.schema().fields),
        located_(located),
        use_(use) {}

  std::string Write(std::span<const size_t> chosen) const {
    constexpr size_t kMostSparseScans = 64;
    std::vector<std::string> scans;
    FileList together;
    for (size_t index : chosen) {
      const lake::TableFile* file = &table_.files[index];
      if (std::optional<StoredNames> names = ImportedNames(file->data)) {
        scans.push_back(ByName(file, *names));
      } else if (IsSparse(*file) && scans.size() < kMostSparseScans) {
        scans.push_back(ById({file}));
      } else {
        together.push_back(file);
      }
    }
    // DuckDB plans with a file's statistics only if it reads that file alone, and by name.
    if (auto names = together.size() == 1 ? NamesIn(together[0]->data) : std::nullopt) {
      scans.push_back(ByName(together[0], *names));
    } else if (!together.empty()) {
      scans.push_back(ById(together));
    }
    if (!scans.empty()) return UnionAll(scans);
    return std::format("SELECT *{} FROM ({})",
                       located_ ? ", 0::BIGINT AS _tarn_file, 0::BIGINT AS _tarn_row" : "",
                       NoRowsQuery(fields_));
  }

 private:
  using FileList = std::vector<const lake::TableFile*>;

  bool IsNeeded(size_t column) const { return !use_ || use_->columns.contains(column); }

  // Returns nullopt unless the file is imported, and has no field ids.
  std::optional<StoredNames> ImportedNames(const iceberg::DataFile& file) const {
    if (!table_.metadata.properties.contains(iceberg::kNameMapping)) return std::nullopt;
    std::map<std::string, int> stored =
        ReadParquetColumns(storage_, file.file_path, file.file_size_in_bytes);
    if (std::ranges::any_of(std::views::values(stored), [](int id) { return id >= 0; }))
      return std::nullopt;
    return MappedNames(table_.metadata, stored);
  }

  std::optional<StoredNames> CurrentNames() const {
    std::map<std::string, int> ids;
    for (const Field& field : fields_) ids[field.name] = field.id;
    return DistinctNames(ids);
  }

  // Returns nullopt if the file must be read by field id.
  std::optional<StoredNames> NamesIn(const iceberg::DataFile& file) const {
    if (HasSteadyColumns(table_.metadata) && IsOwnFile(table_, file) &&
        HasAllColumns(file, fields_))
      return CurrentNames();
    // The fields of a struct have ids of their own.
    if (std::ranges::any_of(
            fields_, [](const Field& field) { return DuckDbType(field.type).contains("struct("); }))
      return std::nullopt;
    return DistinctNames(ReadParquetColumns(storage_, file.file_path, file.file_size_in_bytes));
  }

  std::string ByName(const lake::TableFile* file, const StoredNames& names) const {
    std::vector<std::string> values;
    for (const Field& field : fields_) {
      auto name = names.find(field.id);
      std::string value = name != names.end() ? "f." + QuoteIdentifier(name->second)
                                              : AbsentValue(table_.metadata, file->data, field);
      values.push_back(std::format("CAST({} AS {})", value, DuckDbType(field.type)));
    }
    return Select(values, {file}, "");
  }

  // Given a schema, DuckDB opens no file before it orders the joins.
  std::string ById(const FileList& files) const {
    // EXPLAIN shows the scan's names, so they are the table's unless one would clash.
    bool keeps_names = CurrentNames().has_value();
    std::vector<std::string> schema;
    std::vector<std::string> values;
    for (auto [index, field] : std::views::enumerate(fields_)) {
      // The schema may not be empty. Each of its entries takes DuckDB a while to bind.
      if (index > 0 && !IsNeeded(index)) {
        values.emplace_back();
        continue;
      }
      std::string name = keeps_names ? field.name : std::format("c{}", field.id);
      schema.push_back(std::format("{}: {{name: {}, type: {}, default_value: {}}}", field.id,
                                   QuoteLiteral(name), QuoteLiteral(DuckDbType(field.type)),
                                   DefaultLiteral(field)));
      std::string& value = values.emplace_back("f." + QuoteIdentifier(name));
      if (MustShield(table_.metadata, field, files))
        value = std::format("CASE WHEN {0} IS NULL THEN NULL ELSE {0} END", value);
    }
    int64_t rows = 0;
    for (const lake::TableFile* file : files) rows += file->data.record_count;
    return Select(
        values, files,
        std::format(", schema = MAP {{{}}}, explicit_cardinality = {}", Join(schema, ", "), rows));
  }

  // `values` has the stored value of each field. `options` are further ones for read_parquet.
  std::string Select(const std::vector<std::string>& values, const FileList& files,
                     const std::string& options) const {
    std::vector<std::string> items;
    std::string live_rows = LiveRowsClause(files);
    for (auto [index, field] : std::views::enumerate(fields_)) {
      if (!IsNeeded(index)) {
        items.push_back(
            std::format("NULL::{} AS {}", SqlType(field.type), QuoteIdentifier(field.name)));
        continue;
      }
      std::string value = AsSqlType(values[index], field.type);
      bool is_fallible = !use_ || use_->fallible_columns.contains(index) || value != values[index];
      // DuckDB pushes no condition through an expression that calls error().
      if (is_fallible && !live_rows.empty())
        value = std::format("CASE WHEN f.file_row_number >= 0 THEN {} ELSE error('') END", value);
      items.push_back(value + " AS " + QuoteIdentifier(field.name));
    }
    std::vector<std::string> paths;
    std::vector<std::string> indexes;
    // With NaNs, DuckDB must not trust the footers' bounds, which leave them out.
    bool nans = false;
    for (const lake::TableFile* file : files) {
      paths.push_back(PathLiteral(engine_.gateway().PathOf(storage_, file->data)));
      if (located_) indexes.push_back(std::to_string(file - table_.files.data()));
      nans |= MayHaveNan(file->data, fields_);
    }
    if (located_)
      items.push_back(
          std::format("([{}]::BIGINT[])[f.file_index::BIGINT + 1] AS _tarn_file, f.file_row_number "
                      "AS _tarn_row",
                      Join(indexes, ", ")));
    return std::format(
        "SELECT {} FROM read_parquet([{}], hive_partitioning = false, can_have_nan = {}{}) f{}",
        Join(items, ", "), Join(paths, ", "), nans, options, live_rows);
  }

  std::string LiveRowsClause(const FileList& files) const {
    std::vector<const RowSet*> deleted;
    for (const lake::TableFile* file : files) deleted.push_back(&file->deleted);
    if (std::ranges::all_of(deleted, &RowSet::isEmpty)) return "";
    std::string clause =
        std::format(" WHERE {}({}, f.file_index, f.file_row_number)", kRowMaskFunction,
                    engine_.AddRowMasks(EncodeRowMasks(deleted)));
    return files.size() == 1 && IsSparse(*files[0]) ? clause + " AND " + LiveSpanFilter(*files[0])
                                                    : clause;
  }

  Engine& engine_;
  const Storage& storage_;
  const lake::Table& table_;
  const std::vector<Field>& fields_;
  bool located_;
  const TableUse* use_;
};

// DuckDB matches the fields of a struct by name, which is right only if names and ids have always
// gone together.
class NestedNames {
 public:
  void Check(const Field& column, const Field& parent) {
    for (const Field& child : parent.type.children) {
      bool steady = name_of_.try_emplace(child.id, child.name).first->second == child.name &&
                    id_of_.try_emplace({parent.id, child.name}, child.id).first->second == child.id;
      if (!steady || !child.initial_default.is_null()) {
        throw Error(ErrorKind::kInvalidInput,
                    std::format("column {} has a nested field that was renamed, added again or "
                                "given a default, which is not supported",
                                column.name));
      }
      Check(column, child);
    }
  }

 private:
  std::map<int, std::string> name_of_;
  std::map<std::pair<int, std::string>, int> id_of_;
};

}  // namespace

std::string ScanQuery(Engine& engine, const Storage& storage, const lake::Table& table,
                      std::span<const size_t> chosen, bool located, const TableUse* use) {
  return ScanWriter(engine, storage, table, located, use).Write(chosen);
}

std::string ScanOfFiles(Engine& engine, const Storage& storage, const lake::Table& table,
                        std::vector<lake::TableFile> files, bool located) {
  lake::Table part{.entry = table.entry, .files = std::move(files)};
  iceberg::Definition(part.metadata) = iceberg::Definition(table.metadata);
  std::vector<size_t> chosen;
  for (size_t i = 0; i < part.files.size(); ++i) {
    if (part.files[i].remaining_rows() > 0) chosen.push_back(i);
  }
  return ScanQuery(engine, storage, part, chosen, located);
}

std::string LocatedRowsQuery(Engine& engine, const Storage& storage,
                             const iceberg::TableMetadata& table,
                             std::span<const iceberg::DataFile> files) {
  std::vector<lake::TableFile> whole;
  whole.reserve(files.size());
  for (const iceberg::DataFile& file : files) whole.push_back({.data = file});
  return ScanOfFiles(engine, storage, {.metadata = table}, std::move(whole), /*located=*/true);
}

bool StoreCurrentTypes(const lake::Table& table, std::span<const size_t> chosen) {
  auto agrees = [&](const Field& old) {
    const Field* field = table.metadata.schema().Find(old.id);
    return !field || field->type == old.type;
  };
  return HasAllSchemas(table.metadata) &&
         std::ranges::all_of(table.metadata.schemas,
                             [&](const iceberg::Schema& schema) {
                               return std::ranges::all_of(schema.fields, agrees);
                             }) &&
         std::ranges::all_of(chosen,
                             [&](size_t i) { return IsOwnFile(table, table.files[i].data); });
}

void RequireScannable(const iceberg::TableMetadata& table) {
  NestedNames names;
  for (const iceberg::Schema& schema : table.schemas) {
    for (const Field& column : schema.fields) {
      if (table.schema().Find(column.id)) names.Check(column, column);
    }
  }
}

}  // namespace tarn::sql
