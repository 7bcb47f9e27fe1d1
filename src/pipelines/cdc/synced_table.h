#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/memory_budget.h"
#include "formats/change_log.h"
#include "lake/commit/file_work.h"
#include "pipelines/cdc/copy/copy_job.h"
#include "pipelines/cdc/planner/plan.h"
#include "pipelines/table/lifecycle.h"

namespace tarn::pipelines {

// What the tables of one sync share.
struct SyncContext {
  lake::Lake& lake;
  const ConnectionOptions& options;
  const database::Source& source;
  CopyWorkers& workers;
  TableLifecycle& lifecycle;
  MemoryLimit& write_memory;
};

using TablesById = std::map<database::TableId, database::Table>;

// Roughly the memory that a batch takes while it is buffered.
int64_t MemoryOfBatch(const ChangeBatch& batch);

// One table under one plan. It receives the table's changes, runs its copy, and adds both to each
// commit. An error that concerns only this table puts it in Status::kFailed. An error that a retry
// might fix is thrown.
//
// The Plan methods do the part of a step that needs the catalog, and return the rest as work for
// any thread. Pass the outcome of that work to HandleFailure before planning more.
class SyncedTable {
 public:
  // `job` is the copy that was running under the previous plan, if any.
  SyncedTable(const SyncContext& context, TablePlan plan, std::unique_ptr<CopyJob> job);

  const TableState& state() const { return plan_.state; }
  TableState& state() { return plan_.state; }
  const std::optional<Error>& error() const { return plan_.error; }
  // If set, why the changes since the last commit are unusable and the table needs a new copy.
  const std::optional<std::string>& must_copy() const { return must_copy_; }
  bool has_unchecked_value() const { return has_unchecked_value_; }
  bool is_filtered() const { return plan_.table && plan_.table->is_filtered; }
  // After a commit: whether later ones can leave the table out, until it receives a change or
  // starts a copy.
  bool is_idle() const;
  CopyPhase copy_phase() const;
  // Null before CopyPhase::kReading.
  const CopyJob* job() const { return job_.get(); }
  std::unique_ptr<CopyJob> ReleaseJob() { return std::move(job_); }

  // Prepares the table for the plan's own commit. `target` is a position in the log from after the
  // source's catalog was read.
  void Begin(const database::Position& target);
  // The caller must set the subscription's `deliver`, and pass the changes to Receive.
  std::optional<database::Subscription> Subscribe();
  void Receive(ChangeBatch batch);
  // Whether the changes received so far may not match the table's current definition in `now`.
  // `now` is empty if no table's schema can have changed.
  bool IsOutdated(const std::optional<TablesById>& now) const;

  int64_t buffered_bytes() const { return buffer_.bytes; }
  int64_t uncommitted_changes() const { return counts_.changes; }
  // Whether the buffered changes must be flushed, and whether before the stream is read further.
  bool must_flush() const;
  bool must_flush_at_once() const;
  // The work writes the buffered changes to uncommitted files. The table may be used meanwhile.
  lake::FileWork PlanFlush() { return PlanWrite(/*finishes=*/false); }
  void HandleFailure(const std::exception_ptr& failure);

  // These two are for a table without uncommitted changes. A closed writer is opened when needed.
  int64_t writer_bytes() const;
  void CloseWriter() { writer_ = std::make_shared<std::optional<lake::TableWriter>>(); }

  // The steps of a copy: see CopyPhase. `position` is how far the stream has delivered changes.
  void StartCopy();
  void PollCopy();
  void MergeCopyIfLogged(const database::Position& position);
  // Whether the copy cannot advance until there is a commit.
  bool AwaitsCommit(const database::Position& position) const;

  // Whether the next commit has rows for this table.
  bool HasRowsToCommit(const database::Position& position) const;

  // The steps of a commit, in order. The commit may be abandoned after PlanPrepare and its work.
  // RequireNewCopy is optional, and leaves the table's changes out of the commit.
  // Transaction::WriteFiles comes between Stage and FinishStage.
  lake::FileWork PlanPrepare();
  void RequireNewCopy(const std::string& reason);
  lake::FileWork PlanStage(const database::Position& position, lake::Transaction& transaction);
  void Stage(lake::Transaction& transaction);
  struct Counts {
    int64_t copied = 0;
    int64_t changes = 0;
    bool finished_copy = false;
  };
  Counts FinishStage(const database::Position& position);

 private:
  // Runs `step`, unless the table needs a new copy, and handles its errors as described above.
  void RunStep(const std::function<void()>& step);
  void Keep(ChangeBatch batch);
  lake::FileWork PlanWrite(bool finishes);
  void StageCopy(lake::Transaction& transaction);
  // Moves the table to kStreaming or kPolled, once the merged copy is part of the commit.
  void RecordCopy(int64_t dropped_rows);
  // Checks the expectations and adds `update` to the commit. Once its files are written, calls
  // `then` with the number of rows that were dropped.
  void AddToCommit(lake::TableUpdate& update, lake::Transaction& transaction,
                   std::function<void(int64_t)> then = nullptr);
  // Discards the table's uncommitted changes and its copy, and enters `status`.
  void DiscardUncommitted(Status status, std::string note);
  bool reuses_copy_files() const;
  database::Projection Projection(const Mapping& mapping) const;
  lake::TableUpdate OpenUpdate() const;
  lake::TableWriter& writer() const { return writer_->value(); }

  const SyncContext& context_;
  TablePlan plan_;
  // While this pin is held, a purge of the table's folder is repeated, since the copy may still
  // write to it.
  state::LockGuard folder_pin_;
  database::Position target_;
  // A schema change or rename, for the plan's own commit.
  std::optional<lake::TableUpdate> reshaped_;
  lake::KeyFilter erased_;
  std::optional<std::string> must_copy_;
  struct Buffer {
    std::vector<ChangeBatch> batches;
    int64_t bytes = 0;
    int64_t rows = 0;
    bool has_gap = false;

    int64_t bytes_to_apply() const { return bytes + (rows * kRowOverheadBytes); }
  };
  Buffer buffer_;
  // Opened when there is first something to write. It is shared with a running flush.
  std::shared_ptr<std::optional<lake::TableWriter>> writer_ =
      std::make_shared<std::optional<lake::TableWriter>>();
  bool written_ = false;  // The next commit has changes for the lake table.
  // Set if a column has a private JSON path that is not checked yet.
  std::optional<database::Projection> unchecked_;
  // The stream has delivered the first value of a column whose private JSON path is not checked
  // yet. The table must be planned again before that value is written.
  bool has_unchecked_value_ = false;
  std::optional<ChangeLogWriter> log_;
  std::unique_ptr<CopyJob> job_;
  // The job whose copy is being committed. Its merge can be finished only once, so the next plan
  // must not get it if that commit fails.
  std::unique_ptr<CopyJob> finished_job_;
  bool has_excluded_rows_ = false;  // See MergedCopy.
  Counts counts_;
};

}  // namespace tarn::pipelines
