#include "sql/engine/expression.h"

#include <format>

#include "core/error.h"
#include "core/text.h"

namespace tarn::sql {
namespace {

std::string OperatorText(const std::string& name, std::span<const std::string> operands) {
  if (name == "NOT") return "NOT " + operands[0];
  if (name.ends_with(" NULL")) return operands[0] + " " + name;
  if (name.ends_with("IN"))
    return std::format("{} {} ({})", operands[0], name, Join(operands.subspan(1), ", "));
  if (name == "COALESCE") return std::format("COALESCE({})", Join(operands, ", "));
  if (name != "CASE") return Join(operands, " " + name + " ");
  std::string text = "CASE";
  for (size_t i = 0; i + 1 < operands.size(); i += 2)
    text += std::format(" WHEN {} THEN {}", operands[i], operands[i + 1]);
  return std::format("{} ELSE {} END", text, operands.back());
}

}  // namespace

Expression Operation(std::string name, std::vector<Expression> operands) {
  return {.kind = Expression::Kind::kOperator,
          .name = std::move(name),
          .operands = std::move(operands)};
}

std::string ExpressionText(const Expression& expression, const std::string& column) {
  using enum Expression::Kind;
  Invariant(expression.kind != kUnknown, "the expression has no unknown part");
  if (expression.kind == kColumn) return column;
  if (expression.kind == kConstant) return expression.literal;
  std::vector<std::string> operands;
  operands.reserve(expression.operands.size());
  for (const Expression& operand : expression.operands)
    operands.push_back(ExpressionText(operand, column));
  if (expression.kind == kCast)
    return std::format("{}({} AS {})", expression.name, operands[0], expression.type);
  if (expression.kind == kFunction)
    return std::format("system.main.{}({})", QuoteIdentifier(expression.name),
                       Join(operands, ", "));
  return "(" + OperatorText(expression.name, operands) + ")";
}

std::string FromStoredText(const std::string& text, const std::string& type) {
  if (type == "DATE") return std::format("(DATE 'epoch' + {}::INTEGER)", text);
  if (type == "TIME") return std::format("make_timestamp({}::BIGINT)::TIME", text);
  if (type == "TIMESTAMP") return std::format("make_timestamp({}::BIGINT)", text);
  if (type == "TIMESTAMP WITH TIME ZONE") return std::format("make_timestamptz({}::BIGINT)", text);
  return std::format("CAST({} AS {})", text, type);
}

}  // namespace tarn::sql
