// The specification's binary form of single values, which bounds and partition values are kept in.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "iceberg/schema.h"

namespace tarn::iceberg {

// How many characters or bytes of a string or binary bound are kept.
inline constexpr size_t kBoundLength = 16;

// Little-endian.
std::string BytesOf(auto number) { return {reinterpret_cast<const char*>(&number), sizeof number}; }

// `value` is of `type` or, for a decimal, of any width.
std::string EncodeValue(const Type& type, const arrow::Scalar& value);

// These read either width, because a bound keeps its old width after a promotion.
int64_t DecodeInteger(std::string_view bytes);
double DecodeReal(std::string_view bytes);

// Orders two encoded values of `type`, neither of them NaN.
bool ValueLess(const Type& type, std::string_view a, std::string_view b);
bool IsNan(const Type& type, std::string_view bytes);

// The size of the first `length` characters of a string or bytes of a binary. Other values are
// whole.
size_t PrefixSize(const Type& type, std::string_view value, size_t length);

// A short value that is no greater, or no less, than the one given. A value that begins with the
// greatest characters there are has no short upper bound.
std::string ShortLowerBound(const Type& type, std::string value);
std::optional<std::string> ShortUpperBound(const Type& type, std::string value);

// Big-endian two's complement, widened to `size` bytes or narrowed to the fewest.
std::string WidenDecimal(std::string_view bytes, size_t size);
std::string NarrowDecimal(std::string_view bytes);

}  // namespace tarn::iceberg
