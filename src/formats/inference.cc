#include "formats/inference.h"

#include <format>

#include "core/text.h"
#include "core/time.h"
#include "core/value_text.h"

namespace tarn {
namespace {

bool HasText(const Evidence& evidence) { return (evidence.kinds & kText) != 0; }

Evidence EvidenceOfTyped(const arrow::Array& values) {
  if (values.type_id() != arrow::Type::INT64) return Evidence::Of(*values.type());
  bool small = std::ranges::all_of(std::views::iota(int64_t{0}, values.length()), [&](int64_t row) {
    int64_t value = values.IsNull(row) ? 0 : As<arrow::Int64Array>(values).Value(row);
    return value >= -kLargestSmallInteger && value <= kLargestSmallInteger;
  });
  return {.kinds = small ? kSmallInteger : kLong};
}

// No notation reads these otherwise than another.
bool IsUniversal(std::string_view text, const Cell& cell) {
  if ((cell.kind & (kDate | kTimestamp | kTimestampTz)) != 0)
    return text.size() > 7 && text[4] == '-' && text[7] == '-';
  return cell.kind != kText && text.find_first_of(".,") == std::string_view::npos;
}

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

ArrayPtr ToText(const arrow::Array& values) {
  arrow::StringBuilder texts;
  for (int64_t row = 0; row < values.length(); ++row)
    Check(values.IsNull(row) ? texts.AppendNull() : texts.Append(ValueText(values, row)));
  return Unwrap(texts.Finish());
}

}  // namespace

bool Survey::Column::is_number() const {
  return ((first.kinds | second.kinds) & (kDate | kTimestamp | kTimestampTz)) == 0;
}

Survey::Survey(const ReadOptions& options)
    : first_{.decimal_comma = options.decimal_comma.value_or(false),
             .date_order = options.date_order.value_or(DateOrder::kDayFirst)},
      second_{.decimal_comma = options.decimal_comma.value_or(true),
              .date_order = options.date_order.value_or(DateOrder::kMonthFirst)} {}

void Survey::Add(const Records& records) {
  for (const RawColumn& raw : records.columns) {
    Column& column = columns_[{raw.name, raw.repeat}];
    if (raw.spelling == Spelling::kTyped) {
      column.first.Add(EvidenceOfTyped(*raw.values));
      column.second.Add(column.first);
    } else {
      AddText(raw, records, column);
    }
  }
}

void Survey::AddText(const RawColumn& raw, const Records& records, Column& column) const {
  const auto& texts = As<arrow::StringArray>(*raw.values);
  for (int64_t row = 0; row < texts.length(); ++row) {
    if (HasText(column.first) && HasText(column.second)) return;
    if (texts.IsNull(row)) continue;
    std::string_view text = texts.GetView(row);
    Cell first = HasText(column.first) ? Cell() : ReadCell(text, raw.spelling, first_);
    column.first.kinds |= first.kind;
    if (HasText(column.second)) continue;
    bool same = raw.spelling != Spelling::kCell || IsUniversal(text, first);
    Cell second = same ? first : ReadCell(text, raw.spelling, second_);
    column.second.kinds |= second.kind;
    if (first != second &&
        (column.example.empty() || (text.contains(',') && !column.example.contains(',')))) {
      column.example = text;
      column.line = records.lines[row];
    }
  }
}

Survey::Reading Survey::ByItself(const Column& column) {
  if (HasText(column.second)) return HasText(column.first) ? Reading::kNeither : Reading::kFirst;
  if (column.example.empty()) return Reading::kFirst;
  // 1.234.567 is a number only among decimal commas.
  bool is_sure = HasText(column.first) && (!column.is_number() || column.example.contains(','));
  return is_sure ? Reading::kSecond : Reading::kOpen;
}

Survey::Reading Survey::Decide(const Column& column) const {
  if (Reading own = ByItself(column); own != Reading::kOpen) return own;
  std::set<Reading> votes;
  for (const Column& other : std::views::values(columns_)) {
    Reading vote = ByItself(other);
    if (!other.example.empty() && other.is_number() == column.is_number() &&
        (vote == Reading::kFirst || vote == Reading::kSecond))
      votes.insert(vote);
  }
  if (votes.size() == 1) return *votes.begin();
  // A point, with no decimal comma anywhere, is as programs write numbers.
  bool is_plain =
      column.is_number() && !column.example.contains(',') && !votes.contains(Reading::kSecond);
  return is_plain ? Reading::kFirst : Reading::kOpen;
}

std::optional<Error> Survey::Annotate(Records& records) const {
  for (RawColumn& raw : records.columns) {
    const Column& column = columns_.at({raw.name, raw.repeat});
    Reading reading = Decide(column);
    raw.notation = reading == Reading::kSecond ? second_ : first_;
    raw.evidence = reading == Reading::kSecond ? column.second : column.first;
    if (reading != Reading::kOpen) continue;
    bool number = column.is_number();
    return records.Describe(
        {.line = column.line,
         .reason = std::format("{} in column {} is ambiguous: nothing in the file tells {}",
                               Trim(column.example), raw.name,
                               number ? "its decimal mark from its mark for thousands"
                                      : "whether the day or the month comes first"),
         .mend = number ? std::format("Set {} to point or comma.", OptionName("decimal"))
                        : std::format("Set {} to dmy, mdy or text.", OptionName("date_order"))});
  }
  return std::nullopt;
}

void Infer(Records& records) {
  Survey survey;
  survey.Add(records);
  Invariant(!survey.Annotate(records), "only cells can be ambiguous");
}

ArrayPtr Convert(const RawColumn& column, const TypePtr& type) {
  const ArrayPtr& values = column.values;
  if (values->type()->Equals(type)) return values;
  if (type->id() == arrow::Type::STRING) return ToText(*values);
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

}  // namespace tarn
