#include "sql/planner/pruning.h"

#include <algorithm>

#include "iceberg/bounds.h"
#include "iceberg/transform.h"
#include "sql/planner/function_pruning.h"

namespace tarn::sql {
namespace {

using iceberg::Field;
using iceberg::Transform;
using iceberg::TypeId;
using lake::ColumnRange;
using Candidates = std::vector<size_t>;

// Each takes up to four small queries.
constexpr int kMostFunctionConditions = 16;
constexpr size_t kMostRequiredValues = 256;

// Orders encoded values as SQL does, NaN apart. So -0.0 equals 0.0.
struct SqlLess {
  const iceberg::Type& type;

  bool operator()(const std::string& a, const std::string& b) const {
    bool is_real = type.id == TypeId::kFloat || type.id == TypeId::kDouble;
    return is_real ? iceberg::DecodeReal(a) < iceberg::DecodeReal(b)
                   : iceberg::ValueLess(type, a, b);
  }
};

// Null unless the expression is a column whose bounds have the order of its values. Those of an
// INTERVAL or an ENUM are the bounds of its text.
const Field* PrunableField(const iceberg::Schema& schema, const Expression* column) {
  if (!column || column->kind != Expression::Kind::kColumn ||
      column->column >= schema.fields.size())
    return nullptr;
  const Field& field = schema.fields[column->column];
  return field.type.id < TypeId::kList && field.type.logical.empty() ? &field : nullptr;
}

// A column itself, compared with constants of its own type.
struct Comparison {
  const Field* field = nullptr;
  std::string name;                 // IN, <, <=, >, >=, prefix, IS NULL or IS NOT NULL.
  std::vector<std::string> values;  // Sorted, and without NULL.
};

// Puts a comparison's constant on the right.
Expression WithConstantLast(Expression condition) {
  static const std::map<std::string, std::string> kMirrored = {
      {"=", "="}, {"<", ">"}, {"<=", ">="}, {">", "<"}, {">=", "<="}};
  auto mirrored = kMirrored.find(condition.name);
  if (mirrored == kMirrored.end() || condition.operands[0].kind != Expression::Kind::kConstant)
    return condition;
  return Operation(mirrored->second, {condition.operands[1], condition.operands[0]});
}

std::optional<Comparison> AsComparison(const iceberg::Schema& schema, const Expression& condition) {
  static const std::set<std::string> kNames = {"IN", "<",      "<=",      ">",
                                               ">=", "prefix", "IS NULL", "IS NOT NULL"};
  bool is_negated = condition.Is("NOT");
  if (const Field* flag =
          PrunableField(schema, is_negated ? condition.operands.data() : &condition))
    return Comparison{.field = flag, .name = "IN", .values = {iceberg::BytesOf(!is_negated)}};
  static const std::map<std::string, std::string> kSynonyms = {
      {"=", "IN"}, {"^@", "prefix"}, {"starts_with", "prefix"}};
  std::string name =
      kSynonyms.contains(condition.name) ? kSynonyms.at(condition.name) : condition.name;
  if (!kNames.contains(name)) return std::nullopt;
  const Expression& column = condition.operands[0];
  Comparison comparison{.field = PrunableField(schema, &column), .name = name};
  if (!comparison.field) return std::nullopt;
  for (const Expression& constant : condition.operands | std::views::drop(1)) {
    if (constant.kind != Expression::Kind::kConstant || constant.type != column.type ||
        (constant.value && iceberg::IsNan(comparison.field->type, *constant.value)))
      return std::nullopt;
    if (constant.value) comparison.values.push_back(*constant.value);
  }
  std::ranges::sort(comparison.values, SqlLess{comparison.field->type});
  comparison.values.erase(std::ranges::unique(comparison.values).begin(), comparison.values.end());
  return comparison;
}

bool HasOneOf(const ColumnRange& range, const std::vector<std::string>& sorted,
              const SqlLess& less) {
  auto first = range.lower ? std::ranges::lower_bound(sorted, *range.lower, less) : sorted.begin();
  return first != sorted.end() && (!range.upper || !less(*range.upper, *first));
}

bool RangeAllows(const ColumnRange& range, const Comparison& comparison) {
  const std::string& name = comparison.name;
  if (name == "IS NULL") return range.may_have_null;
  if (!range.may_have_value || name == "IS NOT NULL") return range.may_have_value;
  SqlLess less{comparison.field->type};
  if (name == "IN" || comparison.values.empty()) return HasOneOf(range, comparison.values, less);
  const std::string& value = comparison.values[0];
  const auto& [lower, upper] = std::tie(range.lower, range.upper);
  if (name == "<") return !lower || less(*lower, value);
  if (name == "<=") return !lower || !less(value, *lower);
  if (name == ">") return !upper || less(value, *upper);
  bool reaches = !upper || !less(*upper, value);
  return reaches && (name == ">=" || !lower || lower->substr(0, value.size()) <= value);
}

// Prunes one list of summaries.
class Pruner {
 public:
  Pruner(Engine& engine, bool is_utc, const iceberg::TableMetadata& table,
         std::span<const lake::RowSummary> summaries)
      : engine_(engine), is_utc_(is_utc), table_(table), summaries_(summaries) {}

