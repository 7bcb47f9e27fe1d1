// The part of CdcPipeline that commits.
#include <algorithm>

#include "pipelines/cdc/cdc_pipeline.h"

namespace tarn::pipelines {
namespace {

// These limits keep a source with constant schema changes from blocking a sync forever.
constexpr int kMaxRewinds = 3;
constexpr int kMaxRestarts = 8;

}  // namespace

CdcPipeline::Attempt CdcPipeline::TryToCommit(bool reads_on) {
  if (LakeHasChanged()) return Attempt::kOutdated;
  tables_.AwaitFlush();
  std::vector<std::string> ids;
  for (const SyncedTable* table : tables_.active()) {
    if (table->HasRowsToCommit(position())) ids.push_back(table->state().id);
  }
  std::optional<std::vector<state::LockGuard>> commit_locks = commit_locks_.Take(ids);
  if (!commit_locks) return Attempt::kDeferred;

  CommitPoint point = TakeCommitPoint();
  std::optional<BackgroundRead> reading;
  // A copy can be merged only while its table has no uncommitted changes. With reading during each
  // commit, a busy table would always have some.
  if (reads_on && stream_ && !copying() && tables_.can_hold_changes())
    reading.emplace(*stream_, target_, tables_);
  if (!CheckAndCommit(point, reading ? &*reading : nullptr)) return Attempt::kOutdated;
  commit_locks_.NoteCommit(ids);
  commit_locks.reset();
  if (reading) reading->Finish();
  return Attempt::kCommitted;
}

bool CdcPipeline::LakeHasChanged() {
  return lifecycle_.AnyDroppedOrErased(
      tables_.all() | std::views::transform([](SyncedTable& table) { return &table.state(); }) |
      std::ranges::to<std::vector>());
}

void CdcPipeline::HandleConflict(const lake::CommitConflict& conflict) {
  stream_.reset();
  if (!LakeHasChanged()) commit_locks_.NoteConflict(conflict.table_id());
  for (SyncedTable& table : tables_.all()) {
    if (table.state().id == conflict.table_id()) table.ReleaseJob();
  }
}

CdcPipeline::CommitPoint CdcPipeline::TakeCommitPoint() {
  return {.offset = stream_ ? stream_->offset() : state_.offset,
          .position = position(),
          .caught_up = caught_up(),
          .schema_may_have_changed = stream_ && stream_->schema_may_have_changed()};
}

// The source's catalog shows the present, while the stream lags. So changes are committed only if
// the tables still match their plans. Otherwise they are read again under new plans.
bool CdcPipeline::CheckAndCommit(const CommitPoint& point, BackgroundRead* reading) {
  tables_.RunFileWork(&SyncedTable::PlanPrepare);
  std::optional<TablesById> now = DescribeIfNeeded(point);
  if (now) {
    for (SyncedTable& table : tables_.all()) {
      if (table.IsOutdated(now)) tables_.Activate(table);
    }
  }
  std::vector<SyncedTable*> outdated;
  bool rewind = false;
  for (SyncedTable* table : tables_.active()) {
    if (table->IsOutdated(now)) {
      outdated.push_back(table);
      rewind = true;
    } else if (const auto& reason = table->must_copy()) {
      must_copy_[table->state().id] = *reason;
      rewind = true;
    }
  }
  if (!rewind || ++rewinds_ > kMaxRewinds) {
    rewinds_ = 0;
    for (SyncedTable* table : outdated) table->RequireNewCopy("its schema keeps changing");
    Commit(point, reading);
  }

  for (const SyncedTable* table : tables_.active()) {
    const std::string& id = table->state().id;
    if (const auto& error = table->error()) failed_.emplace(id, *error);
    const auto& reason = table->must_copy();
    if (!reason) continue;
    rewind = true;
    if (rewinds_ == 0) must_copy_[id] = *reason;
    if (++restarts_[id] > kMaxRestarts) {
      failed_.emplace(
          id, Error(ErrorKind::kConflict, "its copy had to start over too often: " + *reason,
                    "Sync again when its schema has stopped changing."));
    }
  }
  return !rewind;
}

std::optional<TablesById> CdcPipeline::DescribeIfNeeded(const CommitPoint& point) {
  bool needs_copy = std::ranges::any_of(
      tables_.active(), [](const SyncedTable* table) { return table->must_copy().has_value(); });
  if (!needs_copy && !(point.schema_may_have_changed && source_->DescriptionMayBeStale()))
    return std::nullopt;
  TablesById now;
  has_new_table_ = false;
  for (database::Table& table : source_->Describe()) {
    database::TableId id = table.id;
    has_new_table_ |= !table.unpublished && !planned_source_ids_.contains(id);
    now.emplace(id, std::move(table));
  }
  return now;
}

void CdcPipeline::Commit(const CommitPoint& point, BackgroundRead* reading,
                         state::Checkpoint entries) {
  auto began = SteadyClock::now();
  state_.offset = point.offset;
  if (stream_ && point.caught_up) state_.caught_up_at = target_micros_;
  lake::Transaction transaction(lake_);
  tables_.RunFileWork(
      [&](SyncedTable& table) { return table.PlanStage(point.position, transaction); });
  for (SyncedTable* table : tables_.active()) table->Stage(transaction);
  transaction.WriteFiles();

  std::vector<TableState*> states;
  std::vector<SyncedTable::Counts> counts;
  Store(state_, entries);
  for (SyncedTable* table : tables_.active()) {
    counts.push_back(table->FinishStage(point.position));
    states.push_back(&table->state());
    Store(table->state(), entries);
  }
  std::erase_if(entries, [&](const auto& entry) {
    auto stored = committed_.find(entry.first);
    return stored != committed_.end() && stored->second == entry.second;
  });
  transaction.Commit(lease_, entries);
  last_commit_ = SteadyClock::now();
  last_commit_length_ = last_commit_ - began;
  committed_target_ = point.caught_up;
  record_.commits += stream_ ? 1 : 0;

  for (auto [state, count] : std::views::zip(states, counts)) {
    lifecycle_.Report(*state, count.copied, count.changes);
    reported_rows_ += count.copied + count.changes;
    if (count.finished_copy && state->status == Status::kPolled)
      polled_at_[state->id] = last_commit_;
  }
  // This comes after the commit, because the source discards whatever is acknowledged.
  if (stream_ && (!reading || reading->Stop())) stream_->Acknowledge();
  lifecycle_.FollowUp(transaction);
  for (auto& [key, value] : RunCleanup(lake_, lease_, options_, states))
    entries[key] = std::move(value);
  for (auto& [key, value] : entries) committed_[key] = std::move(value);
  tables_.NoteCommit();
}

}  // namespace tarn::pipelines
