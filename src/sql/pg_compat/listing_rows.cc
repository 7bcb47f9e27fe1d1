#include "sql/pg_compat/listing_rows.h"

#include <algorithm>
#include <format>
#include <numeric>
#include <unordered_set>

#include "core/text.h"
#include "state/locks/locks.h"

namespace tarn::sql {
namespace {

constexpr int64_t kFirstLakeOid = int64_t{1} << 28;
constexpr int kOidHashBits = 30;

// Builds the rows of one temporary table, a cell at a time, and appends them in batches.
class ListingWriter {
 public:
  using Fields = std::initializer_list<std::pair<const char*, TypePtr>>;

  ListingWriter(Engine& engine, const std::string& name, Fields fields)
      : engine_(engine), table_("temp.main." + name) {
    static const std::map<arrow::Type::type, const char*> kTypes = {
        {arrow::Type::BOOL, "BOOLEAN"},
        {arrow::Type::INT32, "INTEGER"},
        {arrow::Type::INT64, "BIGINT"},
        {arrow::Type::STRING, "VARCHAR"}};
    std::vector<std::string> columns;
    arrow::FieldVector schema;
    for (const auto& [column, type] : fields) {
      columns.push_back(std::format("{} {}", column, kTypes.at(type->id())));
      schema.push_back(arrow::field(column, type));
    }
    engine.Run(std::format("CREATE OR REPLACE TEMP TABLE {} ({})", name, Join(columns, ", ")));
    builder_ = Unwrap(
        arrow::RecordBatchBuilder::Make(arrow::schema(schema), arrow::default_memory_pool()));
  }

  // Takes a value for each field. Empty text is NULL.
  template <typename... Cells>
  void AddRow(const Cells&... cells) {
    int index = 0;
    (AddCell(*builder_->GetField(index++), cells), ...);
    if (++rows_ == kBatchRows) Flush();
  }

  void Flush() {
    if (std::exchange(rows_, 0) > 0) engine_.Append(table_, Unwrap(builder_->Flush()));
  }

 private:
  static constexpr int kBatchRows = 1 << 17;

  template <typename Cell>
  static void AddCell(arrow::ArrayBuilder& column, const Cell& cell) {
    using Builder = arrow::CTypeTraits<Cell>::BuilderType;
    if constexpr (std::is_same_v<Cell, std::string>) {
      if (cell.empty()) return Check(column.AppendNull());
    }
    Check(static_cast<Builder&>(column).Append(cell));
  }
  template <typename Cell>
  static void AddCell(arrow::ArrayBuilder& column, const std::optional<Cell>& cell) {
    cell ? AddCell(column, *cell) : Check(column.AppendNull());
  }

