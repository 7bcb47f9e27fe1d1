// Rules out the files and manifests whose partitions or bounds show that no row meets a condition.
#pragma once

#include <vector>

#include "lake/index/row_lookup.h"
#include "lake/read/row_summary.h"
#include "sql/engine/engine.h"
#include "sql/engine/expression.h"

namespace tarn::sql {

// The columns of `condition` are those of the table's current schema. The arguments must outlive
// the filter. `is_utc` says whether the session's time zone is UTC.
lake::RowFilter PruningFilter(Engine& engine, bool is_utc, const iceberg::TableMetadata& table,
                              const Expression& condition);

// The indexes of the table's files that have live rows and that the filter wants.
std::vector<size_t> FilesToRead(const lake::Table& table, const lake::RowFilter& filter);

// The searchable columns that the condition limits to a few values each, in the schema's order.
std::vector<lake::WantedValues> RequiredValues(const iceberg::Schema& schema,
                                               const Expression& condition);

}  // namespace tarn::sql
