// Reads rows that are spread over a table, on all cores.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>

#include "lake/table/table.h"

namespace tarn::lake {

// Receives rows of one file in that file's order, with the position of each.
using ScatteredConsumer =
    std::function<void(uint32_t file, const BatchPtr& rows, std::span<const uint32_t> positions)>;

// Reads the `wanted` rows, which are by index in `files`. `consume` gets one batch at a time, on
// any thread and in any order.
//
// A few rows of a row group cost nearly as much as all of them. So a row group from which the
// process reads a few rows again and again gets a RowCopy, if the cache has room.
void ReadScatteredRows(const Files& io, const std::string& table_id,
                       std::span<const TableFile> files, const SchemaPtr& schema,
                       const std::map<uint32_t, RowSet>& wanted, const ScatteredConsumer& consume);

}  // namespace tarn::lake
