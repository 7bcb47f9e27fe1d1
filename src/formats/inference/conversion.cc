// Converts a surveyed column from text to the type that inference has chosen for it.
#include "core/text.h"
#include "core/time.h"
#include "formats/inference/declared_types.h"
#include "formats/inference/inference.h"
#include "formats/inference/parsed_column.h"

namespace tarn {
namespace {

template <typename Builder>
ArrayPtr ConvertText(const RawColumn& column, const TypePtr& type, const auto& value_of) {
  const auto& texts = As<arrow::StringArray>(*column.values);
  Builder builder(type, arrow::default_memory_pool());
  Check(builder.Reserve(texts.length()));
  for (int64_t row = 0; row < texts.length(); ++row) {
    Cell cell = texts.IsNull(row) ? Cell{.kind = kNoKind}
                                  : ReadCell(texts.GetView(row), column.spelling, column.notation);
    if (cell.kind == kText) [[unlikely]]
      Invariant(false, "a column's type holds its values");
    if (cell.kind == kNoKind) {
      builder.UnsafeAppendNull();
    } else {
      builder.UnsafeAppend(value_of(cell, texts.GetView(row)));
    }
  }
  return Unwrap(builder.Finish());
}

// The values that a reader has already parsed, if they are those that ConvertAnew would give.
ArrayPtr ParsedAs(const RawColumn& column, const arrow::DataType& type) {
  const ParsedColumn* parsed = ParsedOf(column);
  if (!parsed || (column.evidence.traits & kDeclared) != 0 || column.evidence.empty() ||
      (column.notation.decimal_comma && type.id() == arrow::Type::DOUBLE))
    return nullptr;
  return parsed->values->type()->Equals(type) ? parsed->values : nullptr;
}

ArrayPtr ConvertAnew(const RawColumn& column, const TypePtr& type) {
  const ArrayPtr& values = column.values;
  if (type->id() == arrow::Type::STRING) return ToText(values);
  if ((column.evidence.traits & kDeclared) != 0) return ConvertExactly(column, type);
  if (column.evidence.empty()) return Nulls(type, values->length());
  if (column.spelling == Spelling::kTyped) return Unwrap(Cast(values, type));
  switch (type->id()) {
    case arrow::Type::BOOL:
      return ConvertText<arrow::BooleanBuilder>(
          column, type, [](const Cell& cell, std::string_view) { return cell.integer != 0; });
    case arrow::Type::DOUBLE:
      return ConvertText<arrow::DoubleBuilder>(
          column, type, [](const Cell& cell, std::string_view) {
            return cell.kind == kFraction ? cell.real : static_cast<double>(cell.integer);
          });
    case arrow::Type::DECIMAL128:
      return ConvertText<arrow::Decimal128Builder>(
          column, type, [&](const Cell& cell, std::string_view text) {
            arrow::Decimal128 whole = cell.kind == kHugeInteger
                                          ? Unwrap(arrow::Decimal128::FromString(Trim(text)))
                                          : arrow::Decimal128(cell.integer);
            return Unwrap(whole.Rescale(0, As<arrow::Decimal128Type>(*type).scale()));
          });
    case arrow::Type::DATE32:
      return ConvertText<arrow::Date32Builder>(
          column, type, [](const Cell& cell, std::string_view) {
            return static_cast<int32_t>(cell.integer / kMicrosPerDay);
          });
    default:  // Longs and timestamps.
      return Unwrap(ConvertText<arrow::Int64Builder>(
                        column, arrow::int64(),
                        [](const Cell& cell, std::string_view) { return cell.integer; })
                        ->View(type));
  }
}

}  // namespace

ArrayPtr Convert(const RawColumn& column, const TypePtr& type) {
  return Convert(column, type, 0, column.values->length());
}

ArrayPtr Convert(const RawColumn& column, const TypePtr& type, int64_t begin, int64_t count) {
  auto slice = [&](const ArrayPtr& values) {
    return count == values->length() ? values : values->Slice(begin, count);
  };
  if (column.values->type()->Equals(type)) return slice(column.values);
  if (ArrayPtr parsed = ParsedAs(column, *type)) return slice(parsed);
  RawColumn part = column;
  part.values = slice(column.values);
  return ConvertAnew(part, type);
}

}  // namespace tarn
