#include "core/quantity.h"

#include <algorithm>
#include <charconv>
#include <ranges>

#include "core/text.h"

namespace tarn {

std::optional<int64_t> ParseQuantity(const std::string& text, const Units& units) {
  int32_t number = -1;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
  auto unit = units.find(AsciiLower(Trim(end)));
  if (number < 0 || unit == units.end()) return std::nullopt;
  constexpr int64_t kOverACenturyInMillis = int64_t{1} << 42;
  int64_t largest =
      std::max(kOverACenturyInMillis, 1024 * std::ranges::max(std::views::values(units)));
  if (number > largest / unit->second) return std::nullopt;
  return number * unit->second;
}

}  // namespace tarn
