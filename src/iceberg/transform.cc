#include "iceberg/transform.h"

#include <arrow/util/decimal.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>
#include <map>

#include "core/time.h"
#include "iceberg/bounds.h"

namespace tarn::iceberg {
namespace {

using Kind = Transform::Kind;

constexpr int64_t kMicrosPerHour = 3600 * kMicrosPerSecond;

// MurmurHash3, the 32-bit x86 variant with seed 0.
uint32_t Murmur3(std::string_view bytes) {
  uint32_t hash = 0;
  for (size_t at = 0; at < bytes.size(); at += 4) {
    size_t count = std::min<size_t>(4, bytes.size() - at);
    uint32_t word = 0;
    std::memcpy(&word, bytes.data() + at, count);
    hash ^= std::rotl(word * 0xcc9e2d51, 15) * 0x1b873593;
    if (count == 4) hash = (std::rotl(hash, 13) * 5) + 0xe6546b64;
  }
  hash ^= static_cast<uint32_t>(bytes.size());
  hash = (hash ^ (hash >> 16)) * 0x85ebca6b;
  hash = (hash ^ (hash >> 13)) * 0xc2b2ae35;
  return hash ^ (hash >> 16);
}

std::string EncodeDecimal(const arrow::Decimal128& value) {
  auto bytes = value.ToBytes();
  return NarrowDecimal(std::string(bytes.rbegin(), bytes.rend()));
}

// All NaNs are one partition.
template <typename Real>
std::string EncodeReal(Real value) {
  return BytesOf(std::isnan(value) ? std::numeric_limits<Real>::quiet_NaN() : value);
}

std::string Encode(const Type& type, const arrow::Array& values, int64_t row) {
  switch (type.id) {
    case TypeId::kBoolean:
      return BytesOf(As<arrow::BooleanArray>(values).Value(row));
    case TypeId::kFloat:
      return EncodeReal(As<arrow::FloatArray>(values).Value(row));
    case TypeId::kDouble:
      return EncodeReal(As<arrow::DoubleArray>(values).Value(row));
    case TypeId::kDecimal:
      return EncodeDecimal(arrow::Decimal128(As<arrow::Decimal128Array>(values).GetValue(row)));
    case TypeId::kString:
    case TypeId::kBinary:
      return As<arrow::BinaryArray>(values).GetString(row);
    default: {
      int width = values.type()->byte_width();
      return {values.data()->GetValues<char>(1, (values.offset() + row) * width),
              static_cast<size_t>(width)};
    }
  }
}

std::string Truncate(const Type& type, std::string value, int width) {
  if (type.id == TypeId::kString || type.id == TypeId::kBinary) {
    value.resize(PrefixSize(type, value, width));
    return value;
  }
  if (type.id == TypeId::kDecimal) {
    auto number = Unwrap(arrow::Decimal128::FromBigEndian(
        reinterpret_cast<const uint8_t*>(value.data()), static_cast<int32_t>(value.size())));
    return EncodeDecimal(number - (((number % width) + width) % width));
  }
  // Just above the least value this wraps around, as it does in every other engine.
  int64_t number = DecodeInteger(value);
  uint64_t floor = static_cast<uint64_t>(number) - (((number % width) + width) % width);
  return BytesOf(floor).substr(0, value.size());
}

int64_t TimeUnits(Kind kind, const Type& type, int64_t value) {
  if (kind == Kind::kHour) return FloorDiv(value, kMicrosPerHour);
  int64_t days = type.id == TypeId::kDate ? value : FloorDiv(value, kMicrosPerDay);
  if (kind == Kind::kDay) return days;
  return kind == Kind::kMonth ? MonthsFromDays(days) : FloorDiv(MonthsFromDays(days), 12);
}

}  // namespace

std::optional<Transform> Transform::Parse(std::string_view text) {
  static const std::map<std::string_view, Kind> kKinds = {
      {"identity", Kind::kIdentity}, {"bucket", Kind::kBucket}, {"truncate", Kind::kTruncate},
      {"year", Kind::kYear},         {"month", Kind::kMonth},   {"day", Kind::kDay},
      {"hour", Kind::kHour},         {"void", Kind::kVoid}};
  auto kind = kKinds.find(text.substr(0, text.find('[')));
  if (kind == kKinds.end()) return std::nullopt;
  Transform transform{.kind = kind->second};
  text.remove_prefix(kind->first.size());
  if (transform.kind != Kind::kBucket && transform.kind != Kind::kTruncate)
    return text.empty() ? std::optional(transform) : std::nullopt;
  if (!text.ends_with(']')) return std::nullopt;
  const char* end = std::from_chars(text.begin() + 1, text.end(), transform.width).ptr;
  return end == text.end() - 1 && transform.width > 0 ? std::optional(transform) : std::nullopt;
}

bool Transform::Accepts(const Type& source) const {
  auto is = [&](std::initializer_list<TypeId> ids) {
    return std::ranges::contains(ids, source.id);
  };
  using enum TypeId;
  if (!source.children.empty()) return false;
  if (kind == Kind::kBucket) return !is({kBoolean, kFloat, kDouble});
  if (kind == Kind::kTruncate) return is({kInt, kLong, kDecimal, kString, kBinary});
  if (IsTime()) return is({kTimestamp, kTimestampTz}) || (kind != Kind::kHour && is({kDate}));
  return true;
}

Type Transform::ResultType(const Type& source) const {
  if (kind == Kind::kDay) return {.id = TypeId::kDate};
  return kind == Kind::kBucket || IsTime() ? Type{.id = TypeId::kInt} : source;
}

std::optional<std::string> Transform::Apply(const Type& source, const arrow::Array& values,
                                            int64_t row) const {
  if (kind == Kind::kVoid || values.IsNull(row)) return std::nullopt;
  return Apply(source, Encode(source, values, row));
}

std::string Transform::Apply(const Type& source, std::string value) const {
  if (kind == Kind::kIdentity) return value;
  if (kind == Kind::kTruncate) return Truncate(source, std::move(value), width);
  if (IsTime()) return BytesOf(static_cast<int32_t>(TimeUnits(kind, source, DecodeInteger(value))));
  // An int is hashed as a long, so that its bucket survives a promotion.
  if (source.id == TypeId::kInt || source.id == TypeId::kDate)
    value = BytesOf(DecodeInteger(value));
  return BytesOf(static_cast<int32_t>(Murmur3(value) & 0x7fff'ffff) % width);
}

}  // namespace tarn::iceberg
