// Reads numbers as programs write them. The common forms are read inline, since a file may have
// little else.
#pragma once

#include <array>
#include <bit>
#include <cfloat>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "core/text.h"
#include "formats/inference/cell.h"

namespace tarn {

// The digits that a number begins with, after its sign and up to its exponent.
struct NumberDigits {
  uint64_t value = 0;   // Of all digits, as if there were no point. Beyond 19 digits it wraps.
  size_t whole = 0;     // How many stand before the point.
  size_t fraction = 0;  // How many stand after it.
};

// If the next eight bytes are digits, appends them to `value` all at once.
inline bool AddEightDigits(const char* at, uint64_t& value) {
  static_assert(std::endian::native == std::endian::little);
  constexpr uint64_t kEachByte = 0x0101010101010101;
  uint64_t bytes = 0;
  std::memcpy(&bytes, at, sizeof bytes);
  uint64_t digits = bytes - ('0' * kEachByte);
  // A byte's top bit is set in the first if it is below '0', and in the second if it is above '9'.
  if (((digits | (bytes + ((0x7f - '9') * kEachByte))) & (0x80 * kEachByte)) != 0) return false;
  // Each step joins neighbours: digits into pairs, pairs into fours, and those into the number.
  digits = ((digits * 10) + (digits >> 8U)) & 0x00ff00ff00ff00ff;
  digits = ((digits * 100) + (digits >> 16U)) & 0x0000ffff0000ffff;
  value = (value * 100'000'000) + (((digits * 10'000) + (digits >> 32U)) & 0xffffffff);
  return true;
}

// Moves `at` past its digits, appends them to `value`, and returns how many they are.
[[gnu::always_inline]] inline size_t TakeDigits(const char*& at, const char* end, uint64_t& value) {
  const char* begin = at;
  while (end - at >= 8 && AddEightDigits(at, value)) at += 8;
  for (; at != end && IsDigit(*at); ++at) value = (value * 10) + (*at - '0');
  return at - begin;
}

// The rest of ReadPlainNumber, for numbers with many digits or an exponent.
Cell ReadLongNumber(std::string_view text, NumberDigits digits);

// Reads a number like "-12.5e3". One with a leading zero is a code, and stays text.
[[gnu::always_inline]] inline Cell ReadPlainNumber(std::string_view text) {
  static constexpr std::array<double, DBL_DIG + 1> kPowers = {
      1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
  bool is_negative = text.starts_with('-');
  const char* first = text.begin() + (is_negative ? 1 : 0);
  const char* at = first;
  NumberDigits digits;
  digits.whole = TakeDigits(at, text.end(), digits.value);
  if (digits.whole > 1 && *first == '0') return {};
  if (at != text.end() && *at == '.') {
    ++at;
    digits.fraction = TakeDigits(at, text.end(), digits.value);
    if (digits.fraction == 0) return {};
  }
  size_t count = digits.whole + digits.fraction;
  if (count == 0 || (at != text.end() && *at != 'e' && *at != 'E')) return {};
  if (count > DBL_DIG || at != text.end()) return ReadLongNumber(text, digits);
  auto size = static_cast<int64_t>(digits.value);
  if (digits.fraction == 0) {
    return {.kind = kSmallInteger,
            .hints = is_negative ? kSurelyNumber : kNoHint,
            .integer = is_negative ? -size : size};
  }
  // A double holds both operands exactly, so the quotient is the nearest double to the number.
  double real = static_cast<double>(size) / kPowers[digits.fraction];
  return {.kind = kFraction, .hints = kSurelyNumber, .real = is_negative ? -real : real};
}

}  // namespace tarn
