#include "sql/engine/version/plan_expressions.h"

#include <bit>
#include <format>
#include <map>

#include "core/text.h"
#include "iceberg/bounds.h"

namespace tarn::sql {
namespace {

// Empty for a nested type, and for one with an alias or a collation.
std::string TypeText(const Json& type) {
  auto info = type.find("type_info");
  if (info == type.end()) return type.at("id");
  if (type.at("id") != "DECIMAL") return "";
  return std::format("DECIMAL({},{})", info->value("width", 0), info->value("scale", 0));
}

arrow::Decimal128 WideInteger(const Json& value) {
  if (!value.is_object()) return value.get<int64_t>();
  return {value.at("upper").get<int64_t>(), value.at("lower").get<uint64_t>()};
}

std::string BigEndian(const arrow::Decimal128& number) {
  return iceberg::BytesOf(std::byteswap(number.high_bits())) +
         iceberg::BytesOf(std::byteswap(number.low_bits()));
}

// DuckDB writes a byte that is not plain text as \xHH.
std::string BlobBytes(const std::string& text) {
  std::string bytes;
  for (size_t at = 0; at < text.size(); at += text[at] == '\\' ? 4 : 1)
    bytes += text[at] == '\\' ? static_cast<char>(std::stoi(text.substr(at + 2, 2), nullptr, 16))
                              : text[at];
  return bytes;
}

// The value encoded as in iceberg/bounds.h, if Iceberg has the type.
std::optional<std::string> EncodedConstant(const std::string& id, const Json& value) {
  if (id == "BOOLEAN") return iceberg::BytesOf(value.get<bool>());
  if (id == "INTEGER" || id == "DATE") return iceberg::BytesOf(value.get<int32_t>());
  if (id == "BIGINT" || id == "TIME" || id == "TIMESTAMP" || id == "TIMESTAMP WITH TIME ZONE")
    return iceberg::BytesOf(value.get<int64_t>());
  if (id == "FLOAT") return iceberg::BytesOf(value.get<float>());
  if (id == "DOUBLE") return iceberg::BytesOf(value.get<double>());
  if (id == "DECIMAL") return iceberg::NarrowDecimal(BigEndian(WideInteger(value)));
  if (id == "VARCHAR") return value.get<std::string>();
  if (id == "BLOB") return BlobBytes(value);
  if (id != "UUID") return std::nullopt;
  std::string bytes = BigEndian(WideInteger(value));
  bytes[0] = static_cast<char>(bytes[0] ^ 0x80);  // DuckDB stores it with the first bit flipped.
  return bytes;
}

// The text that FromStoredText takes. Nothing for a type that pruning has no use for.
std::optional<std::string> ConstantText(const Json& type, const Json& value) {
  const std::string& id = type.at("id").get_ref<const std::string&>();
  if (id == "DECIMAL") return WideInteger(value).ToString(type["type_info"].value("scale", 0));
  if (id == "HUGEINT") return WideInteger(value).ToIntegerString();
  if (id == "UUID") return ToHex(Required(EncodedConstant(id, value)));
  if (id == "INTERVAL")
    return std::format("{} months {} days {} microseconds", value.value("months", 0),
                       value.value("days", 0), value.value("micros", int64_t{0}));
  if (id == "VARCHAR" || id == "BLOB") return value.get<std::string>();
  bool is_number = id.contains("INT") || id == "FLOAT" || id == "DOUBLE";
  if (value.is_primitive() && (is_number || EncodedConstant(id, value))) return value.dump();
  return std::nullopt;
}

Expression ReadConstant(const Json& constant) {
  const Json& type = constant.at("type");
  Expression expression{.kind = Expression::Kind::kConstant, .type = TypeText(type)};
  if (expression.type.empty() || expression.type == "NULL") return {};
  if (constant.at("is_null")) {
    expression.literal = std::format("CAST(NULL AS {})", expression.type);
    return expression;
  }
  std::optional<std::string> text = ConstantText(type, constant.at("value"));
  if (!text || text->contains('\0')) return {};
  expression.value = EncodedConstant(type.at("id"), constant["value"]);
  expression.literal = FromStoredText(QuoteLiteral(*text), expression.type);
  return expression;
}

std::vector<Expression> ReadOperands(const Json& node) {
  std::vector<Expression> operands;
  for (const char* key : {"left", "right", "child"}) {
    if (node.contains(key)) operands.push_back(ReadExpression(node[key]));
  }
  if (auto children = node.find("children"); children != node.end()) {
    for (const Json& child : *children) operands.push_back(ReadExpression(child));
  }
  if (auto checks = node.find("case_checks"); checks != node.end()) {
    for (const Json& check : *checks) {
      operands.push_back(ReadExpression(check.at("when_expr")));
      operands.push_back(ReadExpression(check.at("then_expr")));
    }
    operands.push_back(ReadExpression(node.at("else_expr")));
  }
  return operands;
}

Expression ReadBetween(const Json& node) {
  Expression input = ReadExpression(node.at("input"));
  return Operation("AND", {Operation(node.at("lower_inclusive") ? ">=" : ">",
                                     {input, ReadExpression(node.at("lower"))}),
                           Operation(node.at("upper_inclusive") ? "<=" : "<",
                                     {input, ReadExpression(node.at("upper"))})});
}

}  // namespace

Expression InList(Expression value, const Json& list) {
  static const std::vector<std::string> kWidening = {"TINYINT", "SMALLINT", "INTEGER", "BIGINT"};
  const Json& elements = list.value("/value/value/children"_json_pointer, Json());
  if (list.at("type") != "VALUE_CONSTANT" || list["value"].at("type").at("id") != "LIST" ||
      !elements.is_array())
    return {};
  std::string type = value.type;
  Expression in = Operation("IN", {std::move(value)});
  for (Json element : elements) {
    auto wider = std::ranges::find(kWidening, type);
    if (wider != kWidening.end() &&
        std::ranges::find(kWidening, TypeText(element.at("type"))) < wider)
      element["type"]["id"] = type;
    if (in.operands.emplace_back(ReadConstant(element)).type != type) return {};
  }
  return elements.empty() ? Expression() : in;
}

Expression ReadExpression(const Json& node) {
  static const std::map<std::string, std::string> kOperators = {
      {"CONJUNCTION_AND", "AND"},
      {"CONJUNCTION_OR", "OR"},
      {"OPERATOR_NOT", "NOT"},
      {"COMPARE_IN", "IN"},
      {"COMPARE_NOT_IN", "NOT IN"},
      {"OPERATOR_IS_NULL", "IS NULL"},
      {"OPERATOR_IS_NOT_NULL", "IS NOT NULL"},
      {"OPERATOR_COALESCE", "COALESCE"},
      {"CASE_EXPR", "CASE"},
      {"COMPARE_EQUAL", "="},
      {"COMPARE_NOTEQUAL", "<>"},
      {"COMPARE_LESSTHAN", "<"},
      {"COMPARE_LESSTHANOREQUALTO", "<="},
      {"COMPARE_GREATERTHAN", ">"},
      {"COMPARE_GREATERTHANOREQUALTO", ">="},
      {"COMPARE_DISTINCT_FROM", "IS DISTINCT FROM"},
      {"COMPARE_NOT_DISTINCT_FROM", "IS NOT DISTINCT FROM"}};
  const std::string& type = node.at("type").get_ref<const std::string&>();
  if (type == "VALUE_CONSTANT") return ReadConstant(node.at("value"));
  if (type == "COMPARE_BETWEEN") return ReadBetween(node);
  // This is `x IN [1, 2]`. Unlike IN it is false, and not NULL, for a list with NULL that lacks x.
  if (type == "BOUND_FUNCTION" &&
      (node.at("name") == "contains" || node["name"] == "list_contains")) {
    Expression in = InList(ReadExpression(node.at("children").at(1)), node["children"][0]);
    if (in.Is("IN") &&
        std::ranges::all_of(in.operands | std::views::drop(1),
                            [](const Expression& element) { return element.value.has_value(); }))
      return in;
  }
  if (auto name = kOperators.find(type); name != kOperators.end())
    return Operation(name->second, ReadOperands(node));

  Expression expression;
  if (type == "BOUND_REF") {
    expression = {.kind = Expression::Kind::kColumn, .column = node.at("index")};
  } else if (type == "OPERATOR_CAST") {
    expression = {.kind = Expression::Kind::kCast,
                  .name = node.at("try_cast") ? "TRY_CAST" : "CAST"};
  } else if (type == "BOUND_FUNCTION") {
    expression = {.kind = Expression::Kind::kFunction, .name = node.at("name")};
  } else {
    return {};
  }
  expression.type = TypeText(node.at("return_type"));
  if (expression.type.empty()) return {};
  expression.operands = ReadOperands(node);
  return expression;
}

}  // namespace tarn::sql
