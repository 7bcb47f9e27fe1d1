// Chooses the column of a file that gets Bloom filters, by which a search for a key can skip it.
#pragma once

#include <optional>
#include <span>

#include "core/arrow.h"

namespace tarn {

// The share of absent values that a filter may let pass. That takes about two bytes for each row.
inline constexpr double kFilterPassShare = 0.002;

// `schema`, with a note for the Parquet writer that these columns make up the table's key.
SchemaPtr WithKeyColumns(const SchemaPtr& schema, std::span<const int> field_ids);

// The index of the key column that has the most distinct values in `sample`. Returns nullopt if no
// filter would repay its bytes: if every key column repeats its values, or if one of them ascends,
// so that its bounds tell the files apart.
std::optional<int> FilteredColumn(const arrow::RecordBatch& sample);

}  // namespace tarn
