#include "core/quantity.h"

#include <charconv>

#include "core/text.h"

namespace tarn {

std::optional<int64_t> ParseQuantity(const std::string& text, const Units& units) {
  int32_t number = -1;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
  auto unit = units.find(AsciiLower(Trim(end)));
  constexpr int64_t kLargest = int64_t{1} << 42;  // Over a century of milliseconds.
  if (number < 0 || unit == units.end() || number * unit->second > kLargest) return std::nullopt;
  return number * unit->second;
}

}  // namespace tarn
