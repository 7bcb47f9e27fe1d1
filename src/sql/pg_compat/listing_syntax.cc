#include "sql/pg_compat/listing_syntax.h"

#include <algorithm>
#include <format>
#include <set>

#include "core/text.h"

namespace tarn::sql {
namespace {

// DuckDB's own query has list(... ORDER BY ...), which sorts each table's columns separately.
constexpr const char* kShowAllTables = R"(
  SELECT database_name AS "database", schema_name AS "schema", table_name AS "name",
    list_select(column_names, places) AS column_names,
    list_select(column_types, places) AS column_types, database_name = 'temp' AS "temporary"
  FROM (
    SELECT database_name, schema_name, table_name, list(column_name) AS column_names,
      list(data_type) AS column_types, list_grade_up(list(column_index), 'ASC') AS places
    FROM system.main.duckdb_columns GROUP BY ALL)
  ORDER BY 1, 2, 3 )";

std::optional<Edit> AdjustListingCall(const Json& node, std::string_view query,
                                      std::span<const Token> tokens) {
  const Json& call = node.at("function");
  std::string name = CalledTableFunction(node);
  bool has_alias = !node.at("alias").get<std::string>().empty();
  if (!HasListingMacro(name) || (has_alias && call.value("schema", "").empty()))
    return std::nullopt;
  size_t offset = std::min(call.at("query_location").get<size_t>(), query.size());
  auto first = std::ranges::lower_bound(tokens, query.data() + offset, {},
                                        [](const Token& token) { return token.text.data(); });
  TokenStream stream({first, tokens.end()});
  stream.QualifiedName();
  if (!stream.Take("( )")) return std::nullopt;  // DuckDB refuses arguments.
  const char* numbering = stream.Take("with ordinality") ? " WITH ORDINALITY" : "";
  const Token& last = tokens[tokens.size() - stream.tokens().size() - 1];
  return Edit{Between(*first, last),
              std::format("{}(){} {} ", name, numbering, has_alias ? "" : "AS " + name)};
}

}  // namespace

void VisitSyntax(const Json& node,
                 const std::function<void(const Json&, const std::string&)>& visit) {
  if (!node.is_structured()) return;
  if (auto type = node.find("type"); type != node.end() && type->is_string())
    visit(node, type->get_ref<const std::string&>());
  for (const Json& child : node) VisitSyntax(child, visit);
}

std::string CalledTableFunction(const Json& node) {
  return AsciiLower(node.at("function").value("function_name", ""));
}

bool HasListingMacro(const std::string& function) {
  static const std::set<std::string> kNames = {"duckdb_columns", "duckdb_constraints",
                                               "duckdb_schemas", "duckdb_tables", "duckdb_views"};
  return kNames.contains(function);
}

std::optional<std::string> AdjustListings(const std::string& query, const Json& tree,
                                          const References& references) {
  if (!references.shows_catalog &&
      std::ranges::none_of(references.table_functions, HasListingMacro))
    return std::nullopt;
  std::vector<Token> tokens = Tokenize(query);
  std::vector<Edit> edits;
  VisitSyntax(tree, [&](const Json& node, const std::string& type) {
    if (type != "TABLE_FUNCTION") return;
    if (auto edit = AdjustListingCall(node, query, tokens)) edits.push_back(std::move(*edit));
  });
  for (size_t at = 0; at < tokens.size(); ++at) {
    if (TokenStream(std::span(tokens).subspan(at)).At("show all tables"))
      edits.push_back({Between(tokens[at], tokens[at + 2]), kShowAllTables});
  }
  return edits.empty() ? std::nullopt : std::optional(ApplyEdits(query, std::move(edits)));
}

}  // namespace tarn::sql
