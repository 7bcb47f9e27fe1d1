// Asks DuckDB's optimizer which conditions reach each table of a query. The query reads
// placeholders, which have the tables' columns but no files and no statistics.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sql/engine/engine.h"
#include "sql/engine/expression.h"

namespace tarn::sql {

// How a query uses one placeholder.
struct TableUse {
  // The query's result does not change if the rows that fail this are left out.
  Expression condition = Operation("OR", {});
  std::set<size_t> columns;  // The columns whose values matter.
  // The columns of the conditions that DuckDB pushes into the scan although a value can make them
  // fail, as text that is not JSON does for `->>`.
  std::set<size_t> fallible_columns;
};

struct PlanProbe {
  // By ScanKey. A placeholder that the query never reads is absent.
  std::map<std::string, TableUse> uses;
  bool is_utc = false;           // Whether the session's time zone is UTC.
  bool has_zoned_dates = false;  // Whether it is not safe from kFaultyForZonedDates.
  bool takes_join_filters =
      false;  // Whether it has joins, and is safe from kFaultyBelowPipelineBreakers.
};

// Returns nullopt if the query has an error, or if its plan is too large or cannot be shown. The
// plan has now() as a constant, so a query that reads the clock must run in the same transaction.
std::optional<PlanProbe> ProbePlan(Engine& engine, const std::string& query);

}  // namespace tarn::sql
