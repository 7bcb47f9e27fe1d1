#include "sql/engine/version/plan_probe.h"

#include <format>

#include "clients/duckdb/placeholders.h"
#include "core/limits.h"
#include "core/text.h"
#include "sql/engine/version/plan_expressions.h"
#include "sql/engine/version/query_faults.h"

namespace tarn::sql {
namespace {

// These change the layout of the plan's columns, hide an IN list in a join, or only take time. The
// last also leaves a plan that json_serialize_plan fails on.
constexpr const char* kNotForProbes =
    "build_side_probe_side,column_lifetime,common_subexpressions,common_subplan,"
    "compressed_materialization,in_clause,join_order,late_materialization,limit_pushdown,"
    "reorder_filter,"
    "statistics_propagation,top_n,unused_columns";

constexpr int64_t kLongestProbedQuery = kMegabyte;
constexpr int64_t kLongestPlan = 16 * kMegabyte;
// Limits a condition that is rewritten for the operators below it, which can double its size at
// each.
constexpr size_t kMostRewrittenNodes = 2000;

const Json& ListIn(const Json& node, const char* key) {
  static const Json kEmpty = Json::array();
  auto found = node.find(key);
  return found == node.end() ? kEmpty : *found;
}

std::optional<std::string> PlaceholderName(const Json& node) {
  if (node.at("type") != "LOGICAL_GET" || node.value("name", "") != kPlaceholderFunction) return {};
  return node.at("parameters").at(0).at("value").get<std::string>();
}

// The table's column for a column that the placeholder's scan gives.
size_t TableColumn(const Json& scan, size_t index) {
  return scan.at("column_indexes").at(index).value("index", size_t{0});
}

bool IsPlainJoin(const Json& node) {
  const Json& type = node.at("type");
  return type == "LOGICAL_CROSS_PRODUCT" ||
         ((type == "LOGICAL_COMPARISON_JOIN" || type == "LOGICAL_ANY_JOIN" ||
           type == "LOGICAL_DELIM_JOIN") &&
          !node.value("delim_flipped", false) && ListIn(node, "left_projection_map").empty() &&
          ListIn(node, "right_projection_map").empty());
}

// The number of columns that the operator gives, if that is known.
std::optional<size_t> Width(const Json& node) {
  const Json& type = node.at("type");
  const Json& children = ListIn(node, "children");
  if (type == "LOGICAL_PROJECTION") return ListIn(node, "expressions").size();
  if (PlaceholderName(node)) return ListIn(node, "column_indexes").size();
  if (type == "LOGICAL_DELIM_GET" || type == "LOGICAL_CTE_REF")
    return ListIn(node, "chunk_types").size();
  if (type == "LOGICAL_FILTER" && ListIn(node, "projection_map").empty()) return Width(children[0]);
  if (!IsPlainJoin(node)) return std::nullopt;
  std::string join = node.value("join_type", "INNER");
  std::optional<size_t> left = Width(children[0]);
  if (!left || join == "SEMI" || join == "ANTI") return left;
  if (join == "MARK") return *left + 1;
  std::optional<size_t> right = Width(children[1]);
  if (!right || join.starts_with("RIGHT_")) return std::nullopt;
  return *left + *right;
}

void AddColumnsIn(const Json& node, std::set<size_t>& columns) {
  if (!node.is_structured()) return;
  if (node.is_object() && node.value("expression_class", Json()) == "BOUND_REF")
    columns.insert(node.at("index").get<size_t>());
  for (const Json& child : node) AddColumnsIn(child, columns);
}

bool CannotFail(const Expression& expression) {
  static const std::set<std::string> kTotal = {"contains", "length", "lower",
                                               "prefix",   "suffix", "upper"};
  using enum Expression::Kind;
  if (expression.kind == kUnknown ||
      (expression.kind == kFunction && !kTotal.contains(expression.name)) ||
      (expression.kind == kCast && expression.operands[0].type == "VARCHAR"))
    return false;
  return std::ranges::all_of(expression.operands, CannotFail);
}

using Conditions = std::vector<Expression>;
using ColumnMapping = std::function<Expression(const Expression& column)>;

void ReplaceColumns(Expression& expression, const ColumnMapping& mapping) {
  if (expression.kind == Expression::Kind::kColumn) {
    expression = mapping(expression);
    return;
  }
  for (Expression& operand : expression.operands) ReplaceColumns(operand, mapping);
}

size_t CountInnerNodes(const Expression& expression) {
  size_t count = expression.operands.empty() ? 0 : 1;
  for (const Expression& operand : expression.operands) count += CountInnerNodes(operand);
  return count;
}

// The conditions in terms of the input of an operator whose first columns are `expressions`.
Conditions Through(Conditions conditions, const Json& expressions) {
  for (Expression& condition : conditions) {
    size_t nodes = CountInnerNodes(condition);
    ReplaceColumns(condition, [&](const Expression& column) {
      if (column.column >= expressions.size() || nodes > kMostRewrittenNodes) return Expression();
      Expression defined = ReadExpression(expressions[column.column]);
      nodes += CountInnerNodes(defined);
      return defined;
    });
  }
  return conditions;
}

// The conditions in terms of the columns from `first` to before `end`.
Conditions Within(Conditions conditions, size_t first, size_t end) {
  for (Expression& condition : conditions) {
    ReplaceColumns(condition, [&](Expression column) {
      if (column.column < first || column.column >= end) return Expression();
      column.column -= first;
      return column;
    });
  }
  return conditions;
}

// `x = ANY(list)` is a semi join with the unnested list. Returns it as a condition on the left
// side.
std::optional<Expression> AnyOfList(const Json& join) {
  const Json& conditions = ListIn(join, "conditions");
  const Json& right = join.at("children").at(1);
  if (join.value("join_type", "") != "SEMI" || conditions.size() != 1 ||
      conditions[0].value("comparison", "") != "COMPARE_EQUAL" ||
      right.at("type") != "LOGICAL_PROJECTION")
    return std::nullopt;
  const Json& unnest = right.at("children").at(0);
  if (unnest.at("type") != "LOGICAL_UNNEST" || unnest.at("expressions").size() != 1 ||
      unnest.at("children").at(0).at("type") != "LOGICAL_DUMMY_SCAN")
    return std::nullopt;
  // The key is the list's element, which follows the dummy scan's one column, or a cast of it.
  Expression key = Through({ReadExpression(conditions[0].at("right"))}, right.at("expressions"))[0];
  const Expression& element = key.kind == Expression::Kind::kCast ? key.operands[0] : key;
  if (element.kind != Expression::Kind::kColumn || element.column != 1) return std::nullopt;
  return InList(ReadExpression(conditions[0].at("left")), unnest["expressions"][0].at("child"));
}

// Carries the conditions of a plan down to its placeholders. DuckDB has pushed most of them there
// already, but it leaves one that can fail, such as a cast, above the projection of a view.
class PlanWalker {
 public:
  explicit PlanWalker(std::map<std::string, TableUse>& uses) : uses_(uses) {}

