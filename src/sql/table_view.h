#pragma once

#include <string>

#include "lake/table.h"

namespace tarn::sql {

// A DuckDB query that gives the rows of the table: its files read by field id, each filtered by a
// bitmap of its deleted rows.
std::string ScanQuery(const lake::Table& table);

}  // namespace tarn::sql
