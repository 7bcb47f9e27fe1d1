#include "sql/planner/function_pruning.h"

#include <algorithm>
#include <format>
#include <set>

#include "core/text.h"
#include "core/time.h"
#include "iceberg/bounds.h"

namespace tarn::sql {
namespace {

using iceberg::TypeId;
using lake::ColumnRange;
using Words = std::set<std::string_view>;
using Values = std::set<std::string>;  // As FromStoredText takes them.

constexpr std::string_view kZoned = "TIMESTAMP WITH TIME ZONE";
constexpr int64_t kMostDaysOfRange = 370;
constexpr size_t kMostSamples = 200'000;

bool IsKind(const Expression& expression, Expression::Kind kind) { return expression.kind == kind; }
bool IsConstant(const Expression& expression) {
  return IsKind(expression, Expression::Kind::kConstant);
}
bool IsMoment(const std::string& type) {
  return type == "DATE" || type == "TIMESTAMP" || type == kZoned;
}
bool IsNumber(const std::string& type) {
  return type.ends_with("INT") || type == "INTEGER" || type == "FLOAT" || type == "DOUBLE" ||
         type.starts_with("DECIMAL");
}

// The functions of a timestamp that depend only on its date.
const Words& DateParts() {
  static const Words kParts = {"century",    "day",       "dayname", "dayofmonth", "dayofweek",
                               "dayofyear",  "decade",    "isodow",  "isoyear",    "last_day",
                               "month",      "monthname", "quarter", "week",       "weekday",
                               "weekofyear", "year",      "yearweek"};
  return kParts;
}

bool IsRepeatable(const std::string& function) {
  static const auto kNames = Split(
      "!~~ !~~* % * + - / // ^@ abs ceil concat contains date_diff date_part date_trunc datediff "
      "datetrunc ends_with epoch epoch_ms epoch_us floor hour lcase left length lower lpad ltrim "
      "make_date minute prefix regexp_extract regexp_full_match regexp_matches replace right rtrim "
      "split_part starts_with strftime strptime substr substring suffix time_bucket timezone "
      "to_timestamp trim try_strptime ucase upper || ~~ ~~*",
      ' ');
  return std::ranges::contains(kNames, function) || DateParts().contains(function);
}

bool CollectColumn(const Expression& expression, const Expression*& column) {
  using enum Expression::Kind;
  if (expression.kind == kColumn)
    return (column = column ? column : &expression)->column == expression.column;
  if (expression.kind == kUnknown ||
      (expression.kind == kFunction && !IsRepeatable(expression.name)))
    return false;
  return std::ranges::all_of(expression.operands, [&](const Expression& operand) {
    return CollectColumn(operand, column);
  });
}

bool UsesTimeZone(const Expression& expression) {
  return expression.type == kZoned || std::ranges::any_of(expression.operands, UsesTimeZone);
}

bool IsDateFormat(std::string_view format) {
  for (size_t at = format.find('%'); at != std::string_view::npos; at = format.find('%', at + 2)) {
    if (at + 1 == format.size() || !std::string_view("aAbBdGjmuUVwWyY").contains(format[at + 1]))
      return false;
  }
  return true;
}

// Whether the function or cast ignores the time of day of its timestamp.
bool TakesDate(const Expression& call) {
  static const Words kUnits = {"day", "month", "quarter", "week", "year"};
  if (IsKind(call, Expression::Kind::kCast)) return call.type == "DATE";
  if (call.name == "strftime")
    return std::ranges::any_of(call.operands, [](const Expression& format) {
      return format.type == "VARCHAR" && format.value && IsDateFormat(*format.value);
    });
  if (call.name == "date_trunc" || call.name == "datetrunc" || call.name == "date_part")
    return kUnits.contains(AsciiLower(call.operands[0].value.value_or("")));
  return IsKind(call, Expression::Kind::kFunction) && DateParts().contains(call.name);
}

// Whether the expression has one value for all the times of a date. `is_date_only` says that only
// the expression's own date matters.
bool DependsOnDate(const Expression& expression, bool is_date_only = false) {
  if (IsKind(expression, Expression::Kind::kColumn))
    return is_date_only || expression.type == "DATE";
  bool keeps_date =
      is_date_only && IsKind(expression, Expression::Kind::kCast) && IsMoment(expression.type);
  return std::ranges::all_of(expression.operands, [&](const Expression& operand) {
    return DependsOnDate(operand, IsMoment(operand.type) && (keeps_date || TakesDate(expression)));
  });
}

// Whether the result of the function or cast never falls as `input` rises, if clocks never go back.
bool IsRising(const Expression& call, const Expression& input) {
  static const Words kRising = {"ceil",     "date_trunc", "datetrunc", "epoch",        "epoch_ms",
                                "epoch_us", "floor",      "timezone",  "to_timestamp", "year"};
  if (!IsMoment(input.type) && !IsNumber(input.type)) return false;
  if (IsKind(call, Expression::Kind::kCast))
    return IsMoment(input.type) ? IsMoment(call.type) : IsNumber(call.type);
  if (!IsKind(call, Expression::Kind::kFunction)) return false;
  // With one argument, this gives the offset from UTC, which falls again each year.
  if (call.name == "timezone" && call.operands.size() == 1) return false;
  if (kRising.contains(call.name)) return true;
  if (call.operands.size() != 2) return false;
  const Expression& amount = call.operands[1];
  if (&input == &amount) return call.name == "time_bucket";
  if (call.name == "/" || call.name == "//") {
    bool is_integer = amount.type == "INTEGER" || amount.type == "BIGINT";
    return amount.value &&
           (is_integer ? iceberg::DecodeInteger(*amount.value) > 0
                       : amount.type == "DOUBLE" && iceberg::DecodeReal(*amount.value) > 0);
  }
  if (call.name != "+" && call.name != "-") return false;
  // Adding months moves the last days of a month onto one day, with their times out of order.
  return amount.type != "INTERVAL" || amount.literal.contains("'0 months ");
}

// For an expression that rises with its column: one that is at most (with `margin` "-") or at least
// (with "+") its value for any greater or lesser value of the column.
std::optional<Expression> RisingBound(Expression expression, const char* margin, bool is_utc) {
  if (IsKind(expression, Expression::Kind::kColumn)) return expression;
  if (std::ranges::count_if(expression.operands, std::not_fn(IsConstant)) != 1) return std::nullopt;
  Expression& input = *std::ranges::find_if_not(expression.operands, IsConstant);
  std::optional<Expression> bound =
      IsRising(expression, input) ? RisingBound(input, margin, is_utc) : std::nullopt;
  if (!bound) return std::nullopt;
  bool is_local = expression.name == "timezone" ||
                  (!is_utc && (input.type == kZoned || expression.type == kZoned));
  // No time zone has ever moved its clocks by more than this.
  Expression shift{.kind = Expression::Kind::kConstant, .literal = "INTERVAL 26 HOUR"};
  input = is_local && input.type.starts_with("TIMESTAMP")
              ? Expression{.kind = Expression::Kind::kFunction,
                           .name = margin,
                           .operands = {*bound, shift}}
              : *bound;
  return expression;
}

std::optional<std::string> StoredText(const iceberg::Type& type,
                                      const std::optional<std::string>& value) {
  using enum TypeId;
  if (!value) return std::nullopt;
  switch (type.id) {
    case kBoolean:
      return value->at(0) != 0 ? "true" : "false";
    case kInt:
    case kLong:
    case kDate:
    case kTimestamp:
    case kTimestampTz:
      return std::to_string(iceberg::DecodeInteger(*value));
    case kFloat:
    case kDouble:
      return std::format("{}", iceberg::DecodeReal(*value));
    case kDecimal:
      return Unwrap(
                 arrow::Decimal128::FromBigEndian(reinterpret_cast<const uint8_t*>(value->data()),
                                                  static_cast<int32_t>(value->size())))
          .ToString(type.scale);
    case kString:
      return IsUtf8(*value) && !value->contains('\0') ? value : std::nullopt;
    default:
      return std::nullopt;
  }
}

// Decides one condition for many ranges. Each step settles the ranges that it can.
class RangeSieve {
 public:
  RangeSieve(Engine& engine, const Expression& condition, const iceberg::Type& type,
             std::span<const ColumnRange> ranges)
      : engine_(engine),
        condition_(condition),
        type_(type),
        column_type_(OnlyColumn(condition)->type),
        ranges_(ranges),
        matches_(ranges.size()) {
    for (auto [range, matches] : std::views::zip(ranges_, matches_)) {
      if (!range.may_have_value) matches = false;
    }
  }

