#include "pipelines/cdc/cdc_pipeline.h"

#include <algorithm>
#include <format>
#include <thread>

#include "core/log.h"
#include "core/threads.h"
#include "pipelines/cdc/planner/omissions.h"
#include "state/locks/commit_barrier.h"

namespace tarn::pipelines {
namespace {

constexpr Duration kTick{5};
constexpr Duration kIdleTick{50};
// No copy starts during a commit. So copies that finish at about the same time share one, and those
// commits take only a small part of the time.
constexpr Duration kCopyCommitInterval{500};
constexpr int kCopyTimePerCommitTime = 20;
// This limit keeps a source whose stream always breaks from blocking a sync forever.
constexpr int kMaxBreaks = 3;

bool NeedsCopy(const SyncedTable* table) { return table->copy_phase() != CopyPhase::kNone; }

}  // namespace

CdcPipeline::CdcPipeline(lake::Lake& lake, const state::Lease& lease,
                         const ConnectionOptions& options, SyncRecord& record, std::stop_token stop)
    : lake_(lake),
      lease_(lease),
      options_(WithSalt(lake, options)),
      record_(record),
      stop_(std::move(stop)),
      control_(lake.catalog(), options.name),
      lifecycle_(lake, options_, record),
      source_(OpenSource(lake, options)),
      workers_(options.copy_workers),
      context_{.lake = lake,
               .options = options_,
               .source = *source_,
               .workers = workers_,
               .lifecycle = lifecycle_,
               .write_memory = write_memory_},
      commit_locks_(lake.catalog()) {
  record.connected = true;
}

void CdcPipeline::Sync() {
  if (options_.source.streams) source_->RequireStreaming();
  for (int breaks = 0;;) {
    try {
      Replan();
      if (paused() || RunUntilCaughtUp()) break;
    } catch (const database::BrokenStream& broken) {
      if (++breaks > kMaxBreaks)
        throw Error(ErrorKind::kInvalidInput,
                    std::format("cannot stream changes: {}", broken.what()));
      broken_ = broken.what();
    } catch (const lake::CommitConflict& conflict) {
      HandleConflict(conflict);
    }
  }
  commit_locks_.NoteCaughtUp();
}

void CdcPipeline::KeepUp(const std::function<bool()>& enough) try {
  Duration tick = std::clamp(options_.commit_every / 20, kTick, kIdleTick);
  for (auto began = last_commit_;; ReadChanges(tick)) {
    if (stream_ && stream_->in_transaction()) continue;
    if (stream_) stream_->Deliver();
    bool leave = enough() || control_.HasChanged(requests_);
    // The interval runs from the start of the previous commit, so that slow commits do not stretch
    // it while the stream is caught up.
    bool on_time = caught_up() && SteadyClock::now() - began >= options_.commit_every;
    if (!leave && !on_time && !CommitIsDue()) continue;
    auto now = SteadyClock::now();
    Attempt attempt = TryToCommit(/*reads_on=*/!leave);
    if (attempt == Attempt::kDeferred) continue;
    began = now;
    if (attempt == Attempt::kOutdated || leave || has_new_table_) return;
    if (stream_ && committed_target_) {
      target_micros_ = NowMicros();
      target_ = source_->CurrentPosition();
    }
  }
} catch (const database::BrokenStream& broken) {
  broken_ = broken.what();
} catch (const lake::CommitConflict& conflict) {
  HandleConflict(conflict);
}

void CdcPipeline::Renew() {
  failed_.clear();
  restarts_.clear();
  polled_at_.clear();
  record_.tables.clear();
}

void CdcPipeline::Close() {
  if (stream_) stream_->Close();
}

void CdcPipeline::Replan() {
  stream_.reset();
  PlanInputs inputs = ReadPlanInputs();
  state_.source_type = options_.type;
  state_.selection = options_.source.selection;
  state_.disconnected = false;
  if (!requests_.resyncs.empty()) state_.last_resync = requests_.resyncs.back().id;
  target_micros_ = NowMicros();
  start_ = position();
  target_ = options_.source.streams ? source_->CurrentPosition() : database::Position();
  if (!ApplyPlans(PlanTables(inputs))) return Replan();
  reported_rows_ = 0;
  for (const TableReport& report : std::views::values(record_.tables))
    reported_rows_ += report.copied + report.changes;
  // Every table is active, so the commit stores again all entries that are still wanted.
  Commit(TakeCommitPoint(), /*reading=*/nullptr, state::Difference(committed_, {}));
  broken_.reset();
  must_copy_.clear();

  if (state_.offset) stream_ = source_->OpenStream(*state_.offset, tables_.Subscribe());
}

PlanInputs CdcPipeline::ReadPlanInputs() {
  committed_ = lake_.catalog().ReadCheckpoint(options_.name);
  requests_ = control_.ReadRequests();
  SavedState saved = ParseCheckpoint(committed_);
  // This comes before StartAfresh, because the log lacks the changes from before a table was
  // published.
  std::vector<database::Table> tables = source_->Prepare(KnownTablesOf(options_, saved));
  PlanInputs inputs{.options = options_,
                    .saved = std::move(saved),
                    .tables = std::move(tables),
                    .requests = requests_,
                    .lake_tables = lake_.catalog().TablesAndViews(),
                    .storage_root = lake_.files().root,
                    .must_copy = must_copy_,
                    .failed = failed_,
                    .system_tables = source_->SystemTables(),
                    .search = std::bind_front(&database::Source::SearchPath, source_.get())};
  for (const SyncedTable& table : tables_.all()) {
    if (table.has_unchecked_value()) inputs.have_first_values.insert(table.state().id);
  }
  lake_.ClaimStorage();
  state_ = inputs.saved.connection;
  has_new_table_ = false;
  planned_source_ids_ = inputs.tables |
                        std::views::filter(std::not_fn(&database::Table::unpublished)) |
                        std::views::transform(&database::Table::id) | std::ranges::to<std::set>();
  // Each Barrier checks that this process still has the lease, so that it never drops a slot that
  // another process has taken over.
  if (!options_.source.streams) {
    if (std::exchange(state_.offset, std::nullopt)) {
      Barrier(lake_.catalog());
      source_->Disconnect();
    }
  } else {
    if (std::optional<std::string> blocker = source_->StreamBlocker())
      lifecycle_.LogWhileTrue(LogNotice, *blocker);
    inputs.broken = broken_ ? broken_ : source_->FindBreak(state_.offset);
    if (inputs.broken) Barrier(lake_.catalog());
    if (inputs.broken && state_.offset)
      LogWarning(
          std::format("{}: {}, so every table is copied again", options_.name, *inputs.broken));
  }
  if (inputs.broken) {
    state_.offset = source_->StartAfresh(std::bind_front(&CdcPipeline::ReportWait, this));
    if (record_.copy_notes) record_.copy_notes->erase("");
  }

  if (!state_.selection) LogSystemTables(inputs.system_tables);
  if (inputs.tables.empty())
    lifecycle_.LogWhileTrue(LogWarning, "no table is selected; check `include` and `exclude`");
  for (const std::string& message : DescribeOmissions(options_, *source_, inputs.tables))
    lifecycle_.LogWhileTrue(LogWarning, message);
  for (const std::string& name : std::views::keys(options_.tables)) {
    if (!std::ranges::contains(inputs.tables, name, &database::Table::QualifiedName)) {
      lifecycle_.LogWhileTrue(
          LogWarning,
          std::format("`tables` has options for {}, which is not a selected table", name));
    }
  }
  return inputs;
}

bool CdcPipeline::ApplyPlans(std::vector<TablePlan> plans) {
  for (TablePlan& plan : plans) {
    LogPlan(plan);
    // This sync has already polled the table.
    if (plan.state.status == Status::kPolled && polled_at_.contains(plan.state.id))
      plan.state.DropCopy();
  }
  tables_.Replace(std::move(plans));
  for (SyncedTable& table : tables_.all()) {
    try {
      table.Begin(target_);
    } catch (const Error& error) {
      if (error.retryable() || !failed_.emplace(table.state().id, error).second) throw;
      return false;
    }
  }
  return true;
}

bool CdcPipeline::RunUntilCaughtUp() {
  for (auto lake_polled = SteadyClock::now();;) {
    if (stream_ && stream_->in_transaction()) {
      ReadChanges(kTick);
      continue;
    }
    // Changes stay buffered in the stream until they are needed, since many small batches cost more
    // than one large one.
    bool may_buffer = !caught_up() && !copying() && !CommitIsDue();
    if (stream_ && !may_buffer) stream_->Deliver();
    if (SteadyClock::now() - lake_polled >= kLakePollInterval) {
      if (LakeHasChanged()) return false;
      lake_polled = SteadyClock::now();
    }
    AdvanceCopies();
    bool done = caught_up() && !copying();
    Attempt attempt = !may_buffer && (done || CommitIsDue()) ? TryToCommit(/*reads_on=*/!done)
                                                             : Attempt::kDeferred;
    if (attempt == Attempt::kOutdated) return false;
    if (attempt == Attempt::kCommitted) {
      if (committed_target_ && !copying()) return true;
      if (PlanIsStale()) return false;
      AdvanceCopies();
    }
    // The sooner a finished copy is noticed, the sooner its worker starts the next one.
    auto copy_age = std::chrono::duration_cast<Duration>(SteadyClock::now() - last_copy_start_);
    ReadChanges(std::clamp(copy_age / 16, Duration(1), kTick));
  }
}

void CdcPipeline::ReadChanges(Duration idle_wait) {
  ThrowIfStopped(stop_);
  ReportProgress();
  if (!stream_ || (commit_locks_.waiting() && stream_->awaits_acknowledgement()))
    return std::this_thread::sleep_for(idle_wait);
  stream_->Read(target_, idle_wait);
  tables_.FlushIfFull();
}

void CdcPipeline::AdvanceCopies() {
  auto count = [&](CopyPhase phase) {
    return std::ranges::count(tables_.active(), phase, &SyncedTable::copy_phase);
  };
  for (SyncedTable* table : tables_.active()) table->PollCopy();
  for (int64_t reading = count(CopyPhase::kReading);
       reading < workers_.limit() && tables_.StartQueuedCopy(); ++reading)
    last_copy_start_ = SteadyClock::now();
  int64_t merging = count(CopyPhase::kMerging);
  for (SyncedTable* table : tables_.active()) {
    if (table->copy_phase() != CopyPhase::kAwaitingLog) continue;
    if (table->job()->snapshot().upper_bound() > target_) target_ = source_->CurrentPosition();
    if (merging < workers_.limit() && (!stream_ || stream_->Reached({})))
      table->MergeCopyIfLogged(position());
    merging += table->copy_phase() == CopyPhase::kMerging ? 1 : 0;
  }
}

bool CdcPipeline::CommitIsDue() const {
  auto elapsed = SteadyClock::now() - last_commit_;
  if (elapsed >= options_.commit_every || (stream_ && stream_->awaits_acknowledgement()))
    return true;
  bool awaited = false;
  bool busy = tables_.has_queued_copy();
  database::Position now = position();
  for (const SyncedTable* table : tables_.active()) {
    if (table->must_copy()) return true;
    if (NeedsCopy(table)) (table->AwaitsCommit(now) ? awaited : busy) = true;
  }
  return awaited && (!busy || (elapsed >= kCopyCommitInterval &&
                               elapsed >= kCopyTimePerCommitTime * last_commit_length_));
}

// Whether to plan again during a long sync, because a poll is due, or because of a pause, resume or
// re-sync.
bool CdcPipeline::PlanIsStale() {
  bool long_work = !caught_up() || std::ranges::any_of(tables_.all(), [](const SyncedTable& table) {
    return table.state().status == Status::kCopying;
  });
  auto due = [&](const auto& poll) {
    return long_work && SteadyClock::now() - poll.second >= options_.every;
  };
  return std::erase_if(polled_at_, due) > 0 || control_.ReadRequests() != requests_;
}

bool CdcPipeline::copying() const {
  return tables_.has_queued_copy() || std::ranges::any_of(tables_.active(), NeedsCopy);
}

database::Position CdcPipeline::position() const {
  if (stream_) return stream_->position();
  return state_.offset ? state_.offset->position : database::Position();
}

}  // namespace tarn::pipelines
