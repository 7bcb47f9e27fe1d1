#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "core/thread_pool.h"
#include "pipelines/cdc/synced_table.h"

namespace tarn::pipelines {

// The tables of a connection under one set of plans. It keeps track of those that have something to
// do, so that the others cost nothing, and keeps the tables' buffered changes within the budget.
class SyncedTables {
 public:
  explicit SyncedTables(const SyncContext& context) : context_(context) {}

  // Replaces the tables and discards their uncommitted changes. A running copy goes on if its
  // table's new plan still has it. Every table is active until the next commit.
  void Replace(std::vector<TablePlan> plans);
  std::vector<database::Subscription> Subscribe();

  std::span<SyncedTable> all() { return tables_; }
  // The tables that the next commit must look at, in the order of their plans. They include all
  // that have changes or a running copy.
  const std::set<SyncedTable*>& active() const { return active_; }
  void Activate(SyncedTable& table) { active_.insert(&table); }

  // Whether a table waits for its copy to start.
  bool has_queued_copy() const;
  // Starts the next such copy. Returns false if there is none.
  bool StartQueuedCopy();

  // Starts to write buffered changes in the background if there are too many, and handles the
  // failures of such a flush that has ended.
  void FlushIfFull();
  void AwaitFlush();
  // Asks each active table for work on its files, and runs all that work at once.
  void RunFileWork(const std::function<lake::FileWork(SyncedTable&)>& plan);
  // Call this after each commit. The tables that have nothing left to do become inactive.
  void NoteCommit();

  // From HoldChanges to ReleaseChanges, the stream's changes do not reach the tables. So one other
  // thread may read the stream meanwhile, and call may_hold_more().
  void HoldChanges();
  bool may_hold_more() const { return held_bytes_ < most_held_bytes_; }
  void ReleaseChanges();
  // False if one read of the stream could deliver more than can be held.
  bool can_hold_changes() const { return !has_filtered_table_; }

 private:
  void Receive(SyncedTable& table, ChangeBatch batch);
  void StartFlush();
  void CountBufferedBytes();
  void CloseIdleWriters();

  const SyncContext& context_;
  std::vector<SyncedTable> tables_;
  std::set<SyncedTable*> active_;
  std::deque<SyncedTable*> queued_;  // May include tables that have lost their copy since.
  bool has_filtered_table_ = false;

  int64_t buffered_bytes_ = 0;
  BufferPool::Share buffer_share_{ProcessBudget().buffers};
  std::optional<std::deque<std::pair<SyncedTable*, ChangeBatch>>> held_;
  int64_t held_bytes_ = 0;
  int64_t most_held_bytes_ = 0;

  struct OpenWriter {
    int64_t last_commit = 0;
    int64_t bytes = 0;
  };
  std::map<SyncedTable*, OpenWriter> open_writers_;
  int64_t open_writer_bytes_ = 0;
  int64_t commits_ = 0;

  std::vector<SyncedTable*> flushing_;
  Task<std::vector<std::exception_ptr>> flush_;  // Gives the failure of each of `flushing_`.
};

}  // namespace tarn::pipelines
