// Conditions that the rows of a model or a synced table should meet. As in a CHECK constraint, a
// row fails a condition only if the result is false, and not if it is NULL.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "lake/table/lake.h"
#include "sql/engine/duckdb_handle.h"
#include "sql/options.h"

namespace tarn::sql {
class Engine;
}

namespace tarn::pipelines {

enum class Reaction : uint8_t { kWarn, kDrop, kFail };

struct Expectation {
  std::string name;
  std::string check;  // In DuckDB's SQL.
  Reaction on_violation = Reaction::kWarn;
  // The project's limits, for an Inspector. A model's own engine already has them.
  sql::Limits limits;
};

// Counts of rows, by the name of the expectation.
using Violations = std::map<std::string, int64_t>;

// Adds `found` to `total`, and returns a warning for each expectation that more rows now fail.
std::vector<std::string> Tally(const Violations& found, Violations& total);

// Throws unless each expectation is a valid condition on the columns of `rows`, which is SQL that
// can follow FROM.
void RequireConditions(sql::Engine& engine, const std::vector<Expectation>& expectations,
                       const std::string& rows);

// Counts the rows that fail each expectation. `weight` is SQL for how many times a row counts.
// Throws if the count is above 0 for an expectation with `on_violation: fail`.
Violations CountViolations(sql::Engine& engine, const std::vector<Expectation>& expectations,
                           const std::string& rows, const std::string& weight);

// The SQL condition that is true for the rows to drop. Empty if no expectation drops rows.
std::string DropCondition(const std::vector<Expectation>& expectations);

// Applies expectations to synced tables and Spark's results. DuckDB is started on first use.
class Inspector {
 public:
  // For ingestion, which takes memory from other statements instead of waiting for it.
  explicit Inspector(lake::Lake& lake);
  Inspector(lake::Lake& lake, sql::Workload workload);
  ~Inspector();

  // Checks the rows that `update` adds, and deletes those that fail a `drop` expectation.
  // Soft-deleted rows and past versions are checked only with `all_rows`.
  Violations Inspect(const std::vector<Expectation>& expectations, lake::TableUpdate& update,
                     bool all_rows = false);
  // How many rows the last call of Inspect deleted.
  int64_t dropped_rows() const { return dropped_rows_; }

 private:
  lake::Lake& lake_;
  sql::Workload workload_;
  std::unique_ptr<sql::Engine> engine_;
  int64_t dropped_rows_ = 0;
};

}  // namespace tarn::pipelines
