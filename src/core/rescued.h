// `_tarn_rescued` keeps the exact source text of values that their column's type cannot hold.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "core/arrow.h"

namespace tarn {

inline constexpr std::string_view kRescuedColumn = "_tarn_rescued";

// One row's rescued values, by column name. Stored as a JSON object, or as null when empty.
using Rescued = std::map<std::string, std::string>;

Rescued ReadRescued(const arrow::Array& column, int64_t row);
void AppendRescued(const Rescued& rescued, arrow::StringBuilder& builder);

}  // namespace tarn
