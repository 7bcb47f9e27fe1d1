// The steps in the life of a table that the CDC engine and the ingest engine share, in the order in
// which they happen. Reconcile, in reconcile.h, comes first for tables that already have a state.
#pragma once

#include <functional>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "lake/commit/transaction.h"
#include "pipelines/pipeline.h"
#include "state/runs/control_requests.h"

namespace tarn::pipelines {

// How often a busy pipeline checks for erasures and drops. An erasure waits until it has noticed.
inline constexpr Duration kLakePollInterval{250};

// The state of a table that the connection has not had before, with a new id and its own folder.
TableState NewTableState(const ConnectionOptions& options, const std::string& storage_root,
                         const std::string& source, const state::TableName& target);

// Whether a table's source must be read again from the start. A later value includes the earlier.
enum class Restart : uint8_t {
  kNone,
  kAgain,   // A re-sync that keeps the table's history.
  kAfresh,  // The table starts empty, because it was dropped or its history is to be discarded.
};

// The re-sync requests that the connection has not acted on yet, oldest first.
std::vector<state::Resync> PendingResyncs(const state::ControlRequests& requests,
                                          const ConnectionState& connection);
// What those requests ask of the table named `source`.
Restart RequestedRestart(std::span<const state::Resync> resyncs, const std::string& source);

// Does each table's pending clean-up, and commits that it is done. That commit cannot wait, since a
// repeat after a crash would remove the files of a later copy. Returns the committed entries.
state::Checkpoint RunCleanup(lake::Lake& lake, const state::Lease& lease,
                             const ConnectionOptions& options, std::span<TableState* const> states);
// Tells the user that a table is purged because of a change to `hash` or `block`.
void LogPurge(const TableState& state);

// The steps that belong to a running sync. The constructor's arguments must outlive the object.
class TableLifecycle {
 public:
  TableLifecycle(lake::Lake& lake, const ConnectionOptions& options, SyncRecord& record)
      : lake_(lake), options_(options), record_(record), inspector_(lake) {}

  // The newest version of the lake table, or an empty table if it has not been created. A commit of
  // it fails if there is another erasure first. Throws like RequireCurrent.
  lake::Table Open(const TableState& state) const { return PlanOpen(state)(); }
  // The part of Open that needs the catalog. The result does the rest, on any thread.
  std::function<lake::Table()> PlanOpen(const TableState& state) const;
  // Throws CommitConflict if the table was dropped or had an erasure after `state` was read.
  void RequireCurrent(const TableState& state) const;
  // Makes that check with one query, for those of `states` that have a lake table.
  bool AnyDroppedOrErased(std::span<TableState* const> states) const;

  struct Inspection {
    Violations violations;
    int64_t dropped_rows = 0;
  };
  // Checks the rows that `update` adds, and deletes those that fail a `drop` expectation.
  Inspection CheckExpectations(const std::vector<Expectation>& expectations,
                               lake::TableUpdate& update);
  // Adds the violations to `state`, and logs them. Call it if the rows are part of the commit.
  void CountViolations(TableState& state, const Inspection& found);

  // After a commit, updates the table's line in the sync's report with the rows of that commit.
  void Report(const TableState& state, int64_t copied, int64_t changes);
  // Runs Transaction::FollowUp, and logs its failures as warnings.
  void FollowUp(lake::Transaction& transaction);

  // Logs the message after the connection's name, unless this sync already has. Thread-safe.
  void LogOnce(void (*log)(std::string_view), const std::string& message);
  // Like LogOnce, for a lasting condition that `tarn serve` would otherwise log in every round.
  // Only for the pipeline's own thread.
  void LogWhileTrue(void (*log)(std::string_view), const std::string& message);

 private:
  lake::Lake& lake_;
  const ConnectionOptions& options_;
  SyncRecord& record_;
  Inspector inspector_;
  std::mutex log_mutex_;  // Guards record_.said.
};

}  // namespace tarn::pipelines
