#pragma once

#include <memory>
#include <string>

#include "core/arrow.h"

namespace tarn {

// An in-memory DuckDB. It downloads no extensions. For one thread and one open result at a time,
// except for Interrupt. DuckDB's errors are thrown with its own messages, also from a result's
// ReadNext.
class DuckDb {
 public:
  DuckDb();
  ~DuckDb();

  // Runs any number of statements, and ignores their results.
  void Run(const std::string& sql);
  // Runs a statement to its end, and returns its result from memory.
  std::shared_ptr<arrow::RecordBatchReader> Fetch(const std::string& sql);
  // Starts a query, which goes on as its rows are read. The result is valid until the next call.
  // Of columns with the same name, the later ones get a suffix.
  std::shared_ptr<arrow::RecordBatchReader> Query(const std::string& sql);
  // Adds the rows to a temporary table.
  void Append(const std::string& table, const BatchPtr& rows);

  // No result may be open during these five.
  // Gives the SQL function kRowMaskFunction the masks of one scan, as EncodeRowMasks wrote them.
  void SetRowMasks(int64_t id, const std::string& encoded);
  // Lets SQL read the query by that name, as NamedScans::Set says. The query must not depend on
  // where it is read, so it may name no CTE or column that it does not define.
  void NameQuery(const std::string& name, const std::string& query);
  // The same for a call of kPlaceholderFunction that has the query's columns.
  void NamePlaceholder(const std::string& name, const std::string& query);
  // Gives kGivenRowsFunction from 1 to kMostGivenRows rows.
  void GiveRows(int64_t id, const BatchPtr& rows);
  // Forgets all masks, names and given rows.
  void ForgetScans();

  // Loads the one extension that comes with Tarn, which lets DuckDB read over HTTP.
  void LoadHttpfs();

  // Gives back the memory that it can: drops cached parts of files, moves temporary tables to the
  // spill folder and trims the allocators. Then sets `memory_limit`. The transaction is unaffected.
  void ReleaseMemory(int64_t memory_limit);

  // Makes the query in progress fail. Safe from any thread.
  void Interrupt();

 private:
  struct Handles;
  std::unique_ptr<Handles> handles_;
};

}  // namespace tarn
