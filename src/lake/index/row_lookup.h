// Reads the few rows that have given values, without scanning whole row groups.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lake/table/table.h"

namespace tarn::lake {

// A column, and the values that it must have one of.
struct WantedValues {
  iceberg::Field field;
  std::vector<std::string> values;  // Encoded as in iceberg/bounds.h, and sorted bytewise.
};

struct FoundRows {
  BatchPtr rows;
  std::vector<RowLocation> locations;
};

// Whether LookUpRows can search by the column.
bool IsSearchable(const iceberg::Field& field);

// The `columns` of the live rows of the `chosen` files that have the `wanted` values, and perhaps
// of a few others. It finds them through the key indexes that are in the cache, or else through the
// bounds of the files' pages. Returns nullopt if a scan would do better, or if only a scan reads
// the table right.
std::optional<FoundRows> LookUpRows(const Files& io, const Table& table,
                                    std::span<const size_t> chosen,
                                    std::span<const WantedValues> wanted,
                                    const std::vector<iceberg::Field>& columns);

}  // namespace tarn::lake
