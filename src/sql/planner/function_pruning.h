// Prunes by a condition that computes something from one column, such as year(day) = 2024. DuckDB
// evaluates the condition for a few values that stand for each range.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "lake/read/row_summary.h"
#include "sql/engine/engine.h"
#include "sql/engine/expression.h"

namespace tarn::sql {

// The column of a condition that reads no other, and that calls only functions which always give
// the same result for the same arguments. Null for any other condition.
const Expression* OnlyColumn(const Expression& condition);

// For each range of the condition's only column, which has that type, whether one of its rows may
// meet the condition. `is_utc` says whether the session's time zone is UTC.
std::vector<bool> MayMatchByFunction(Engine& engine, bool is_utc, const Expression& condition,
                                     const iceberg::Type& type,
                                     std::span<const lake::ColumnRange> ranges);

}  // namespace tarn::sql
