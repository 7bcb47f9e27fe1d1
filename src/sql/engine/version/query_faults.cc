#include "sql/engine/version/query_faults.h"

#include <algorithm>
#include <functional>

#include "core/text.h"
#include "sql/engine/engine.h"
#include "sql/engine/sql_error.h"

namespace tarn::sql {
namespace {

// Always off. It ignores a ROWS frame in a window that has no ORDER BY, and computes the window's
// input twice even if that is random.
constexpr const char* kFaultyForFrames = "window_self_join";

// Always off. For ORDER BY with LIMIT or OFFSET on a temporary table, it skips row groups that are
// needed: after a DELETE, below DISTINCT, or if there is no LIMIT. It never applies to Parquet.
constexpr const char* kFaultyForOffsets = "row_group_pruner";

// Always off. It renumbers a query's aggregates, but not their uses above a shared subplan.
constexpr const char* kFaultyAboveSharedPlans = "common_aggregate";

// It takes an ASOF LEFT JOIN for empty if its right side is.
constexpr const char* kFaultyForAsOfJoins = "empty_result_pullup";

// It copies a random grouping key into the filter, which then draws another value.
constexpr const char* kFaultyForRandomGroups = "filter_pushdown";

// It takes the month or the hour of an infinite date, which is NULL, for a number. It also answers
// min and max of text with the first eight bytes of a Parquet file's bounds.
constexpr const char* kFaultyForBounds = "statistics_propagation";

// It can crash if a sort key is a struct.
constexpr const char* kFaultyForNestedKeys = "top_n";

bool AnyNode(const Json& tree, const std::function<bool(const Json&)>& matches) {
  if (!tree.is_structured()) return false;
  return (tree.is_object() && matches(tree)) ||
         std::any_of(tree.begin(), tree.end(),
                     [&](const Json& child) { return AnyNode(child, matches); });
}

// Empty if the node has no such member, or if it is not text.
std::string_view TextAt(const Json& node, const char* key) {
  auto found = node.find(key);
  if (found == node.end() || !found->is_string()) return {};
  return found->get_ref<const std::string&>();
}

std::string CalledName(const Json& node) { return AsciiLower(TextAt(node, "function_name")); }

bool CallsAny(const Json& tree, const std::set<std::string>& names) {
  return AnyNode(tree, [&](const Json& node) { return names.contains(CalledName(node)); });
}

// A literal's value as text. Empty for NULL and for any other node.
std::string LiteralText(const Json& node) {
  if (TextAt(node, "class") != "CONSTANT" || !node.at("value").contains("value")) return "";
  const Json& value = node["value"]["value"];
  return value.is_string() ? value.get<std::string>() : value.dump();
}

// Whether it takes a part of a date that has a fixed range, as the month has and the year has not.
bool TakesBoundedDatePart(const Json& node) {
  static const std::set<std::string> kParts = {
      "day",           "dayofmonth",      "dayofweek",   "dayofyear",   "era",
      "hour",          "isodow",          "microsecond", "millisecond", "minute",
      "month",         "nanosecond",      "quarter",     "second",      "timezone",
      "timezone_hour", "timezone_minute", "week",        "weekday",     "weekofyear"};
  std::string name = CalledName(node);
  if (name != "date_part" && name != "datepart") return kParts.contains(name);
  const Json& arguments = node.at("children");
  std::string part = arguments.empty() ? "" : AsciiLower(LiteralText(arguments[0]));
  return part != "year" && part != "epoch";
}

bool GroupsByRandomValue(const Json& node) {
  static const std::set<std::string> kRandom = {"gen_random_uuid", "random", "uuid", "uuidv4",
                                                "uuidv7"};
  if (TextAt(node, "type") != "SELECT_NODE") return false;
  const Json& groups = node.at("group_expressions");
  return (!groups.empty() || TextAt(node, "aggregate_handling") == "FORCE_AGGREGATES") &&
         (CallsAny(groups, kRandom) || CallsAny(node.at("select_list"), kRandom));
}

bool MayBeZero(const Json& offset) {
  auto is_column = [](const Json& node) { return TextAt(node, "class") == "COLUMN_REF"; };
  auto is_not_zero = [](const Json& node) {
    return LiteralText(node).find_first_of("123456789") != std::string::npos;
  };
  return AnyNode(offset, is_column) || !AnyNode(offset, is_not_zero) ||
         CallsAny(offset, {"%", "*", "-", "/", "//"});
}

void RequireSoundWindow(const Json& window) {
  // DuckDB leaves out some of the rows that tie with the current one.
  if ((TextAt(window, "start") == "EXPR_FOLLOWING_RANGE" && MayBeZero(window.at("start_expr"))) ||
      (TextAt(window, "end") == "EXPR_PRECEDING_RANGE" && MayBeZero(window.at("end_expr"))))
    throw Unsupported("a RANGE frame that may start at 0 FOLLOWING or end at 0 PRECEDING",
                      "Write CURRENT ROW, or a constant other than 0.");
  if (window.value("arg_orders", Json::array()).empty()) return;
  // DuckDB gives another row's value if the frame has only NULLs.
  if (TextAt(window, "type") == "WINDOW_FIRST_VALUE" && window.value("ignore_nulls", false))
    throw Unsupported("first_value with both its own ORDER BY and IGNORE NULLS",
                      "Use any_value(x ORDER BY ...) over the same window.");
  // DuckDB gives a huge number for a row that sorts before all of its frame.
  if (TextAt(window, "type") == "WINDOW_CUME_DIST" &&
      TextAt(window, "start") != "UNBOUNDED_PRECEDING")
    throw Unsupported("cume_dist with its own ORDER BY in a frame with a moving start",
                      "Start the frame at UNBOUNDED PRECEDING.");
}

// DuckDB applies one row's time zone or offset to the rows after it that have none.
void RequireSoundFormats(const Json& call) {
  const Json& arguments = call.at("children");
  if (arguments.size() != 2 || CalledName(arguments[1]) == "||") return;
  std::set<std::pair<bool, bool>> kinds;
  AnyNode(arguments[1], [&](const Json& node) {
    if (std::string format = LiteralText(node); format.contains('%'))
      kinds.emplace(format.contains("%z"), format.contains("%Z"));
    return false;
  });
  if (kinds.size() > 1)
    throw Unsupported("a list of formats that differ in whether they have %z or %Z",
                      "Use coalesce(try_strptime(...), try_strptime(...)) with one format each.");
}

void AvoidFaultsOfNode(Engine& engine, const Json& node) {
  if (TextAt(node, "class") == "WINDOW") RequireSoundWindow(node);
  if (std::string name = CalledName(node); name == "strptime" || name == "try_strptime")
    RequireSoundFormats(node);
  if (TextAt(node, "ref_type") == "ASOF") {
    // If the left side is empty, DuckDB loses the right side's rows or never ends.
    if (std::string_view join = TextAt(node, "join_type");
        join == "RIGHT" || join == "FULL" || join == "OUTER")
      throw Unsupported("ASOF RIGHT JOIN or ASOF FULL JOIN",
                        "Use ASOF JOIN or ASOF LEFT JOIN, and add the right side's other rows with "
                        "UNION ALL.");
    engine.Disable(kFaultyForAsOfJoins);
  }
  if (TakesBoundedDatePart(node)) engine.Disable(kFaultyForBounds);
  if (GroupsByRandomValue(node)) engine.Disable(kFaultyForRandomGroups);
}

bool TakesBoundOfAllText(const Json& step) {
  if (TextAt(step, "type") != "LOGICAL_AGGREGATE_AND_GROUP_BY" ||
      !step.value("groups", Json::array()).empty() || !step.contains("expressions"))
    return false;
  return std::ranges::any_of(step["expressions"], [](const Json& call) {
    std::string_view name = TextAt(call, "name");
    return (name == "min" || name == "max") && TextAt(call.at("return_type"), "id") == "VARCHAR";
  });
}

bool SortsByNestedValue(const Json& step) {
  if (TextAt(step, "type") != "LOGICAL_ORDER_BY") return false;
  return AnyNode(step.at("orders"), [](const Json& node) {
    std::string_view type = TextAt(node, "id");
    return type == "STRUCT" || type == "MAP" || type == "UNION";
  });
}

}  // namespace

std::set<std::string> DisabledByDefault() {
  return {kFaultyOptimizer, kFaultyBelowPipelineBreakers, kFaultyForFrames, kFaultyForOffsets,
          kFaultyAboveSharedPlans};
}

void AvoidFaults(Engine& engine, const Json& tree) {
  AnyNode(tree, [&](const Json& node) {
    AvoidFaultsOfNode(engine, node);
    return false;
  });
}

void AvoidFaultsOfAnyType(Engine& engine, const Json& tree) {
  bool has_columns = AnyNode(tree, [](const Json& node) {
    return node.contains("from_table") && TextAt(node["from_table"], "type") != "EMPTY";
  });
  if (!has_columns) return;
  if (CallsAny(tree, {"max", "min"})) engine.Disable(kFaultyForBounds);
  if (CallsAny(tree, {"row", "struct_pack"})) engine.Disable(kFaultyForNestedKeys);
  std::string zone = engine.Value("SELECT current_setting('TimeZone')");
  if (zone != "UTC" && zone != "Etc/UTC") engine.Disable(kFaultyForZonedDates);
}

void AvoidFaultsOfAnyPlan(Engine& engine) {
  engine.Disable(kFaultyForBounds);
  engine.Disable(kFaultyForZonedDates);
}

void AvoidFaultsOfPlan(Engine& engine, const Json& plan) {
  if (AnyNode(plan, TakesBoundOfAllText)) engine.Disable(kFaultyForBounds);
  if (AnyNode(plan, SortsByNestedValue)) engine.Disable(kFaultyForNestedKeys);
}

// DuckDB drops every zero and colon from the offset, and takes the rest for the hours.
void RequireSoundTimeZone(const std::string& name) {
  std::string lower = AsciiLower(name);
  if (!lower.starts_with("utc+") && !lower.starts_with("utc-")) return;
  std::string hours = lower.substr(std::string_view("utc+").size());
  bool has_minutes = hours.size() > 2;
  bool is_whole = !has_minutes || hours.ends_with("00");
  if (has_minutes) hours.resize(std::min(hours.find(':'), hours.size() - 2));
  if (!is_whole || hours == "10")
    throw Unsupported("the time zone " + name,
                      "Use the zone's name, such as Australia/Brisbane or Asia/Kolkata.");
}

}  // namespace tarn::sql
