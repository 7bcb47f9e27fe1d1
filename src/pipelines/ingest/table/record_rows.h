// Converts records to the rows of a table.
#pragma once

#include <algorithm>
#include <span>

#include "formats/records.h"
#include "pipelines/table/mapping.h"

namespace tarn::pipelines {

// Calls `visit` with the start and length of slices of rows, each small enough to hold in memory
// with a value or a null in all `width` columns.
void ForEachSlice(int64_t rows, size_t width, const auto& visit) {
  int64_t step = kBatchCells / std::max<int64_t>(static_cast<int64_t>(width), 1);
  for (int64_t begin = 0; begin < rows; begin += step) visit(begin, std::min(step, rows - begin));
}

// A slice of `columns` in the table's types. `schema` is the ChangeSchema of the mapping's layout.
// A column of the table that `columns` lack is null.
BatchPtr ToRows(const Mapping& mapping, const SchemaPtr& schema, std::span<const RawColumn> columns,
                int64_t begin, int64_t count);

// Whether the mapping has each of the columns, with all of its evidence.
bool Covers(const Mapping& mapping, std::span<const RawColumn> columns);

}  // namespace tarn::pipelines
