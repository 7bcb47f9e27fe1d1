#include "sql/engine/version/sound_sql.h"

#include <algorithm>
#include <format>
#include <set>

#include "core/text.h"
#include "sql/engine/engine.h"
#include "sql/engine/sql_error.h"
#include "sql/parser/tokens.h"

namespace tarn::sql {
namespace {

// The index of the parenthesis that closes the one at `open`, or else the number of tokens.
size_t ClosingParenthesis(const std::vector<Token>& tokens, size_t open) {
  int depth = 0;
  for (size_t at = open; at < tokens.size(); ++at) {
    if (tokens[at].Is("(")) ++depth;
    if (tokens[at].Is(")") && --depth == 0) return at;
  }
  return tokens.size();
}

bool IsWordAt(const std::vector<Token>& tokens, size_t at, std::string_view word) {
  return at < tokens.size() && tokens[at].Is(word);
}

Edit After(const Token& token, const std::string& added) {
  return {token.text, std::string(token.text) + added};
}

bool NamesColumn(const Json& node) {
  // DuckDB parses these as columns.
  static const std::set<std::string> kClocks = {"current_date", "current_time", "current_timestamp",
                                                "localtime", "localtimestamp"};
  if (!node.is_structured()) return false;
  if (auto names = node.find("column_names"); names != node.end())
    return names->size() != 1 || !kClocks.contains(AsciiLower(names->front().get<std::string>()));
  return std::any_of(node.begin(), node.end(), NamesColumn);
}

bool IsLateralSeries(const Json& table) {
  if (!table.contains("function") || table.value("type", Json()) != "TABLE_FUNCTION") return false;
  std::string name = AsciiLower(table["function"].value("function_name", ""));
  if (name != "range" && name != "generate_series") return false;
  const Json& arguments = table["function"].at("children");
  if (arguments.size() != 3 || !NamesColumn(arguments)) return false;
  const Json& step = arguments[2];
  return step.at("class") != "CONSTANT" || step.at("value").at("type").at("id") == "VARCHAR";
}

void UnnestSeries(const Json& table, const std::string& query, const std::vector<Token>& tokens,
                  std::vector<Edit>& edits) {
  std::string name = AsciiLower(table["function"].value("function_name", ""));
  size_t offset = std::min(table.at("query_location").get<size_t>(), query.size());
  size_t first = std::ranges::lower_bound(tokens, query.data() + offset, {},
                                          [](const Token& token) { return token.text.data(); }) -
                 tokens.begin();
  if (IsWordAt(tokens, first, "lateral")) ++first;
  size_t close = ClosingParenthesis(tokens, first);
  size_t last = IsWordAt(tokens, close + 2, "ordinality") ? close + 2 : close;
  std::string alias = table.at("alias");
  bool needs_column = !alias.empty() && table.at("column_name_alias").empty();
  if (needs_column) last += IsWordAt(tokens, last + 1, "as") ? 2 : 1;
  if (last >= tokens.size() || (needs_column && tokens[last].Value() != alias))
    throw Unsupported("this way to write " + name);
  // The table and its column keep the names that they had.
  std::string names = alias.empty()  ? std::format(" AS {0}({0})", QuoteIdentifier(name))
                      : needs_column ? std::format("({})", QuoteIdentifier(name))
                                     : "";
  edits.push_back({tokens[first].text, "unnest(" + std::string(tokens[first].text)});
  edits.push_back(After(tokens[close], last == close ? ")" + names : ")"));
  if (last != close) edits.push_back(After(tokens[last], names));
}

void FindLateralSeries(const Json& node, std::vector<const Json*>& found) {
  if (!node.is_structured()) return;
  if (IsLateralSeries(node)) found.push_back(&node);
  for (const Json& child : node) FindLateralSeries(child, found);
}

}  // namespace

std::string WithSoundTry(const std::string& sql) {
  // DESCRIBE computes nothing, and names a column after its text.
  if (sql.starts_with("DESCRIBE (") || !AsciiLower(sql).contains("try")) return sql;
  std::vector<Token> tokens = Tokenize(sql);
  std::vector<Edit> edits;
  for (size_t at = 1; at + 1 < tokens.size(); ++at) {
    if (!tokens[at].Is("try") || !tokens[at + 1].Is("(")) continue;
    size_t close = ClosingParenthesis(tokens, at + 1);
    // A table, an alias or a CTE may have this name too, with a list of columns.
    bool is_name =
        tokens[at - 1].Is("as") || tokens[at - 1].Is(".") ||
        (IsWordAt(tokens, close + 1, "as") &&
         (IsWordAt(tokens, close + 2, "(") ||
          (IsWordAt(tokens, close + 2, "materialized") && IsWordAt(tokens, close + 3, "("))));
    if (is_name || close == tokens.size()) continue;
    edits.push_back({tokens[at].text, "list_transform([0], lambda _tarn_unused: try"});
    edits.push_back(After(tokens[close], ")[1]"));
  }
  return ApplyEdits(sql, std::move(edits));
}

std::string WithNamesKept(Engine& engine, const std::string& query) {
  if (WithSoundTry(query) == query) return query;
  std::vector<std::string> names;
  for (const Column& column : engine.Describe(query)) names.push_back(QuoteIdentifier(column.name));
  return std::format("FROM ({}\n) AS named({})", query, Join(names, ", "));
}

std::optional<std::string> WithSoundSeries(const std::string& query, const Json& tree) {
  std::vector<const Json*> tables;
  FindLateralSeries(tree, tables);
  if (tables.empty()) return std::nullopt;
  std::vector<Token> tokens = Tokenize(query);
  std::vector<Edit> edits;
  for (const Json* table : tables) UnnestSeries(*table, query, tokens, edits);
  return ApplyEdits(query, std::move(edits));
}

}  // namespace tarn::sql
