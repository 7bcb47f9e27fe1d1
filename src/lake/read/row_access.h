// Reads scattered rows of a pending update, and generates row ids for tables that have no key.
#pragma once

#include <span>

#include "lake/commit/table_update.h"
#include "lake/index/key_index.h"

namespace tarn::lake {

// The rows at `locations`, in that order. A location may repeat.
BatchPtr FetchRows(const TableUpdate& update, const SchemaPtr& schema,
                   std::span<const RowLocation> locations);

// A `_fivetran_id` for each of `rows`, which is unique among `rows` and the update's files from
// `first_file` on.
ArrayPtr NewRowIds(const TableUpdate& update, const Layout& layout, const arrow::RecordBatch& rows,
                   size_t first_file = 0);
// The same, for rows whose keys under KeySpec::Content are `contents`.
ArrayPtr NewRowIds(const TableUpdate& update, const Layout& layout, std::span<const Key> contents,
                   size_t first_file = 0);

}  // namespace tarn::lake
