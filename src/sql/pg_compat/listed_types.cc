#include "sql/pg_compat/listed_types.h"

#include <format>

#include "core/text.h"
#include "sql/parser/tokens.h"
#include "sql/pg_compat/bounded_cache.h"

namespace tarn::sql {
namespace {

constexpr size_t kListedTypesBytes = 8 << 20;

std::optional<int32_t> NumberIfAny(const std::string& text) {
  return text.empty() ? std::nullopt : std::optional(std::stoi(text));
}

// Makes a table with a column for each declaration. Returns false if DuckDB refuses one.
bool TryToDeclare(Engine& engine, std::span<const std::string> declarations) try {
  std::vector<std::string> columns;
  columns.reserve(declarations.size());
  for (const std::string& declaration : declarations)
    columns.push_back(std::format("c{} {}", columns.size(), declaration));
  engine.Run(std::format("CREATE OR REPLACE TEMP TABLE _tarn_types ({})", Join(columns, ", ")));
  return true;
} catch (const Error& error) {
  if (error.retryable()) throw;
  return false;
}

void AskForTypes(Engine& engine, std::span<const std::string> declarations,
                 std::map<std::string, ListedTypePtr>& types) {
  if (!TryToDeclare(engine, declarations)) {
    if (declarations.size() == 1) return;
    AskForTypes(engine, declarations.first(declarations.size() / 2), types);
    AskForTypes(engine, declarations.subspan(declarations.size() / 2), types);
    return;
  }
  std::vector<DuckDbColumn> columns =
      ReadDuckDbColumns(engine, "database_name = 'temp' AND table_name = '_tarn_types'");
  engine.Run("DROP TABLE temp.main._tarn_types");
  Invariant(columns.size() == declarations.size(), "each declaration makes one column");
  for (auto [declaration, column] : std::views::zip(declarations, columns)) {
    column.type.declaration = declaration;
    types[declaration] = std::make_shared<ListedType>(std::move(column.type));
  }
}

}  // namespace

std::string DeclarationOf(const std::string& type, const std::string& default_value) {
  std::vector<Token> tokens = Tokenize(default_value);
  int depth = 0;
  for (const Token& token : tokens) {
    if (token.Is("(")) ++depth;
    if (token.Is(")")) --depth;
    if (depth < 0 || token.Is(";") || token.kind == Token::Kind::kUnclosed) return type;
  }
  if (tokens.empty() || depth > 0) return type;
  return std::format("{} DEFAULT ({})", type, Between(tokens.front(), tokens.back()));
}

std::map<std::string, ListedTypePtr> ListedTypesOf(Engine& engine,
                                                   const std::set<std::string>& declarations) {
  static BoundedCache<ListedType> cache(kListedTypesBytes);
  std::map<std::string, ListedTypePtr> types;
  std::vector<std::string> unknown;
  for (const std::string& declaration : declarations) {
    if (ListedTypePtr known = cache.Find(declaration)) {
      types[declaration] = std::move(known);
    } else {
      unknown.push_back(declaration);
    }
  }
  if (!unknown.empty()) AskForTypes(engine, unknown, types);
  for (const std::string& declaration : unknown) {
    if (auto found = types.find(declaration); found != types.end())
      cache.Put(declaration, found->second, sizeof(ListedType) + (2 * declaration.size()));
  }
  return types;
}

std::vector<DuckDbColumn> ReadDuckDbColumns(Engine& engine, const std::string& condition) {
  std::vector<DuckDbColumn> columns;
  for (const std::vector<std::string>& row : engine.Rows(std::format(
           "SELECT schema_name, table_name, column_name, data_type, data_type_id, column_default, "
           "numeric_precision, numeric_precision_radix, numeric_scale FROM "
           "system.main.duckdb_columns() WHERE {} ORDER BY column_index ASC",
           condition))) {
    columns.push_back(
        {.schema = row[0],
         .table = row[1],
         .name = row[2],
         .type = {.data_type = row[3],
                  .data_type_id = std::stoll(row[4]),
                  .column_default = row[5].empty() ? std::nullopt : std::optional(row[5]),
                  .numeric_precision = NumberIfAny(row[6]),
                  .numeric_precision_radix = NumberIfAny(row[7]),
                  .numeric_scale = NumberIfAny(row[8])}});
  }
  return columns;
}

}  // namespace tarn::sql
