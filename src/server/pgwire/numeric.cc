#include "server/pgwire/numeric.h"

#include <algorithm>
#include <charconv>
#include <format>
#include <vector>

#include "core/text.h"
#include "server/pgwire/message.h"

namespace tarn::pgwire {
namespace {

constexpr int kGroup = 4;
constexpr uint16_t kNegative = 0x4000;
constexpr uint16_t kNan = 0xC000;
constexpr uint16_t kInfinity = 0xD000;
constexpr uint16_t kMinusInfinity = 0xF000;
constexpr int64_t kMostDigits = 38;

Refusal TooManyDigits() {
  return {"22003", "a numeric parameter has over 38 digits", "Round it, or send it as a double."};
}

// The parts before and after `mark`, which may be absent.
std::pair<std::string_view, std::string_view> Cut(std::string_view text, char mark) {
  size_t at = text.find(mark);
  return {text.substr(0, at), at == std::string_view::npos ? "" : text.substr(at + 1)};
}

bool TakeSign(std::string_view& text) {
  bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  return negative;
}

bool AreDigits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

}  // namespace

void PutNumeric(std::string& out, std::string_view text) {
  bool negative = TakeSign(text);
  auto [whole, fraction] = Cut(text, '.');
  std::string digits((kGroup - (whole.size() % kGroup)) % kGroup, '0');
  digits += whole;
  int64_t weight = (std::ssize(digits) / kGroup) - 1;
  digits.append(fraction).append((kGroup - (fraction.size() % kGroup)) % kGroup, '0');
  std::string_view groups = digits;
  for (; groups.starts_with("0000"); --weight) groups.remove_prefix(kGroup);
  while (groups.ends_with("0000")) groups.remove_suffix(kGroup);

  Put(out, static_cast<int16_t>(groups.size() / kGroup));
  Put(out, static_cast<int16_t>(groups.empty() ? 0 : weight));
  Put<uint16_t>(out, negative && !groups.empty() ? kNegative : 0);
  Put(out, static_cast<int16_t>(fraction.size()));
  for (; !groups.empty(); groups.remove_prefix(kGroup)) {
    int16_t group = 0;
    std::from_chars(groups.data(), groups.data() + kGroup, group);
    Put(out, group);
  }
}

std::string NumericText(std::string_view binary) {
  Fields fields(binary);
  int count = fields.Take<uint16_t>();
  int weight = fields.Take<int16_t>();
  auto sign = fields.Take<uint16_t>();
  int scale = fields.Take<uint16_t>();
  std::vector<uint16_t> groups(count);
  for (uint16_t& group : groups) group = fields.Take<uint16_t>();
  fields.ExpectEnd();
  if (sign == kNan) return "NaN";
  if (sign == kInfinity) return "Infinity";
  if (sign == kMinusInfinity) return "-Infinity";
  if ((sign != 0 && sign != kNegative) ||
      std::ranges::any_of(groups, [](uint16_t group) { return group > 9999; }))
    throw Refusal("22P03", "a numeric parameter is malformed");
  if (weight > kMostDigits || scale > 1000) throw TooManyDigits();

  auto group = [&](int power) {
    int index = weight - power;
    return std::format("{:04}", index >= 0 && index < count ? groups[index] : 0);
  };
  std::string whole;
  for (int power = std::max(weight, 0); power >= 0; --power) whole += group(power);
  whole.erase(0, std::min(whole.find_first_not_of('0'), whole.size() - 1));
  std::string fraction;
  for (int power = -1; std::ssize(fraction) < scale; --power) fraction += group(power);
  fraction.resize(scale);
  return std::format("{}{}{}{}", sign == kNegative ? "-" : "", whole, scale > 0 ? "." : "",
                     fraction);
}

std::string NumericLiteral(std::string_view text) {
  std::string lower = AsciiLower(Trim(text));
  std::string_view number = lower;
  bool negative = TakeSign(number);
  if (number == "nan" || number == "inf" || number == "infinity")
    return std::format("CAST({} AS DOUBLE)", QuoteLiteral(lower));
  auto [mantissa, power] = Cut(number, 'e');
  auto [whole, fraction] = Cut(mantissa, '.');
  std::string digits = std::string(whole).append(fraction);
  bool shrinks = TakeSign(power);
  if (!AreDigits(digits) || (number.contains('e') && !AreDigits(power)))
    throw Refusal("22P02", "a numeric parameter is not a number");
  if (power.size() > 4) throw TooManyDigits();
  int64_t exponent = 0;
  std::from_chars(power.begin(), power.end(), exponent);

  int64_t scale = std::ssize(fraction) + (shrinks ? exponent : -exponent);
  if (scale < 0) digits.append(-std::exchange(scale, 0), '0');
  digits.erase(0, digits.find_first_not_of('0'));
  if (std::ssize(digits) < scale) digits.insert(0, scale - digits.size(), '0');
  for (; std::ssize(digits) > kMostDigits && scale > 0 && digits.ends_with('0'); --scale)
    digits.pop_back();
  if (std::ssize(digits) > kMostDigits) throw TooManyDigits();
  size_t precision = std::max<size_t>(digits.size(), 1);
  if (scale > 0) digits.insert(digits.size() - scale, ".");
  return std::format("CAST('{}{}{}' AS DECIMAL({},{}))", negative ? "-" : "",
                     digits.empty() || digits.starts_with('.') ? "0" : "", digits, precision,
                     scale);
}

}  // namespace tarn::pgwire
