#pragma once

#include <memory>
#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include "core/time.h"
#include "lake/table/lake.h"
#include "sql/engine/duckdb_handle.h"
#include "sql/engine/file_gateway.h"
#include "sql/engine/version/known_faults.h"
#include "sql/options.h"
#include "sql/result.h"

namespace tarn::sql {

// The WorkerPool's limits, which follow edits of the project file. Without a pool, `configured`
// with its defaults filled in.
Limits LimitsInForce(const Limits& configured);

// The DuckDB instance of one session: in a worker process if there is a WorkerPool, and otherwise
// in this one. A sandboxed engine can open no file outside the lake, whatever SQL it runs. For one
// thread and one open result at a time, except for Interrupt.
class Engine {
 public:
  Engine(lake::Lake& lake, const Options& options, bool sandboxed, const Workload& workload = {});
  Engine(const Engine&) = delete;
  ~Engine();

  // Once `stop` is requested, Query and Run throw instead of running or waiting for memory.
  void SetStop(std::stop_token stop);
  void Interrupt() { duckdb_->Interrupt(); }

  // Streams a query's rows. Of columns with the same name, the later ones get a suffix.
  std::shared_ptr<arrow::RecordBatchReader> Query(const std::string& sql);
  // Runs a statement with a small result to its end, which is quicker than streaming it.
  std::shared_ptr<arrow::RecordBatchReader> Fetch(const std::string& sql);
  const std::string& last_query() const { return last_query_; }
  void Run(const std::string& sql);
  // Appends rows to a temporary table whose name came from Planner::Scratch.
  void Append(const std::string& table, const BatchPtr& rows) {
    duckdb_->Append(table.substr(table.rfind('.') + 1), rows);
  }
  // Gives DuckDB the deleted rows of one scan, and returns the id to pass to kRowMaskFunction.
  int64_t AddRowMasks(const std::string& encoded);
  // Gives DuckDB the few rows of a look-up, and returns the id to pass to kGivenRowsFunction.
  int64_t GiveRows(const BatchPtr& rows);
  // Lets SQL plan a query that reads a table of those columns, by the last part of `name`.
  void NamePlaceholder(const std::string& name, const std::vector<Column>& columns);
  // Lets SQL read a scan by the last part of `name`, as it would a view.
  void NameScan(const std::string& name, const std::string& query);
  // Ends all the scans written so far: forgets their names, masks and rows, and their files in the
  // gateway.
  void ForgetScans();
  // Runs a query with a small result, and returns every value as text. NULL becomes "".
  std::vector<std::vector<std::string>> Rows(const std::string& sql);
  std::string Value(const std::string& sql) { return Rows(sql).at(0).at(0); }

  // Returns the syntax tree of a query. Throws unless `sql` is exactly one query.
  Json Parse(const std::string& sql);
  // Throws if `sql`, which may be any kind of statement, has a syntax error.
  void CheckSyntax(const std::string& sql) { Serialize(sql); }
  std::vector<Column> Describe(const std::string& query);

  // These two hold until ResetOptimizers is called.
  void Disable(const std::string& optimizer);
  void Enable(const std::string& optimizer);
  void ResetOptimizers();
  // Like Rows, for a query of one row that is to run without those optimizers.
  std::vector<std::string> RowWithout(const std::string& optimizers, const std::string& sql);

  // Whether a long-lived owner should replace this engine. DuckDB keeps a record of each block that
  // it has freed. The records are small, but are scattered over the heap and keep its pages in use.
  // An engine with outdated limits needs replacing too.
  bool needs_reopening() const;
  // Whether the limits on memory or threads have changed since the engine took them up.
  bool has_outdated_limits() const;
  // Takes up the limits in force, for an engine that cannot be replaced. Undoes SetLimit.
  void UpdateLimits();

  // See DuckDbHandle. An owner calls Rest whenever it has no more work for now, and Wake before it
  // goes on. If Wake returns an error, the owner must replace the engine.
  void CloseResult(bool may_end) { duckdb_->CloseResult(may_end); }
  void SetTrivial(bool trivial) { duckdb_->SetTrivial(trivial); }
  void Rest(bool disposable) { duckdb_->Rest(disposable); }
  std::optional<SqlError> Wake() { return duckdb_->Wake(); }

  // Sets `memory_limit` or `threads`, or with no value resets it to the project's. In a worker,
  // memory cannot be set above the project's limit.
  void SetLimit(const std::string& name, const std::optional<std::string>& value);

  FileGateway& gateway() { return gateway_; }

 private:
  std::filesystem::path ChooseSpillFolder(state::Catalog& catalog, const Options& options);
  void SetDisabled(std::set<std::string> optimizers);
  Json Serialize(const std::string& sql);

  Limits limits_;                                // With the defaults filled in.
  int64_t memory_limit_ = limits_.memory_bytes;  // As SetLimit has left it.
  state::LockGuard spill_lock_;
  std::filesystem::path spill_folder_;
  std::unique_ptr<DuckDbHandle> duckdb_;
  FileGateway gateway_;
  std::stop_token stop_;
  std::string last_query_;
  int64_t queries_ = 0;
  int64_t scan_parts_ = 0;          // The number of masks, names and batches that DuckDB has.
  std::set<std::string> disabled_;  // The optimizers that are off.
  SteadyClock::time_point cache_emptied_ = SteadyClock::now();
};

// The part of a scan's name that DuckDB knows it by.
std::string ScanKey(const std::string& name);

// A query with that many rows of NULLs, which DuckDB counts at almost no cost.
std::string NullRowsQuery(int64_t rows, const std::vector<Column>& columns);

}  // namespace tarn::sql
