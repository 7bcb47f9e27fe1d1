// Reads each value once, for the columns that programs write: only plain numbers, only ISO dates
// and timestamps, or only booleans. It needs nothing but the batch, so it runs on the pool. Survey
// and Convert then use its result, and give the same as they would without it.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "formats/records.h"

namespace tarn {

struct ParsedColumn {
  // What was read. The result no longer counts once the column has other values, such as hashes.
  ArrayPtr texts;
  Spelling spelling = Spelling::kCell;
  // The values as they read with a decimal point, in the narrowest type.
  ArrayPtr values;
  // In ascending order, the first row of each form. Texts of one form, like 12.5 and 3.25, teach a
  // Survey the same in every notation, so it needs to read only these rows.
  std::vector<int32_t> examples;
};

// Returns null unless the column is of one of the three sorts.
std::shared_ptr<const ParsedColumn> ParseColumn(const RawColumn& column);

// Sets `parsed` in each column, unless there are too few rows to gain by it.
void ParseColumns(Records& records);

// The column's `parsed`, or null if it has none or has changed since.
const ParsedColumn* ParsedOf(const RawColumn& column);

}  // namespace tarn
