#pragma once

#include <span>
#include <string>

#include "lake/table/table.h"
#include "sql/engine/engine.h"
#include "sql/engine/version/plan_probe.h"

namespace tarn::sql {

// A DuckDB query that gives the live rows of the `chosen` files of the table, as one scan. It is
// valid until Engine::ForgetScans. If `located`, it has two more columns: the index of a row's file
// as `_tarn_file`, and its position as `_tarn_row`.
//
// DuckDB may test a condition before it drops the deleted rows. So the scan keeps out the
// conditions that can fail: a deleted value must not fail a query. Without a `use`, any can. With
// one, the columns that it does not need are NULL.
std::string ScanQuery(Engine& engine, const Storage& storage, const lake::Table& table,
                      std::span<const size_t> chosen, bool located, const TableUse* use = nullptr);

// Like ScanQuery, but over `files` instead of the table's own.
std::string ScanOfFiles(Engine& engine, const Storage& storage, const lake::Table& table,
                        std::vector<lake::TableFile> files, bool located = false);

// A located scan of every row of `files`, deleted or not.
std::string LocatedRowsQuery(Engine& engine, const Storage& storage,
                             const iceberg::TableMetadata& table,
                             std::span<const iceberg::DataFile> files);

// Whether each of the `chosen` files is known to store its columns in the types that they have now.
bool StoreCurrentTypes(const lake::Table& table, std::span<const size_t> chosen);

// Throws if the table has nested columns that these queries could read wrongly.
void RequireScannable(const iceberg::TableMetadata& table);

}  // namespace tarn::sql
