#include "sql/settings.h"

#include <algorithm>
#include <format>

#include "core/json_members.h"
#include "core/quantity.h"
#include "core/text.h"
#include "sql/engine/sql_error.h"
#include "sql/engine/version/query_faults.h"

namespace tarn::sql {
namespace {

// Settings that cannot change. SET accepts only the listed spellings of their current value.
const std::map<std::string, std::set<std::string>>& Fixed() {
  static const std::map<std::string, std::set<std::string>> kFixed = {
      {"DateStyle", {"iso", "iso, mdy", "iso,mdy", "iso, ymd", "iso, dmy"}},
      {"IntervalStyle", {"postgres"}},
      {"bytea_output", {"hex"}},
      {"client_encoding", {"utf8", "utf-8", "unicode", "sql_ascii"}},
      {"integer_datetimes", {}},
      {"is_superuser", {}},
      {"max_identifier_length", {}},
      {"max_index_keys", {}},
      {"server_encoding", {}},
      {"server_version", {}},
      {"server_version_num", {}},
      {"session_authorization", {}},
      {"standard_conforming_strings", {"on", "true"}}};
  return kFixed;
}

bool IsDuckDbs(const std::string& name) {
  return name == "TimeZone" || name == "default_order" || name == "default_null_order" ||
         name == "integer_division" || name == "preserve_insertion_order";
}

Duration ParseTimeout(const std::string& text) {
  Units units = TimeUnitsInMillis();
  units["min"] = units["m"];
  std::optional<int64_t> millis = ParseQuantity(text, units);
  if (!millis) millis = ParseQuantity(text + "ms", units);
  Demand(millis.has_value(), "statement_timeout is a time like 500ms, 30s or 5min");
  return Duration(*millis);
}

// As PostgreSQL shows it: in the largest unit that gives a whole number.
std::string FormatTimeout(Duration timeout) {
  Units units = TimeUnitsInMillis();
  for (std::string unit : {"d", "h", "m", "s"}) {
    if (timeout.count() % units[unit] == 0)
      return std::format("{}{}", timeout.count() / units[unit], unit == "m" ? "min" : unit);
  }
  return std::format("{}ms", timeout.count());
}

void SearchIn(const std::vector<std::string>& schemas, Engine& engine, CatalogMirror& mirror) {
  std::vector<std::string> names;
  names.reserve(schemas.size());
  for (const std::string& schema : schemas) names.push_back(mirror.EnsureSchema(engine, schema));
  engine.Run("SET search_path = " + QuoteLiteral(names.empty() ? "lake.main" : Join(names, ",")));
}

}  // namespace

Settings::Settings(const Limits& limits, const Client& client)
    : limits_(limits),
      defaults_({{"DateStyle", "ISO, MDY"},
                 {"IntervalStyle", "postgres"},
                 {"TimeZone", "UTC"},
                 {"application_name", ""},
                 {"bytea_output", "hex"},
                 {"client_encoding", "UTF8"},
                 {"client_min_messages", "notice"},
                 {"default_null_order", "nulls_last"},
                 {"default_order", "asc"},
                 {"extra_float_digits", "1"},
                 {"integer_datetimes", "on"},
                 {"integer_division", "false"},
                 {"is_superuser", "off"},
                 {"max_identifier_length", "255"},
                 {"max_index_keys", "32"},
                 {"preserve_insertion_order", "true"},
                 {"search_path", "main"},
                 {"server_encoding", "UTF8"},
                 {"server_version", "14.0"},
                 {"server_version_num", "140000"},
                 {"session_authorization", client.principal.id},
                 {"standard_conforming_strings", "on"},
                 {"statement_timeout", "0"}}),
      values_(defaults_) {}

void Settings::Apply(const Set& set, Planner& planner, CatalogMirror& mirror) {
  Engine& engine = planner.engine();
  if (set.variable) {
    std::string name = QuoteIdentifier(set.name);
    std::string planned = set.values.empty() ? "" : planner.Plan("SELECT " + set.values[0]);
    state::Origins origins = planner.Origins();
    engine.Run(planned.empty() ? "RESET VARIABLE " + name
                               : std::format("SET VARIABLE {} = ({})", name, planned));
    if (VariableOrigins* variables = planner.scope().variables)
      (*variables)[AsciiLower(set.name)] = std::move(origins);
    return;
  }
  if (set.name.empty()) {
    for (const auto& [name, value] : defaults_) {
      if (values_[name] != value) Apply({.name = name}, planner, mirror);
    }
    return;
  }
  std::string name = AsciiLower(set.name);
  std::string value = Join(set.values, ", ");
  if (name == "schema" || name == "search_path") return SetSearchPath(set, planner, mirror);
  if (!planner.sandboxed() && (name == "memory_limit" || name == "threads")) {
    auto limit = set.values.empty() ? std::nullopt : std::optional(value);
    engine.SetLimit(name, limit);
    own_limits_[name] = limit;
    return;
  }
  auto known =
      std::ranges::find(defaults_, name, [](const auto& item) { return AsciiLower(item.first); });
  if (known == defaults_.end())
    throw Refused(set.name + " is not a setting that can be changed here");
  name = known->first;
  if (Fixed().contains(name)) {
    if (set.values.empty() || Fixed().at(name).contains(AsciiLower(value))) return;
    throw Unsupported(std::format("a {} other than {}", name, known->second));
  }
  if (set.values.empty()) value = known->second;
  if (name == "statement_timeout") timeout_ = ParseTimeout(value);
  if (name == "TimeZone") RequireSoundTimeZone(value);
  if (IsDuckDbs(name)) engine.Run(std::format("SET {} = {}", name, QuoteLiteral(value)));
  values_[name] = value;
}

void Settings::RestoreLimits(Engine& engine) const {
  for (const auto& [name, value] : own_limits_) engine.SetLimit(name, value);
}

void Settings::Restore(Engine& engine, CatalogMirror& mirror) const {
  RestoreLimits(engine);
  for (const auto& [name, value] : values_) {
    if (IsDuckDbs(name) && value != defaults_.at(name))
      engine.Run(std::format("SET {} = {}", name, QuoteLiteral(value)));
  }
  if (!present_schemas_.empty()) SearchIn(present_schemas_, engine, mirror);
}

Settings::Timeout Settings::timeout() const {
  Duration longest = LimitsInForce(limits_).timeout;
  if (longest.count() > 0 && (timeout_.count() == 0 || longest < timeout_))
    return {longest, "sql.timeout"};
  return {timeout_, "statement_timeout"};
}

std::optional<std::string> Settings::Show(const std::string& name) const {
  auto setting = Find(name);
  if (!setting) return std::nullopt;
  return std::format("SELECT {} AS {}", QuoteLiteral(setting->second),
                     QuoteIdentifier(setting->first));
}

std::string Settings::Substitute(const std::string& query) const {
  std::vector<Token> tokens = Tokenize(query);
  std::vector<Edit> edits;
  for (size_t at = 0; at < tokens.size(); ++at) {
    TokenStream call{std::span<const Token>(tokens).subspan(at)};
    call.Take("pg_catalog .");
    if (!call.Take("current_setting (") || call.Peek().kind != Token::Kind::kString ||
        !call.Peek(1).Is(")"))
      continue;
    if (auto setting = Find(call.Peek().Value()))
      edits.push_back(
          {Between(tokens[at], call.Peek(1)), std::format("({})", QuoteLiteral(setting->second))});
  }
  return ApplyEdits(query, std::move(edits));
}

std::optional<std::pair<std::string, std::string>> Settings::Find(const std::string& name) const {
  std::string wanted = AsciiLower(name);
  if (wanted == "time zone") wanted = "timezone";
  if (wanted == "transaction isolation level" || wanted == "transaction_isolation")
    return std::pair("transaction_isolation", repeatable ? "repeatable read" : "read committed");
  if (wanted == "transaction_read_only") return std::pair(wanted, read_only ? "on" : "off");
  if (wanted == "statement_timeout") {
    if (Duration length = timeout().length; length != timeout_)
      return std::pair(wanted, FormatTimeout(length));
  }
  for (const auto& setting : values_) {
    if (AsciiLower(setting.first) == wanted) return setting;
  }
  return std::nullopt;
}

void Settings::SetSearchPath(const Set& set, Planner& planner, CatalogMirror& mirror) {
  bool must_exist = AsciiLower(set.name) == "schema";
  std::vector<std::string> path;
  for (const std::string& value : set.values) {
    for (const std::string& item : must_exist ? std::vector{value} : Split(value, ',')) {
      std::string schema(Trim(item));
      if (schema.starts_with("lake.")) schema.erase(0, schema.find('.') + 1);
      if (schema.size() > 1 && schema.starts_with('"') && schema.ends_with('"'))
        schema = Token{.kind = Token::Kind::kQuotedName, .text = schema}.Value();
      if (!schema.empty()) path.push_back(schema);
    }
  }
  Transaction& transaction = planner.transaction();
  std::vector<std::string> present;
  for (const std::string& schema : path) {
    if (must_exist) transaction.RequireReach(schema);
    std::optional<std::string> found =
        transaction.Reaches(schema) ? transaction.FindNamespace(schema) : std::nullopt;
    if (must_exist && !found) throw Missing("schema", schema);
    if (found) present.push_back(*found);
  }
  SearchIn(present, planner.engine(), mirror);
  present_schemas_ = std::move(present);
  values_["search_path"] = path.empty() ? "main" : Join(path, ", ");
  search_path_ = std::move(path);
  search_path_.emplace_back("main");
}

}  // namespace tarn::sql
