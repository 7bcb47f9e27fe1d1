// Narrows a search in a Parquet file by the bounds of its row groups and pages.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "formats/parquet/parquet_file.h"

namespace tarn {

// Whether a wanted value may lie between the bounds, which are in Parquet's plain encoding.
using BoundsTest = std::function<bool(std::string_view lower, std::string_view upper)>;

// The rows that may have a value that passes its test in each of the columns. `tests` are by the id
// of a top-level column of a primitive type. A NULL passes no test.
RowSet RowsWithinBounds(const ParquetFile& file, const std::map<int, BoundsTest>& tests);

// The least and greatest values of a top-level column that is ordered by its bytes. Returns nullopt
// if the footer does not have them.
std::optional<std::pair<std::string, std::string>> BytesBounds(const ParquetFile& file,
                                                               int field_id);

}  // namespace tarn