  Engine& engine_;
  std::string table_;
  std::unique_ptr<arrow::RecordBatchBuilder> builder_;
  int rows_ = 0;
};

using KeywordSet = std::unordered_set<std::string>;

const KeywordSet& DuckDbKeywords(Engine& engine) {
  static const KeywordSet kKeywords = [&] {
    KeywordSet keywords;
    for (auto& row : engine.Rows("SELECT keyword_name FROM duckdb_keywords()"))
      keywords.insert(std::move(row[0]));
    return keywords;
  }();
  return kKeywords;
}

std::string QuotedIfNeeded(const std::string& name, const KeywordSet& keywords) {
  std::string lower = AsciiLower(name);
  bool is_plain = !name.empty() && !IsDigit(name[0]) && std::ranges::all_of(lower, [](char c) {
    return (c >= 'a' && c <= 'z') || c == '_' || IsDigit(c);
  });
  return is_plain && !keywords.contains(lower) ? name : QuoteIdentifier(name);
}

// The CREATE statement, as DuckDB writes it.
std::string CreateStatementOf(const ListedRelation& relation, const KeywordSet& keywords) {
  if (!relation.shape->statement.empty()) return relation.shape->statement;
  std::string name = QuotedIfNeeded(relation.name, keywords);
  if (relation.schema.name != "main")
    name = QuotedIfNeeded(relation.schema.name, keywords) + "." + name;
  if (relation.is_view)
    return std::format("CREATE VIEW {} AS {};", name, relation.shape->no_rows_query);
  std::string text = std::format("CREATE TABLE {}(", name);
  for (const ShapeColumn& column : relation.shape->columns) {
    if (&column != relation.shape->columns.data()) text += ", ";
    text.append(QuotedIfNeeded(column.name, keywords)).append(" ").append(column.type->data_type);
    if (const auto& given = column.type->column_default)
      text += std::format(" DEFAULT({})", *given);
    if (column.required) text += " NOT NULL";
  }
  return text + ");";
}

}  // namespace

bool ListedRelation::HasIdentityOf(const ListedRelation& other) const {
  return oid == other.oid && name == other.name && schema == other.schema &&
         is_view == other.is_view;
}

bool ListedRelation::operator==(const ListedRelation& other) const {
  return HasIdentityOf(other) && SameShape(shape, other.shape);
}

std::vector<int64_t> OidsOf(std::span<const std::string> keys) {
  std::vector<int64_t> oids;
  oids.reserve(keys.size());
  for (const std::string& key : keys)
    oids.push_back(kFirstLakeOid + state::HashBits(key, kOidHashBits));
  std::vector<size_t> order(keys.size());
  std::iota(order.begin(), order.end(), 0);  // NOLINT(modernize-use-ranges)
  std::ranges::sort(order, {}, [&](size_t i) { return std::tie(oids[i], keys[i]); });
  for (size_t i = 1; i < order.size(); ++i)
    oids[order[i]] = std::max(oids[order[i]], oids[order[i - 1]] + 1);
  return oids;
}

void ReplaceSchemaRows(Engine& engine, std::span<const ListedSchema> schemas) {
  ListingWriter rows(engine, "_tarn_schemas",
                     {{"schema_name", arrow::utf8()}, {"oid", arrow::int64()}});
  for (const ListedSchema& schema : schemas) rows.AddRow(schema.name, schema.oid);
  rows.Flush();
}

void ReplaceRelationRows(Engine& engine, std::span<const ListedRelation> relations, Detail detail) {
  const KeywordSet* keywords = detail == Detail::kDefinitions ? &DuckDbKeywords(engine) : nullptr;
  ListingWriter rows(engine, "_tarn_relations",
                     {{"schema_name", arrow::utf8()},
                      {"schema_oid", arrow::int64()},
                      {"name", arrow::utf8()},
                      {"oid", arrow::int64()},
                      {"is_view", arrow::boolean()},
                      {"comment", arrow::utf8()},
                      {"column_count", arrow::int64()},
                      {"sql", arrow::utf8()}});
  for (const ListedRelation& relation : relations) {
    const ShapePtr& shape = relation.shape;
    rows.AddRow(relation.schema.name, relation.schema.oid, relation.name, relation.oid,
                relation.is_view, shape ? shape->comment : "",
                int64_t{shape ? std::ssize(shape->columns) : 0},
                shape && keywords ? CreateStatementOf(relation, *keywords) : "");
  }
  rows.Flush();
}

void ReplaceColumnRows(Engine& engine, std::span<const ListedRelation> relations) {
  ListingWriter rows(engine, "_tarn_columns",
                     {{"schema_name", arrow::utf8()},
                      {"schema_oid", arrow::int64()},
                      {"table_name", arrow::utf8()},
                      {"table_oid", arrow::int64()},
                      {"column_name", arrow::utf8()},
                      {"column_index", arrow::int32()},
                      {"comment", arrow::utf8()},
                      {"column_default", arrow::utf8()},
                      {"is_nullable", arrow::boolean()},
                      {"data_type", arrow::utf8()},
                      {"data_type_id", arrow::int64()},
                      {"numeric_precision", arrow::int32()},
                      {"numeric_precision_radix", arrow::int32()},
                      {"numeric_scale", arrow::int32()}});
  for (const ListedRelation& relation : relations) {
    if (!relation.shape) continue;
    for (int32_t index = 0; const ShapeColumn& column : relation.shape->columns) {
      const ListedType& type = *column.type;
      rows.AddRow(relation.schema.name, relation.schema.oid, relation.name, relation.oid,
                  column.name, ++index, column.comment, type.column_default, !column.required,
                  type.data_type, type.data_type_id, type.numeric_precision,
                  type.numeric_precision_radix, type.numeric_scale);
    }
  }
  rows.Flush();
}

std::map<std::string, std::string> ListingMacros(const std::string& database_oid,
                                                 bool with_own_columns) {
  std::string database =
      std::format("'lake' AS database_name, {}::BIGINT AS database_oid", database_oid);
  constexpr std::string_view kNoTags = "MAP {}::MAP(VARCHAR, VARCHAR) AS tags";
  std::map<std::string, std::string> macros;
  // Adds DuckDB's own rows for its other databases. `name` is the column with a table's name.
  auto define = [&](const std::string& function, const std::string& lake_rows,
                    std::string_view name, bool with_own_rows = true) {
    std::string& macro = macros[function] = std::format("{}() AS TABLE {}", function, lake_rows);
    if (!with_own_rows) return;
    macro += std::format(
        " UNION ALL FROM system.main.{}() WHERE database_name <> 'lake' AND NOT starts_with({}, "
        "'_tarn_')",
        function, name);
  };
  define("duckdb_schemas",
         std::format(R"(
    SELECT oid, {}, schema_name, NULL::VARCHAR AS comment, {}, schema_name = 'main' AS internal,
      NULL::VARCHAR AS sql
    FROM temp.main._tarn_schemas)",
                     database, kNoTags),
         "schema_name");
  define("duckdb_tables",
         std::format(R"(
    SELECT {}, schema_name, schema_oid, name AS table_name, oid AS table_oid, comment, {},
      false AS internal, false AS temporary, false AS has_primary_key, 0::BIGINT AS estimated_size,
      column_count, 0::BIGINT AS index_count, 0::BIGINT AS check_constraint_count, sql
    FROM temp.main._tarn_relations WHERE NOT is_view)",
                     database, kNoTags),
         "table_name");
  define("duckdb_views",
         std::format(R"(
    SELECT {}, schema_name, schema_oid, name AS view_name, oid AS view_oid, comment, {},
      false AS internal, false AS temporary, column_count, sql, true AS is_bound
    FROM temp.main._tarn_relations WHERE is_view)",
                     database, kNoTags),
         "view_name");
  define("duckdb_columns",
         std::format(R"(
    SELECT {}, schema_name, schema_oid, table_name, table_oid, column_name, column_index, comment,
      false AS internal, column_default, is_nullable, data_type, data_type_id,
      NULL::INTEGER AS character_maximum_length, numeric_precision, numeric_precision_radix,
      numeric_scale
    FROM temp.main._tarn_columns)",
                     database),
         "table_name", with_own_columns);
  define("duckdb_constraints",
         std::format(R"(
    (SELECT {}, schema_name, schema_oid, table_name, table_oid,
      row_number() OVER (ORDER BY position ASC) - 1 AS constraint_index,
      'NOT NULL' AS constraint_type, 'NOT NULL' AS constraint_text, NULL::VARCHAR AS expression,
      [column_index::BIGINT - 1] AS constraint_column_indexes,
      [column_name] AS constraint_column_names,
      table_name || '_' || lower(column_name) || '_not_null' AS constraint_name,
      NULL::VARCHAR AS referenced_table, []::VARCHAR[] AS referenced_column_names
    FROM (SELECT *, rowid AS position FROM temp.main._tarn_columns WHERE NOT is_nullable)))",
                     database),
         "table_name");
  return macros;
}

}  // namespace tarn::sql
