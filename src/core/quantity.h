// Numbers with units, as people write them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace tarn {

using Units = std::map<std::string, int64_t>;  // By their names in lower case.

inline Units TimeUnitsInMillis() {
  return {{"ms", 1}, {"s", 1000}, {"m", 60'000}, {"h", 3'600'000}, {"d", 86'400'000}};
}

// Nothing unless it is a whole number that is neither negative nor huge, and one of the units.
std::optional<int64_t> ParseQuantity(const std::string& text, const Units& units);

}  // namespace tarn
