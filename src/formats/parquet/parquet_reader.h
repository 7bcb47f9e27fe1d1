// Reads selected rows of a table's Parquet files, matching columns by id.
#pragma once

#include <functional>
#include <map>
#include <roaring/roaring.hh>
#include <span>
#include <string>

#include "core/arrow.h"
#include "storage/storage.h"

namespace tarn {

// Positions of rows within one file.
using RowSet = roaring::Roaring;

// Rows [0, count).
RowSet AllRows(int64_t count);

// Receives rows in file order, with the position of each.
using RowConsumer = std::function<void(const BatchPtr& rows, std::span<const uint32_t> positions)>;

// Reads the `wanted` rows in batches of bounded bytes. In a row group that is no larger than Tarn's
// own, it decodes only the pages that hold those rows. Columns are matched to `schema` by id: one
// that the file lacks is null, and a narrower one is widened. Passing the file's `size` saves a
// request.
void ReadParquetRows(const Storage& storage, const std::string& location, const SchemaPtr& schema,
                     const RowSet& wanted, const RowConsumer& consume,
                     std::optional<int64_t> size = {});

// The file's top-level columns by name, with their ids, or -1 where they have none.
std::map<std::string, int> ReadParquetColumns(const Storage& storage, const std::string& location,
                                              std::optional<int64_t> size = {});

}  // namespace tarn
