#include "formats/cell.h"

#include <algorithm>
#include <array>
#include <cfloat>
#include <charconv>
#include <cmath>

#include "core/text.h"

namespace tarn {
namespace {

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

// Whether `value` prints as `text`, with the fewest digits or with as many as that has.
bool HoldsAllDigits(double value, std::string_view text) {
  std::string digits = SignificantDigits(text);
  std::array<char, 64> printed{};
  auto matches = [&](auto... precision) {
    auto [end, failure] = std::to_chars(printed.begin(), printed.end(), value,
                                        std::chars_format::scientific, precision...);
    return failure == std::errc() && SignificantDigits({printed.begin(), end}) == digits;
  };
  return matches() || matches(static_cast<int>(digits.size()) - 1);
}

Cell ReadInteger(std::string_view text, size_t digits) {
  Cell cell{.kind = kLong};
  if (std::from_chars(text.begin(), text.end(), cell.integer).ec != std::errc())
    return {.kind = digits <= kDecimalDigits ? kHugeInteger : kText};
  if (cell.integer >= -kLargestSmallInteger && cell.integer <= kLargestSmallInteger)
    cell.kind = kSmallInteger;
  return cell;
}

// "-12.5e3". A leading zero or plus marks a code or a telephone number.
Cell ReadPlainNumber(std::string_view text) {
  std::string_view rest = text.substr(text.starts_with('-') ? 1 : 0);
  size_t digits = CountDigits(rest);
  if (digits > 1 && rest.front() == '0') return {};
  rest.remove_prefix(digits);
  if (rest.empty()) return digits == 0 ? Cell() : ReadInteger(text, digits);
  if (rest.front() == '.') {
    size_t fraction = CountDigits(rest.substr(1));
    if (fraction == 0) return {};
    digits += fraction;
  } else if (digits == 0 || (rest.front() != 'e' && rest.front() != 'E')) {
    return {};
  }
  Cell cell{.kind = kFraction};
  auto [end, failure] = std::from_chars(text.begin(), text.end(), cell.real);
  if (failure != std::errc() || end != text.end()) return {};
  bool surely_held = digits <= DBL_DIG && std::fpclassify(cell.real) != FP_SUBNORMAL;
  return surely_held || HoldsAllDigits(cell.real, text) ? cell : Cell();
}

// The digits of "1,234,567". Nothing unless `mark` parts them in threes.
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

// "−1.234,5"
Cell ReadLocalNumber(std::string_view text, bool decimal_comma) {
  std::string plain;
  for (std::string_view minus : {"-", "\u2212"}) {
    if (!plain.empty() || !text.starts_with(minus)) continue;
    plain = "-";
    text.remove_prefix(minus.size());
  }
  std::string_view whole = text.substr(0, text.find(decimal_comma ? ',' : '.'));
  bool has_fraction = whole.size() < text.size();
  std::optional<std::string> digits;
  if (!whole.empty() && CountDigits(whole) == whole.size()) digits = whole;
  for (std::string_view mark : {decimal_comma ? "." : ",", "\u00a0", "\u202f", "'", "\u2019"}) {
    if (!digits) digits = Ungroup(whole, mark);
  }
  // Without a fraction, these would as well be a telephone number and an IP address.
  if (!digits && has_fraction) digits = Ungroup(whole, " ");
  if (!digits || (!has_fraction && std::ranges::count(whole, '.') == 3)) return {};
  plain += *digits;
  if (has_fraction) plain.append(".").append(text.substr(whole.size() + 1));
  Cell cell = ReadPlainNumber(plain);
  return cell.kind == kHugeInteger ? Cell() : cell;
}

Cell ReadBoolean(std::string_view text) {
  auto is = [&](std::string_view word) {
    return std::ranges::equal(text, word, [](char c, char lower) { return (c | ' ') == lower; });
  };
  bool yes = is("true");
  return yes || is("false") ? Cell{.kind = kBoolean, .integer = yes ? 1 : 0} : Cell();
}

}  // namespace

Cell ReadCell(std::string_view text, Spelling spelling, Notation notation) {
  if (spelling == Spelling::kString) return ReadMoment(text, std::nullopt);
  if (spelling == Spelling::kPlain) return {};
  if (!text.empty() && (text.front() <= ' ' || text.back() <= ' ')) text = Trim(text);
  if (text.empty()) return {.kind = kNoKind};
  bool is_local = spelling == Spelling::kCell && notation.decimal_comma && text.contains('.');
  Cell cell = is_local ? Cell() : ReadPlainNumber(text);
  if (cell.kind == kText) cell = ReadBoolean(text);
  if (cell.kind != kText || spelling == Spelling::kLiteral) return cell;
  cell = ReadMoment(text, notation.date_order);
  return cell.kind == kText ? ReadLocalNumber(text, notation.decimal_comma) : cell;
}

}  // namespace tarn
