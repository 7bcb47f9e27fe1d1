// Narrows a search in a Parquet file by the bounds of its row groups and pages.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "formats/parquet/parquet_reader.h"

namespace tarn {

// Whether a wanted value may lie between the bounds, which are in Parquet's plain encoding.
using BoundsTest = std::function<bool(std::string_view lower, std::string_view upper)>;

// The rows that may have a value that passes its test in each of the columns. `tests` are by the id
// of a top-level column of a primitive type. A NULL passes no test.
RowSet RowsWithinBounds(const Storage& storage, const std::string& location,
                        const std::map<int, BoundsTest>& tests);

}  // namespace tarn