  // For the ranges that are one value. Floats have none, since -0.0 equals 0.0.
  void BySingleValue() {
    if (type_.id == TypeId::kFloat || type_.id == TypeId::kDouble) return;
    Settle(Holds(condition_, FromStoredText("v", column_type_)), /*is_final=*/true,
           [&](const ColumnRange& range) {
             return AsValues(range.lower == range.upper ? StoredText(type_, range.lower)
                                                        : std::nullopt);
           });
  }

  // Tries each day of the range. In another time zone, a time's date may be a day off either way.
  void ByDays(bool is_utc) {
    if (!IsMoment(column_type_) || !DependsOnDate(condition_)) return;
    int64_t margin = !is_utc && column_type_ != "DATE" && UsesTimeZone(condition_) ? 1 : 0;
    int64_t unit = type_.id == TypeId::kDate ? 1 : kMicrosPerDay;
    std::string day = std::format("{}::{}", FromStoredText("v", "DATE"), column_type_);
    Settle(Holds(condition_, day), /*is_final=*/true, [&](const ColumnRange& range) {
      Values days;
      if (!range.lower || !range.upper) return days;
      int64_t first = FloorDiv(iceberg::DecodeInteger(*range.lower), unit) - margin;
      int64_t last = FloorDiv(iceberg::DecodeInteger(*range.upper), unit) + margin;
      // An infinite timestamp is not a time of the day that its number falls on.
      if (last - first > kMostDaysOfRange || std::abs(first) > 100'000'000) return days;
      for (int64_t each = first; each <= last; ++each) days.insert(std::to_string(each));
      return days;
    });
  }