  // `conditions` are on the columns of `node`. `needed` are those of its columns that the operators
  // above read, if that is known.
  void Walk(const Json& node, Conditions conditions, std::optional<std::set<size_t>> needed = {}) {
    const Json& type = node.at("type");
    const Json& children = ListIn(node, "children");
    const Json& expressions = ListIn(node, "expressions");
    if (std::optional<std::string> name = PlaceholderName(node))
      return AddUse(uses_[*name], node, std::move(conditions), needed);
    if (type == "LOGICAL_GET") return UseAllBelow(node);
    if (type == "LOGICAL_FILTER" && ListIn(node, "projection_map").empty()) {
      for (const Json& condition : expressions) {
        if (!CannotFail(conditions.emplace_back(ReadExpression(condition))))
          NoteFallible(children[0], condition);
      }
      if (needed) AddColumnsIn(expressions, *needed);
      return Walk(children[0], std::move(conditions), std::move(needed));
    }
    if (type == "LOGICAL_PROJECTION") {
      std::set<size_t> read;
      for (const auto& [index, expression] : std::views::enumerate(expressions)) {
        if (!needed || needed->contains(index)) AddColumnsIn(expression, read);
      }
      return Walk(children[0], Through(std::move(conditions), expressions), std::move(read));
    }
    if (type == "LOGICAL_AGGREGATE_AND_GROUP_BY") {
      const Json& groups = ListIn(node, "groups");
      AddColumnsIn(groups, needed.emplace());
      AddColumnsIn(expressions, *needed);
      bool passes = !groups.empty() && ListIn(node, "grouping_sets").size() <= 1;
      return Walk(children[0], passes ? Through(std::move(conditions), groups) : Conditions(),
                  std::move(needed));
    }
    if (type == "LOGICAL_LIMIT") return Walk(children[0], {}, std::move(needed));
    if (IsPlainJoin(node)) return WalkJoin(node, conditions);
    for (const auto& [index, child] : std::views::enumerate(children)) {
      bool passes = (type == "LOGICAL_UNION" && node.value("setop_all", false)) ||
                    (type == "LOGICAL_ORDER_BY" && ListIn(node, "projections").empty()) ||
                    (type == "LOGICAL_MATERIALIZED_CTE" && index == 1);
      Walk(child, passes ? conditions : Conditions(),
           passes && type != "LOGICAL_ORDER_BY" ? needed : std::nullopt);
    }
  }

 private:
  // Below a table function that has an input, DuckDB does not resolve which column an expression
  // reads. So each table there may be needed whole.
  void UseAllBelow(const Json& node) {
    if (std::optional<std::string> name = PlaceholderName(node)) {
      TableUse& use = uses_[*name];
      AddUse(use, node, {}, std::nullopt);
      use.fallible_columns.insert(use.columns.begin(), use.columns.end());
    }
    for (const Json& child : ListIn(node, "children")) UseAllBelow(child);
  }

