// Arrow's compute kernels.
#pragma once

#include <cstdint>
#include <vector>

#include "core/arrow.h"

namespace tarn {

// Comes before any use of a kernel. Loading them is not safe beside a thread that looks one up, so
// every such thread waits for it here.
void LoadKernels();

// For each row, its place in the order of all the columns. NaN is above every number, and null
// above everything. `descending` has an entry for each column.
std::vector<int32_t> SortRanks(const arrow::RecordBatchVector& rows,
                               const std::vector<bool>& descending);

}  // namespace tarn
