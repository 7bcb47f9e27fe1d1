#include "formats/inference/cell.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cfloat>
#include <charconv>
#include <cmath>

#include "core/text.h"
#include "formats/inference/plain_number.h"

namespace tarn {
namespace {

constexpr size_t kTelephoneDigits = 7;  // The fewest digits in a telephone number.

size_t CountDigits(std::string_view text) {
  return std::ranges::find_if_not(text, IsDigit) - text.begin();
}

std::string SignificantDigits(std::string_view number) {
  std::string digits;
  for (char c : number.substr(0, number.find_first_of("eE"))) {
    if (IsDigit(c) && (c != '0' || !digits.empty())) digits += c;
  }
  digits.erase(digits.find_last_not_of('0') + 1);
  return digits;
}

Cell ReadLongInteger(std::string_view text, NumberDigits digits) {
  constexpr size_t kDigitsThatFit = 18;
  bool is_negative = text.starts_with('-');
  Cell cell{.kind = kLong, .hints = is_negative ? kSurelyNumber : kNoHint};
  if (digits.whole <= kDigitsThatFit) {
    cell.integer = static_cast<int64_t>(digits.value) * (is_negative ? -1 : 1);
  } else if (std::from_chars(text.begin(), text.end(), cell.integer).ec != std::errc()) {
    return {.kind = digits.whole <= kDecimalDigits ? kHugeInteger : kText};
  }
  if (cell.integer >= -kLargestSmallInteger && cell.integer <= kLargestSmallInteger)
    cell.kind = kSmallInteger;
  return cell;
}

// Whether `value`, rounded to the number's last digit, is the number. This proves HoldsAllDigits
// without printing the value. `number` has no exponent. It is false also if it cannot tell.
bool RoundsTo(double value, std::string_view number, NumberDigits digits) {
  using Wide = unsigned __int128;
  constexpr size_t kMostDigits = 19;
  constexpr size_t kMostFraction = 22;  // So that the products below have at most 127 bits.
  static constexpr auto kPowers = [] {
    std::array<Wide, kMostFraction + 1> powers{1};
    for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
    return powers;
  }();
  size_t first = 0;
  while (first < number.size() && (number[first] < '1' || number[first] > '9')) ++first;
  size_t significant = std::min(number.size() - first, digits.whole + digits.fraction);
  if (significant == 0 || significant > kMostDigits || digits.fraction > kMostFraction)
    return false;
  // The value is `mantissa` / 2^`shift`.
  constexpr int kStoredBits = DBL_MANT_DIG - 1;
  auto bits = std::bit_cast<uint64_t>(std::abs(value));
  uint64_t mantissa = (bits % (uint64_t{1} << kStoredBits)) + (uint64_t{1} << kStoredBits);
  int shift = DBL_MAX_EXP - 1 + kStoredBits - static_cast<int>(bits >> kStoredBits);
  if (shift < 1) return false;
  Wide held = mantissa * kPowers[digits.fraction];
  Wide written = Wide{digits.value} << shift;
  return std::max(held, written) - std::min(held, written) < Wide{1} << (shift - 1);
}

// Returns the digits of a number like "1,234,567", or nothing unless `mark` groups them in threes.
std::optional<std::string> Ungroup(std::string_view whole, std::string_view mark) {
  size_t first = CountDigits(whole);
  if (first == 0 || first > 3 || whole.front() == '0') return std::nullopt;
  std::string digits(whole.substr(0, first));
  for (whole.remove_prefix(first); !whole.empty(); whole.remove_prefix(mark.size() + 3)) {
    if (!whole.starts_with(mark) || CountDigits(whole.substr(mark.size())) != 3)
      return std::nullopt;
    digits += whole.substr(mark.size(), 3);
  }
  return digits;
}

bool IsExponent(std::string_view text) {
  text.remove_prefix(1);
  if (text.starts_with('+') || text.starts_with('-')) text.remove_prefix(1);
  return !text.empty() && CountDigits(text) == text.size();
}

// Reads a number as people write it, like "−1.234,5" or "+1.5".
Cell ReadLocalNumber(std::string_view text, bool decimal_comma) {
  std::optional<std::string> plain = PlainNumber(text, decimal_comma);
  Cell cell = plain ? ReadPlainNumber(*plain) : Cell();
  if (cell.kind == kHugeInteger || cell.kind == kText) return {};
  if (!text.starts_with('+')) return cell;
  // Telephone numbers are written as +4912345 and as +1.5551234567.
  if (CountDigits(text.substr(1)) >= kTelephoneDigits && cell.kind != kFraction) return {};
  size_t point = text.find('.');
  bool may_be_dialled =
      point != std::string_view::npos && CountDigits(text.substr(point + 1)) >= kTelephoneDigits;
  if (cell.kind != kFraction || may_be_dialled) cell.hints = kPlusSign;
  return cell;
}

}  // namespace

Cell ReadLongNumber(std::string_view text, NumberDigits digits) {
  size_t count = digits.whole + digits.fraction;
  std::string_view exponent =
      text.substr((text.starts_with('-') ? 1 : 0) + count + (digits.fraction > 0 ? 1 : 0));
  if (exponent.empty() && digits.fraction == 0) return ReadLongInteger(text, digits);
  bool is_bare =
      IsDigit(text.front()) && digits.fraction == 0 && CountDigits(exponent.substr(1)) > 0;
  Cell cell{.kind = kFraction, .hints = is_bare ? kBareExponent : kSurelyNumber};
  auto [end, failure] = std::from_chars(text.begin(), text.end(), cell.real);
  if (failure != std::errc() || end != text.end()) return {};
  bool surely_held = (count <= DBL_DIG && std::fpclassify(cell.real) != FP_SUBNORMAL) ||
                     (exponent.empty() && RoundsTo(cell.real, text, digits));
  return surely_held || HoldsAllDigits(cell.real, text) ? cell : Cell();
}

Cell ReadBoolean(std::string_view text) {
  // The first four letters are compared at once, without a branch on which word it is.
  constexpr auto kWord = [](std::array<char, 4> word) { return std::bit_cast<uint32_t>(word); };
  if (text.size() != 4 && text.size() != 5) return {};
  uint32_t start = kWord({text[0], text[1], text[2], text[3]}) | kWord({' ', ' ', ' ', ' '});
  bool yes = text.size() == 4;
  if (start != (yes ? kWord({'t', 'r', 'u', 'e'}) : kWord({'f', 'a', 'l', 's'})) ||
      (text.back() | ' ') != 'e')
    return {};
  return {.kind = kBoolean, .integer = yes ? 1 : 0};
}

template <typename Float>
bool HoldsAllDigits(Float value, std::string_view number) {
  std::string digits = SignificantDigits(number);
  std::array<char, 64> printed{};
  auto matches = [&](auto... precision) {
    auto [end, failure] = std::to_chars(printed.begin(), printed.end(), value,
                                        std::chars_format::scientific, precision...);
    return failure == std::errc() && SignificantDigits({printed.begin(), end}) == digits;
  };
  return matches() || matches(static_cast<int>(digits.size()) - 1);
}

template bool HoldsAllDigits(float value, std::string_view number);
template bool HoldsAllDigits(double value, std::string_view number);

std::optional<std::string> PlainNumber(std::string_view text, bool decimal_comma) {
  std::string plain;
  for (std::string_view sign : {"-", "\u2212", "+"}) {
    if (!text.starts_with(sign)) continue;
    if (sign != "+") plain = "-";
    text.remove_prefix(sign.size());
    break;
  }
  std::string_view exponent = text.substr(std::min(text.find_first_of("eE"), text.size()));
  if (!exponent.empty() && !IsExponent(exponent)) return std::nullopt;
  text.remove_suffix(exponent.size());
  std::string_view whole = text.substr(0, text.find(decimal_comma ? ',' : '.'));
  bool has_fraction = whole.size() < text.size();
  std::string_view fraction = has_fraction ? text.substr(whole.size() + 1) : "";
  if ((has_fraction ? fraction : whole).empty() || CountDigits(fraction) < fraction.size())
    return std::nullopt;
  std::optional<std::string> digits;
  if (CountDigits(whole) == whole.size()) digits = whole;
  for (std::string_view mark : {decimal_comma ? "." : ",", "\u00a0", "\u202f", "'", "\u2019"}) {
    if (!digits) digits = Ungroup(whole, mark);
  }
  // Without a fraction, 123 456 789 may be a telephone number, and 192.168.100.200 an IP address.
  if (!digits && has_fraction) digits = Ungroup(whole, " ");
  if (!digits || (!has_fraction && std::ranges::count(whole, '.') == 3)) return std::nullopt;
  plain += *digits;
  if (has_fraction) plain.append(".").append(fraction);
  return plain.append(exponent);
}

Cell ReadCell(std::string_view text, Spelling spelling, Notation notation) {
  if (spelling == Spelling::kString) return ReadIsoMoment(text);
  if (spelling == Spelling::kPlain) return {};
  if (!text.empty() && (text.front() <= ' ' || text.back() <= ' ')) text = Trim(text);
  if (text.empty()) return {.kind = kNoKind};
  bool is_local = spelling == Spelling::kCell && notation.decimal_comma && text.contains('.');
  Cell cell = is_local ? Cell() : ReadPlainNumber(text);
  if (cell.kind == kText) cell = ReadBoolean(text);
  if (cell.kind != kText || spelling == Spelling::kLiteral) return cell;
  cell = ReadLocalMoment(text, notation, /*is_declared=*/false);
  return cell.kind == kText ? ReadLocalNumber(text, notation.decimal_comma) : cell;
}

}  // namespace tarn