  Candidates Keep(const Expression& condition, Candidates candidates) {
    if (candidates.empty()) return candidates;
    if (condition.Is("AND")) {
      for (const Expression& part : condition.operands)
        candidates = Keep(part, std::move(candidates));
      return candidates;
    }
    if (condition.Is("OR")) return KeepForAny(condition.operands, std::move(candidates));
    Expression test = WithConstantLast(condition);
    if (std::optional<Comparison> comparison = AsComparison(table_.schema(), test))
      return KeepByComparison(*comparison, std::move(candidates));
    return KeepByFunction(test, std::move(candidates));
  }

 private:
  Candidates KeepForAny(std::span<const Expression> conditions, Candidates open) {
    Candidates kept;
    for (const Expression& condition : conditions) {
      Candidates own = Keep(condition, open);
      std::erase_if(open, [&](size_t index) { return std::ranges::binary_search(own, index); });
      kept.insert(kept.end(), own.begin(), own.end());
    }
    std::ranges::sort(kept);
    return kept;
  }

  Candidates KeepByComparison(const Comparison& comparison, Candidates candidates) const {
    const Field& field = *comparison.field;
    std::erase_if(candidates, [&](size_t index) {
      return !RangeAllows(summaries_[index].RangeOf(table_, field), comparison);
    });
    if (comparison.name != "IN") return candidates;
    // A bucket or a truncated value gives no range of the column, but it can rule out each value.
    for (const iceberg::PartitionSpec& spec : table_.partition_specs) {
      for (auto [place, partition] : std::views::enumerate(spec.fields)) {
        std::optional<Transform> transform = Transform::Parse(partition.transform);
        if (partition.source_id != field.id || !transform || transform->width == 0) continue;
        iceberg::Type type = transform->ResultType(field.type);
        std::vector<std::string> values = comparison.values;
        for (std::string& value : values) value = transform->Apply(field.type, value);
        std::ranges::sort(values, SqlLess{type});
        std::erase_if(candidates, [&](size_t index) {
          return summaries_[index].spec_id() == spec.spec_id &&
                 !HasOneOf(summaries_[index].PartitionRange(place), values, SqlLess{type});
        });
      }
    }
    return candidates;
  }

  Candidates KeepByFunction(const Expression& condition, Candidates candidates) {
    const Field* field = PrunableField(table_.schema(), OnlyColumn(condition));
    if (!field || ++function_conditions_ > kMostFunctionConditions) return candidates;
    std::vector<ColumnRange> ranges;
    ranges.reserve(candidates.size());
    for (size_t index : candidates) ranges.push_back(summaries_[index].RangeOf(table_, *field));
    std::vector<bool> may_match =
        MayMatchByFunction(engine_, is_utc_, condition, field->type, ranges);
    Candidates kept;
    for (auto [index, may] : std::views::zip(candidates, may_match)) {
      if (may) kept.push_back(index);
    }
    return kept;
  }

  Engine& engine_;
  bool is_utc_;
  const iceberg::TableMetadata& table_;
  std::span<const lake::RowSummary> summaries_;
  int function_conditions_ = 0;
};

// By the index of the column.
using ValuesByColumn = std::map<size_t, std::set<std::string>>;

ValuesByColumn ValuesThatMeet(const iceberg::Schema& schema, const Expression& condition) {
  ValuesByColumn found;
  if (condition.Is("AND")) {
    for (const Expression& part : condition.operands) found.merge(ValuesThatMeet(schema, part));
  } else if (condition.Is("OR")) {
    for (const Expression& part : condition.operands) {
      ValuesByColumn own = ValuesThatMeet(schema, part);
      if (&part == condition.operands.data()) found = own;
      std::erase_if(found, [&](const auto& column) { return !own.contains(column.first); });
      for (auto& [column, values] : found) values.merge(own[column]);
    }
  } else if (auto comparison = AsComparison(schema, WithConstantLast(condition));
             comparison && comparison->name == "IN") {
    found[comparison->field - schema.fields.data()] = {comparison->values.begin(),
                                                       comparison->values.end()};
  }
  return found;
}

}  // namespace

lake::RowFilter PruningFilter(Engine& engine, bool is_utc, const iceberg::TableMetadata& table,
                              const Expression& condition) {
  return [&engine, is_utc, &table, &condition](std::span<const lake::RowSummary> summaries) {
    return Pruner(engine, is_utc, table, summaries)
        .Keep(condition,
              std::views::iota(size_t{0}, summaries.size()) | std::ranges::to<std::vector>());
  };
}

std::vector<size_t> FilesToRead(const lake::Table& table, const lake::RowFilter& filter) {
  std::vector<lake::RowSummary> summaries;
  summaries.reserve(table.files.size());
  for (const lake::TableFile& file : table.files) summaries.emplace_back(file.data);
  std::vector<size_t> chosen = filter(summaries);
  std::erase_if(chosen, [&](size_t index) { return table.files[index].remaining_rows() == 0; });
  return chosen;
}

std::vector<lake::WantedValues> RequiredValues(const iceberg::Schema& schema,
                                               const Expression& condition) {
  std::vector<lake::WantedValues> wanted;
  for (const auto& [column, values] : ValuesThatMeet(schema, condition)) {
    if (lake::IsSearchable(schema.fields[column]) && !values.empty() &&
        values.size() <= kMostRequiredValues)
      wanted.push_back({.field = schema.fields[column], .values = {values.begin(), values.end()}});
  }
  return wanted;
}

}  // namespace tarn::sql
