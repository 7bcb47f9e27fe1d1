#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace tarn {

// How a version 1 data page of a column that is not nested holds its values.
struct PageShape {
  enum class Values : uint8_t { kFixed, kSized, kCodes };

  bool nullable = false;
  Values values = Values::kFixed;
  size_t width = 0;  // Of a fixed value, in bytes.
};

// A page of the same shape with only `rows`, which ascend. Stepping over the others costs far less
// than decoding them. Throws kInvalidInput if the page is damaged.
std::string ThinPage(const PageShape& shape, std::string_view page, std::span<const int32_t> rows);

}  // namespace tarn
