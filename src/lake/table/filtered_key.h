// Records in a table's metadata which columns make up its key, so that whatever writes its files
// can give them Bloom filters.
#pragma once

#include <vector>

#include "iceberg/table_metadata.h"
#include "lake/table/layout.h"

namespace tarn::lake {

// A key of one integer is not recorded: its bounds nearly always serve, and its index is small.
void SetFilteredKey(const Layout& layout, iceberg::TableMetadata& table);

// The key's field ids. Empty if none are recorded.
std::vector<int> FilteredKeyOf(const iceberg::TableMetadata& table);

}  // namespace tarn::lake
