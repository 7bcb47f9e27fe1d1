#include "sources/postgres/values/column_builder.h"

#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include "core/text.h"
#include "sources/postgres/values/text_values.h"

namespace tarn::postgres {
namespace {

using UuidBytes = std::array<char, 16>;

bool Put(ArrayBuffers& values, const auto& value) {
  values.Append(value);
  return true;
}

bool PutBytes(ArrayBuffers& values, std::string_view bytes) {
  values.AppendBytes(bytes);
  return true;
}

// `Stored` is the type of the Arrow column's values.
template <typename Stored, typename Value>
bool PutOrNull(ArrayBuffers& values, const std::optional<Value>& value) {
  if (value) return Put(values, static_cast<Stored>(*value));
  values.AppendNull();
  return false;
}

bool PutUuid(ArrayBuffers& values, std::string_view bytes) {
  UuidBytes uuid;
  std::memcpy(uuid.data(), WireReader(bytes).Bytes(uuid.size()).data(), uuid.size());
  return Put(values, uuid);
}

template <typename Number>
std::optional<Number> ParseNumber(std::string_view text) {
  Number number{};
  auto [end, failure] = std::from_chars(text.begin(), text.end(), number);
  return failure == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

// Normalises NaN. The text format has one NaN but the binary format has many, and rows without a
// key are matched by their bits.
template <typename Float>
Float OneNan(Float value) {
  return std::isnan(value) ? std::numeric_limits<Float>::quiet_NaN() : value;
}

template <typename Integer>
bool IsInfinite(Integer value) {
  return value == std::numeric_limits<Integer>::max() ||
         value == std::numeric_limits<Integer>::min();
}

}  // namespace

ColumnBuilder::ColumnBuilder(ValueType type, const TypePtr& arrow_type, bool check_text)
    : type_(type),
      check_text_(check_text),
      is_verbatim_(!type.array &&
                   (type.kind == Kind::kBytes ||
                    (!check_text && (type.kind == Kind::kText || type.kind == Kind::kPrinted)))),
      values_(arrow_type) {}

bool ColumnBuilder::AppendText(std::string_view text) {
  if (check_text_ && !IsUtf8(text)) {
    AppendNull();
    exact_text_ = "\\x" + ToHex(text);
    return false;
  }
  bool exact = type_.array ? AppendArrayText(text) : AppendScalarText(text, values_);
  if (!exact) exact_text_ = text;
  return exact;
}

bool ColumnBuilder::ConvertBinary(std::string_view bytes) {
  if (type_.array) return AppendText(bytes);
  WireReader reader(bytes);
  switch (type_.kind) {
    case Kind::kBool:
      return Put(values_, reader.Read<char>() != 0);
    case Kind::kInt:
      return Put(values_, int32_t{reader.Read<int16_t>()});
    case Kind::kFloat:
      return Put(values_, OneNan(std::bit_cast<float>(reader.Read<uint32_t>())));
    case Kind::kDouble:
      return Put(values_, OneNan(std::bit_cast<double>(reader.Read<uint64_t>())));
    case Kind::kDecimal:
      return AppendBinaryNumeric(bytes);
    case Kind::kMoney:
      return Put(values_, __int128_t{reader.Read<int64_t>()});
    case Kind::kDate: {
      auto days = reader.Read<int32_t>();
      return IsInfinite(days) ? AppendAsPrinted(bytes)
                              : Put(values_, static_cast<int32_t>(days + kEpochDays));
    }
    case Kind::kTime: {
      auto micros = reader.Read<int64_t>();
      return micros < kMicrosPerDay ? Put(values_, micros) : AppendAsPrinted(bytes);
    }
    case Kind::kTimestamp:
    case Kind::kTimestampTz: {
      auto micros = reader.Read<int64_t>();
      int64_t since_1970 = 0;
      if (IsInfinite(micros) || __builtin_add_overflow(micros, kEpochMicros, &since_1970))
        return AppendAsPrinted(bytes);
      return Put(values_, since_1970);
    }
    case Kind::kUuid:
      return PutUuid(values_, bytes);
    default:
      return AppendText(bytes);
  }
}

// Prints a rare binary value that has no direct conversion, and parses that text. It is not
// inlined, so that the common values do not pay for its strings.
[[gnu::noinline]] bool ColumnBuilder::AppendAsPrinted(std::string_view bytes) {
  if (type_.kind == Kind::kDecimal) return AppendText(PrintNumeric(bytes));
  WireReader reader(bytes);
  if (type_.kind == Kind::kDate)
    return AppendText(reader.Read<int32_t>() > 0 ? "infinity" : "-infinity");
  auto micros = reader.Read<int64_t>();
  if (type_.kind == Kind::kTime) return AppendText(FormatTime(micros));
  if (IsInfinite(micros)) return AppendText(micros > 0 ? "infinity" : "-infinity");
  return AppendText(FormatTimestamp((micros / kMicrosPerDay) + kEpochDays, micros % kMicrosPerDay,
                                    type_.kind == Kind::kTimestampTz));
}

bool ColumnBuilder::AppendScalarText(std::string_view text, ArrayBuffers& scalars) const {
  switch (type_.kind) {
    case Kind::kBool:
      return Put(scalars, text == "t");
    case Kind::kInt:
      return PutOrNull<int32_t>(scalars, ParseNumber<int32_t>(text));
    case Kind::kLong:
      return PutOrNull<int64_t>(scalars, ParseNumber<int64_t>(text));
    case Kind::kFloat:
      return PutOrNull<float>(scalars, ParseNumber<float>(text).transform(OneNan<float>));
    case Kind::kDouble:
      return PutOrNull<double>(scalars, ParseNumber<double>(text).transform(OneNan<double>));
    case Kind::kDecimal: {
      std::optional<RoundedDecimal> decimal = ParseDecimal(text, type_.precision, type_.scale);
      PutOrNull<arrow::Decimal128>(
          scalars, decimal.transform([](const RoundedDecimal& parsed) { return parsed.value; }));
      return decimal && decimal->exact;
    }
    case Kind::kMoney:
      return PutOrNull<arrow::Decimal128>(scalars, ParseMoney(text));
    case Kind::kDate:
      return PutOrNull<int32_t>(scalars, ParseDate(text));
    case Kind::kTime:
      return PutOrNull<int64_t>(scalars, ParseTime(text));
    case Kind::kTimestamp:
    case Kind::kTimestampTz:
      return PutOrNull<int64_t>(scalars, ParseTimestamp(text));
    case Kind::kUuid:
      return PutUuid(scalars, ParseHex(text));
    case Kind::kBytes:
      return PutBytes(scalars, ParseHex(text));
    default:
      return PutBytes(scalars, text);
  }
}

bool ColumnBuilder::AppendArrayText(std::string_view text) {
  std::optional<ArrayElements> elements = ParseArray(text, type_.delimiter);
  if (!elements) {
    AppendNull();
    return false;
  }
  bool exact = true;
  for (const std::optional<std::string>& element : *elements) {
    if (element) {
      exact &= AppendScalarText(*element, values_.elements());
    } else {
      values_.elements().AppendNull();
    }
  }
  values_.AppendList();
  return exact;
}

// Converts a value directly if it certainly fits the decimal type. Any other value is printed and
// parsed as text.
bool ColumnBuilder::AppendBinaryNumeric(std::string_view bytes) {
  WireReader reader(bytes);
  int groups = reader.Read<uint16_t>();
  int weight = reader.Read<int16_t>();
  auto sign = reader.Read<uint16_t>();
  int scale = reader.Read<uint16_t>();
  if (sign > 0x4000 || scale > type_.scale || (4 * (weight + 1)) + type_.scale > 34)
    return AppendAsPrinted(bytes);

  __int128_t digits = 0;
  int exponent = (4 * (weight + 1)) + type_.scale;
  for (int i = 0; i < groups; ++i) {
    int group = reader.Read<int16_t>();
    int factor = 10'000;
    // The last group may be padded with zeros beyond the scale.
    for (exponent -= 4; exponent < 0; ++exponent) {
      group /= 10;
      factor /= 10;
    }
    digits = (digits * factor) + group;
  }
  for (; exponent > 0; --exponent) digits *= 10;
  return Put(values_, sign == 0 ? digits : -digits);
}

}  // namespace tarn::postgres
