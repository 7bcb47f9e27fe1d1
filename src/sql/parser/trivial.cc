#include "sql/parser/trivial.h"

#include <algorithm>
#include <array>

#include "sql/parser/tokens.h"

namespace tarn::sql {
namespace {

constexpr size_t kLongestTrivialQuery = 1000;
constexpr auto kTrivialFunctions = std::to_array<std::string_view>(
    {"current_database", "current_schema", "current_setting", "now", "version"});

bool SelectsConstants(const std::string& text) {
  if (text.size() > kLongestTrivialQuery) return false;
  std::vector<Token> tokens = Tokenize(text);
  if (tokens.empty() || !tokens[0].Is("select")) return false;
  for (size_t at = 1; at < tokens.size(); ++at) {
    if (tokens[at].Is("from") || tokens[at].Is("table")) return false;
    auto is_called = [&](std::string_view name) { return tokens[at - 1].Is(name); };
    if (tokens[at].Is("(") && std::ranges::none_of(kTrivialFunctions, is_called)) return false;
  }
  return true;
}

}  // namespace

bool IsTrivial(const Statement& statement) {
  if (const auto* set = std::get_if<Set>(&statement)) return !set->variable;
  if (const auto* query = std::get_if<Query>(&statement))
    return !query->shown.empty() || SelectsConstants(query->text);
  return std::holds_alternative<Control>(statement);
}

}  // namespace tarn::sql
