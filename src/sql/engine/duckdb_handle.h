#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "core/arrow.h"
#include "sql/engine/sql_error.h"
#include "sql/worker/budget.h"

namespace tarn::sql {

inline constexpr Duration kMemoryWaitStep{50};

// Whose work an engine does.
struct Workload {
  std::string user = "pipelines";  // Memory and cores are shared fairly between users.
  Priority priority = Priority::kPipeline;
  std::stop_token stop;  // The engine's first stop token, which can end its wait for a worker.
  bool trivial = false;  // Of the first statement: see DuckDbHandle::SetTrivial.
  // Called on the owner's thread after each kMemoryWaitStep that a call has waited for memory. It
  // must not throw or use the engine.
  std::function<void()> on_memory_wait;
};

// A DuckDb, either in this process or in a worker process. For one thread and one open result at a
// time, except for Interrupt.
class DuckDbHandle {
 public:
  virtual ~DuckDbHandle() = default;

  // These are DuckDb's calls.
  virtual void Run(const std::string& sql) = 0;
  virtual std::shared_ptr<arrow::RecordBatchReader> Fetch(const std::string& sql) = 0;
  virtual std::shared_ptr<arrow::RecordBatchReader> Query(const std::string& sql) = 0;
  virtual void Append(const std::string& table, const BatchPtr& rows) = 0;
  virtual void SetRowMasks(int64_t id, const std::string& encoded) = 0;
  virtual void NameQuery(const std::string& name, const std::string& query) = 0;
  virtual void NamePlaceholder(const std::string& name, const std::string& query) = 0;
  virtual void GiveRows(int64_t id, const BatchPtr& rows) = 0;
  virtual void ForgetScans() = 0;
  virtual void LoadHttpfs() = 0;
  virtual void Interrupt() = 0;

  // The rest matters only to a worker. A statement lasts from any call above until Rest.

  // Has the kernel enforce the hard limit. Called whenever DuckDB's `memory_limit` or `threads` has
  // been set.
  virtual void EnforceLimit(int64_t /*memory_limit*/, int64_t /*hard_limit*/) {}
  // A statement that is known to be short and small does not queue for memory behind others.
  virtual void SetTrivial(bool /*trivial*/) {}
  // `stop` ends a wait for memory. Calls without one are taken to be cleaning up, and rarely wait.
  virtual void SetStop(const std::stop_token& /*stop*/) {}
  // Counts memory that the statement is about to take in this process. Waits for it, or throws.
  virtual void Charge(int64_t /*bytes*/) {}
  // Stops a result that was not read to its end. If the worker is slow to stop and `may_end`, it is
  // ended.
  virtual void CloseResult(bool /*may_end*/) {}
  // Ends the statement. A `disposable` worker may be ended for its memory until the next call.
  virtual void Rest(bool /*disposable*/) {}
  // Keeps a resting worker from being ended. If it has ended, returns why: every call then fails.
  virtual std::optional<SqlError> Wake() { return std::nullopt; }
};

std::unique_ptr<DuckDbHandle> OpenLocalDuckDb();

}  // namespace tarn::sql
