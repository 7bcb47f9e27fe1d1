// Gives Arrow's Parquet reader only the wanted rows of a column, or few more.
#pragma once

#include <parquet/column_reader.h>

#include <memory>
#include <span>
#include <vector>

#include "formats/parquet/wanted_pages.h"

namespace tarn {

// The rows that are wanted of one column chunk, and where they lie among those that were decoded.
struct PageSelection {
  std::span<const int32_t> wanted;  // Within the row group, ascending.
  std::vector<int32_t> decoded_at;
};

// Reads `runs`, of a column that is not nested. It skips the pages that have no wanted row, and
// applies ThinPage to those that have few. It fills in `selection`, which must outlive it.
std::unique_ptr<parquet::PageReader> OpenSelectivePages(std::vector<PageRun> runs,
                                                        const parquet::ColumnDescriptor& column,
                                                        arrow::Compression::type codec,
                                                        PageSelection& selection);

}  // namespace tarn