  // For a comparison of constants with something that rises with the column: tries each end.
  void ByEnds(bool is_utc) {
    const std::string& name = condition_.name;
    bool is_equality = condition_.Is("=") || condition_.Is("IN");
    if (!is_equality && !condition_.Is("<") && !condition_.Is("<=") && !condition_.Is(">") &&
        !condition_.Is(">="))
      return;
    std::span<const Expression> constants = std::span(condition_.operands).subspan(1);
    if (!std::ranges::all_of(constants, IsConstant)) return;
    auto try_end = [&](const char* margin, const std::string& comparison, auto end) {
      std::optional<Expression> bound = RisingBound(condition_.operands[0], margin, is_utc);
      if (!bound) return;
      // Of several constants, only the one that is furthest out matters.
      Expression furthest{.kind = Expression::Kind::kFunction,
                          .name = comparison[0] == '<' ? "greatest" : "least",
                          .operands = {constants.begin(), constants.end()}};
      std::string test = ExpressionText(Operation(comparison, {*bound, furthest}),
                                        FromStoredText("v", column_type_));
      Settle(std::format("TRY({})", test), /*is_final=*/false,
             [&](const ColumnRange& range) { return AsValues(StoredText(type_, range.*end)); });
    };
    if (name[0] != '>') try_end("-", is_equality ? "<=" : name, &ColumnRange::lower);
    if (name[0] != '<') try_end("+", is_equality ? ">=" : name, &ColumnRange::upper);
  }

  std::vector<bool> Finish() {
    std::optional<bool> null_matches;
    std::vector<bool> result;
    for (auto [range, matches] : std::views::zip(ranges_, matches_)) {
      if (matches == false && range.may_have_null && !null_matches)
        null_matches = !Passing(Holds(condition_, "NULL::" + column_type_), {""}).empty();
      result.push_back(matches != false || (range.may_have_null && null_matches != false));
    }
    return result;
  }

 private:
  static Values AsValues(const std::optional<std::string>& value) {
    return value ? Values{*value} : Values();
  }

  // SQL that is NULL only if the condition fails with an error.
  static std::string Holds(const Expression& condition, const std::string& column) {
    return std::format("TRY(coalesce({}, false))", ExpressionText(condition, column));
  }

  // Rules out each open range whose `samples` all make `test` false. With `is_final`, a range that
  // has samples and is not ruled out is known to match.
  void Settle(const std::string& test, bool is_final,
              const std::function<Values(const ColumnRange&)>& samples) {
    std::vector<Values> by_range(ranges_.size());
    Values all;
    for (auto [range, matches, own] : std::views::zip(ranges_, matches_, by_range)) {
      if (!matches && all.size() < kMostSamples) own = samples(range);
      all.insert(own.begin(), own.end());
    }
    if (all.empty()) return;
    Values passing = Passing(test, all);
    for (auto [matches, own] : std::views::zip(matches_, by_range)) {
      if (own.empty()) continue;
      bool passes =
          std::ranges::any_of(own, [&](const auto& value) { return passing.contains(value); });
      if (!passes || is_final) matches = passes;
    }
  }

  // The values for which `test`, with the value as `v`, is true or NULL.
  Values Passing(const std::string& test, const Values& values) try {
    Values passing;
    for (std::vector<std::string>& row : engine_.Rows(std::format(
             R"(SELECT v FROM unnest(from_json({}, '["VARCHAR"]')) u(v) WHERE {} IS NOT FALSE)",
             QuoteLiteral(Json(values).dump()), test)))
      passing.insert(std::move(row[0]));
    return passing;
  } catch (const Error& error) {
    // DuckDB has rewritten the condition into a form that it does not accept as SQL.
    if (!std::string_view(error.what()).starts_with("Binder Error")) throw;
    return values;
  }

  Engine& engine_;
  const Expression& condition_;
  const iceberg::Type& type_;
  std::string column_type_;
  std::span<const ColumnRange> ranges_;
  // Whether a value that is not NULL may match. Unset while the range is open.
  std::vector<std::optional<bool>> matches_;
};

}  // namespace

const Expression* OnlyColumn(const Expression& condition) {
  const Expression* column = nullptr;
  return CollectColumn(condition, column) ? column : nullptr;
}

std::vector<bool> MayMatchByFunction(Engine& engine, bool is_utc, const Expression& condition,
                                     const iceberg::Type& type,
                                     std::span<const ColumnRange> ranges) {
  RangeSieve sieve(engine, condition, type, ranges);
  sieve.BySingleValue();
  sieve.ByDays(is_utc);
  sieve.ByEnds(is_utc);
  return sieve.Finish();
}

}  // namespace tarn::sql
