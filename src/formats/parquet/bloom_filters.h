// Searches the Bloom filters of a Parquet file's row groups.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "formats/parquet/parquet_file.h"

namespace parquet {
class ColumnDescriptor;
}

namespace tarn {

// The hashes that a filter of `column` has for those `values` that are not null. Returns nullopt if
// the column has another type than the values, as after a promotion.
std::optional<std::vector<uint64_t>> FilterHashes(const parquet::ColumnDescriptor& column,
                                                  const arrow::Array& values);

// The rows of the row groups that may have, in each column, one of its `wanted` values that is not
// null. `wanted` is by the id of a top-level column. Returns nullopt if no filter applies.
std::optional<RowSet> RowsPassingFilters(const ParquetFile& file,
                                         const std::map<int, ArrayPtr>& wanted);

}  // namespace tarn
