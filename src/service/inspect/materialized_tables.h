// Reads the tables of materializations without delivering anything.
#pragma once

#include "pipelines/materializations/materialization.h"
#include "project/project.h"
#include "service/result_table.h"

namespace tarn::service {

// Calls `visit` for each table of a materialization, with null for a table that the lake lacks. A
// failure is logged, marks `result` as failed, and stops only that table.
void ForEachCollection(const project::Project& project, lake::Lake& lake,
                       const pipelines::MaterializationOptions& options, ResultTable& result,
                       const std::function<void(sql::Scratch&, const pipelines::Binding&,
                                                pipelines::Collection*)>& visit);

struct WarehouseSearch {
  bool reached_all = true;  // False if a warehouse could not be searched. The cause is logged.
  // Set if a warehouse has past rows in which a searched column no longer has comparable values.
  std::optional<Error> gap;
};

// Calls `search` for each warehouse that keeps rows of the table as soft-deleted or as delta
// updates. `is_searched` says which columns the search depends on.
WarehouseSearch SearchWarehouses(const project::Project& project, lake::Lake& lake,
                                 const state::TableEntry& table,
                                 const std::function<bool(const iceberg::Field&)>& is_searched,
                                 const std::function<void(pipelines::Delivery&)>& search);

}  // namespace tarn::service
