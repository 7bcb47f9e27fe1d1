#pragma once

#include <span>
#include <string>

#include "lake/table.h"
#include "sql/file_gateway.h"

namespace tarn::sql {

// A DuckDB query that gives the rows of the table: its files read by field id, each filtered by a
// bitmap of its deleted rows.
std::string ScanQuery(const Storage& storage, const lake::Table& table, FileGateway& gateway);

// Every row of `files`, deleted or not, with two more columns: the index of its file as
// `_tarn_file`, and its position as `_tarn_row`.
std::string LocatedRowsQuery(const iceberg::TableMetadata& table,
                             std::span<const iceberg::DataFile> files, FileGateway& gateway);

// Throws if the table has columns that such a query could get wrong.
void RequireScannable(const iceberg::TableMetadata& table);

}  // namespace tarn::sql