  void WalkJoin(const Json& node, const Conditions& conditions) {
    static const std::set<std::string> kKeepLeftRows = {"ANTI", "INNER", "LEFT",
                                                        "MARK", "SEMI",  "SINGLE"};
    const Json& children = node.at("children");
    std::string join = node.value("join_type", "INNER");
    std::optional<size_t> left =
        !conditions.empty() && kKeepLeftRows.contains(join) ? Width(children[0]) : std::nullopt;
    Conditions on_left = left ? Within(conditions, 0, *left) : Conditions();
    if (std::optional<Expression> any = AnyOfList(node)) on_left.push_back(std::move(*any));
    Walk(children[0], std::move(on_left));
    Walk(children[1], left && join == "INNER" ? Within(conditions, *left, SIZE_MAX) : Conditions());
  }

  void NoteFallible(const Json& input, const Json& condition) {
    std::optional<std::string> name = PlaceholderName(input);
    if (!name) return;
    std::set<size_t> columns;
    AddColumnsIn(condition, columns);
    for (size_t index : columns) uses_[*name].fallible_columns.insert(TableColumn(input, index));
  }

  static void AddUse(TableUse& use, const Json& scan, Conditions conditions,
                     const std::optional<std::set<size_t>>& needed) {
    Expression all = Operation("AND", std::move(conditions));
    ReplaceColumns(all, [&](Expression column) {
      column.column = TableColumn(scan, column.column);
      return column;
    });
    use.condition.operands.push_back(std::move(all));
    for (size_t index = 0; index < ListIn(scan, "column_indexes").size(); ++index) {
      if (!needed || needed->contains(index)) use.columns.insert(TableColumn(scan, index));
    }
  }

  std::map<std::string, TableUse>& uses_;
};

// Finds out whether a plan could meet the fault of kFaultyBelowPipelineBreakers, in any join order.
struct JoinFilterCheck {
  bool has_join = false;
  bool is_sound = true;
  int range_conditions = 0;

  void Visit(const Json& node, bool is_below_join) {
    static const std::set<std::string> kBreakers = {"LOGICAL_DISTINCT",  "LOGICAL_EXCEPT",
                                                    "LOGICAL_INTERSECT", "LOGICAL_LIMIT",
                                                    "LOGICAL_ORDER_BY",  "LOGICAL_UNION"};
    has_join |= is_below_join;
    std::string type = node.at("type");
    bool breaks = kBreakers.contains(type) || !ListIn(node, "groups").empty();
    // The files of another reader may differ in their types.
    bool is_foreign =
        type == "LOGICAL_GET" && !PlaceholderName(node) && node.value("name", "") != "seq_scan";
    for (const Json& condition : ListIn(node, "conditions")) {
      if (condition.value("comparison", "").contains("THAN")) ++range_conditions;
    }
    // A join on two ranges may sort both of its sides first.
    is_sound &= !(breaks && is_below_join) && !is_foreign && range_conditions < 2;
    for (const Json& child : ListIn(node, "children"))
      Visit(child, is_below_join || type.ends_with("_JOIN") || type == "LOGICAL_CROSS_PRODUCT");
  }
};

}  // namespace

std::optional<PlanProbe> ProbePlan(Engine& engine, const std::string& query) {
  if (std::ssize(query) > kLongestProbedQuery) return std::nullopt;
  // json_serialize_plan's own parser ignores the session's settings, such as integer_division.
  std::string parsed_by_session = std::format("FROM system.main.query({})", QuoteLiteral(query));
  std::vector<std::string> answer = engine.RowWithout(
      kNotForProbes,
      std::format("SELECT CASE WHEN strlen(plan) <= {} THEN plan END, current_setting('TimeZone') "
                  "FROM unnest([json_serialize_plan({}, optimize := true, skip_null := "
                  "true)::VARCHAR]) p(plan)",
                  kLongestPlan, QuoteLiteral(parsed_by_session)));
  // A plan with NaN or an infinity in it is not valid JSON.
  Json plans = Json::parse(answer[0], nullptr, /*allow_exceptions=*/false);
  if (!plans.is_object() || plans.value("error", true) || plans.at("plans").size() != 1)
    return std::nullopt;
  PlanProbe probe{.is_utc = answer[1] == "UTC" || answer[1] == "Etc/UTC"};
  PlanWalker(probe.uses).Walk(plans["plans"][0], {});
  probe.has_zoned_dates = !probe.is_utc && answer[0].contains(R"("id":"DATE")") &&
                          answer[0].contains(R"("id":"TIMESTAMP WITH TIME ZONE")");
  AvoidFaultsOfPlan(engine, plans["plans"][0]);
  JoinFilterCheck check;
  check.Visit(plans["plans"][0], /*is_below_join=*/false);
  probe.takes_join_filters = check.has_join && check.is_sound;
  return probe;
}

}  // namespace tarn::sql
