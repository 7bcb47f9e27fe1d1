#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "pipelines/cdc/background_read.h"
#include "pipelines/cdc/open_source.h"
#include "pipelines/cdc/synced_tables.h"
#include "pipelines/commit_arbiter.h"
#include "pipelines/pipeline.h"

namespace tarn::pipelines {

// The CDC engine. Keeps lake tables equal to those of a database, by copying them and then
// streaming the database's log of changes.
class CdcPipeline final : public Pipeline {
 public:
  CdcPipeline(lake::Lake& lake, const state::Lease& lease, const ConnectionOptions& options,
              SyncRecord& record, std::stop_token stop = {});

  // Stores which replication slot the connection uses. Call it before Sync, so that no slot exists
  // without a record.
  void RecordSlot();

  void Sync() override;
  bool paused() const override { return requests_.paused.contains(""); }
  void KeepUp(const std::function<bool()>& enough) override;
  void Renew() override;
  void Close() override;

 private:
  // Discards uncommitted work, plans every table again from the source's catalog, and commits the
  // plans.
  void Replan();
  PlanInputs ReadPlanInputs();
  // Returns false if a table fails in SyncedTable::Begin. The tables must then be planned again.
  bool ApplyPlans(std::vector<TablePlan> plans);
  void LogPlan(const TablePlan& plan);
  void LogSystemTables(const std::map<std::string, std::string>& reasons);

  // Copies, streams and commits under the current plans. Returns false if new plans are needed.
  bool RunUntilCaughtUp();
  void ReadChanges(Duration idle_wait);
  void AdvanceCopies();
  bool CommitIsDue() const;
  bool PlanIsStale();
  enum class Attempt : uint8_t {
    kCommitted,
    kDeferred,  // An external engine commits first.
    kOutdated,  // New plans are needed. The changes may not have been committed.
  };
  // With `reads_on`, the stream may be read further during the commit.
  Attempt TryToCommit(bool reads_on);
  bool LakeHasChanged();
  // How far the stream was when a commit began.
  struct CommitPoint {
    std::optional<database::Offset> offset;
    database::Position position;
    bool caught_up = false;
    bool schema_may_have_changed = false;
  };
  CommitPoint TakeCommitPoint();
  bool CheckAndCommit(const CommitPoint& point, BackgroundRead* reading);
  // Describes the source's tables again, unless that is sure to find nothing new.
  std::optional<TablesById> DescribeIfNeeded(const CommitPoint& point);
  // Abandons the running copy of the table whose commit lost. The next Replan discards all other
  // uncommitted work.
  void HandleConflict(const lake::CommitConflict& conflict);
  // `entries` are further changes to the checkpoint.
  void Commit(const CommitPoint& point, BackgroundRead* reading, state::Checkpoint entries = {});
  void ReportProgress();
  void ReportCopies();
  // Tells the log and `tarn status` what the whole connection is waiting for.
  void ReportWait(const std::string& wait);

  bool caught_up() const { return !stream_ || stream_->Reached(target_); }

  bool copying() const;
  database::Position position() const;

  lake::Lake& lake_;
  const state::Lease& lease_;
  ConnectionOptions options_;
  SyncRecord& record_;
  std::stop_token stop_;
  state::Control control_;
  TableLifecycle lifecycle_;
  std::unique_ptr<database::Source> source_;
  CopyWorkers workers_;
  MemoryLimit write_memory_{kConnectionWriteBytes, &ProcessBudget().writes};
  SyncContext context_;
  CommitArbiter commit_locks_;

  // The checkpoint as of the last commit.
  state::Checkpoint committed_;
  ConnectionState state_;
  state::ControlRequests requests_;
  SyncedTables tables_{context_};
  // The source tables that the plans cover, and whether the source has got another one since.
  std::set<database::TableId> planned_source_ids_;
  bool has_new_table_ = false;
  std::unique_ptr<database::ChangeStream> stream_;
  // The current plans read the log from `start_` to `target_`, which was the source's position at
  // `target_micros_`.
  database::Position start_;
  database::Position target_;
  int64_t target_micros_ = 0;
  SteadyClock::time_point last_commit_;
  SteadyClock::duration last_commit_length_{0};
  bool committed_target_ = false;  // The last commit had all changes up to `target_`.
  int64_t reported_rows_ = 0;      // The sum of the rows in `record_.tables`.
  SteadyClock::time_point last_copy_start_;
  SteadyClock::time_point copies_reported_ = SteadyClock::now();

  // What this sync has found out so far, as input to its next plans. The maps are by table id.
  std::optional<std::string> broken_;  // Why the stream cannot continue from its offset.
  std::map<std::string, std::string> must_copy_;
  std::map<std::string, Error> failed_;
  std::map<std::string, int> restarts_;
  std::map<std::string, SteadyClock::time_point> polled_at_;
  int rewinds_ = 0;  // How often the stream was read again since the last commit of changes.
};

}  // namespace tarn::pipelines
