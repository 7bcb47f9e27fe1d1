#include "service/erasure/erasure_steps.h"

#include <format>
#include <limits>

#include "core/log.h"
#include "core/text.h"
#include "core/threads.h"
#include "lake/erasure/erasure.h"
#include "lake/erasure/lineage.h"
#include "lake/maintenance/expire_snapshots.h"
#include "lake/maintenance/maintenance_lock.h"
#include "pipelines/checkpoint.h"
#include "service/dbt/dbt_files.h"
#include "service/erasure/derived_tables.h"
#include "service/maintenance/spark_compaction.h"
#include "service/scheduler/sync.h"
#include "state/locks/commit_reservations.h"
#include "state/privacy/error_texts.h"
#include "state/privacy/removals.h"
#include "state/runs/consumer_offsets.h"

namespace tarn::service {
namespace {

constexpr Duration kWriterTimeout = std::chrono::seconds(30);
constexpr Duration kMaintenanceLockTimeout{500};
constexpr Duration kPollInterval{20};
// The pause between checks of incomplete removals, as a multiple of the time that a check took.
constexpr int kPausePerLineageCheck = 20;

// Invalidates all uncommitted work on the table. False if its pipeline has not confirmed that in
// time.
bool VoidPendingUpdates(lake::Lake& lake, const state::TableEntry& entry, Duration longest_wait,
                        const std::stop_token& stop) {
  state::Catalog& catalog = lake.catalog();
  int64_t epoch = state::Erasures(catalog, entry.id).Advance();
  for (auto start = SteadyClock::now(); !entry.owner.empty() && catalog.IsLeased(entry.owner);
       Sleep(kPollInterval, stop)) {
    ThrowIfStopped(stop);
    auto state = pipelines::ReadTableState(catalog, entry.owner, entry.id);
    if (!state || state->erasure_epoch >= epoch) break;
    if (SteadyClock::now() - start >= longest_wait) return false;
  }
  return true;
}

// Waits for a Spark compaction, which gives up at a new erasure epoch and then removes its files.
bool AwaitSparkCompaction(lake::Lake& lake, const state::TableEntry& entry,
                          const std::stop_token& stop) {
  auto deadline = SteadyClock::now() + kWriterTimeout;
  for (; lake.catalog().IsLeased(CompactionName(entry.name)); Sleep(kPollInterval, stop)) {
    ThrowIfStopped(stop);
    if (SteadyClock::now() >= deadline) return false;
  }
  return true;
}

// Removes the files that the table no longer needs. After the first VoidPendingUpdates, no new file
// has an erased row. After the second, no file that was listed before it can still join the table.
bool RemoveFiles(lake::Lake& lake, const state::TableEntry& entry, const lake::ErasureJob& job,
                 ErasureReport& report, const std::stop_token& stop) {
  bool confirmed = VoidPendingUpdates(lake, entry, kWriterTimeout, stop);
  confirmed &= AwaitSparkCompaction(lake, entry, stop);
  std::vector<StoredFile> files = lake.files().storage.List(entry.location);
  confirmed &= VoidPendingUpdates(lake, entry, confirmed ? kWriterTimeout : Duration(0), stop);
  report.files_removed = lake::RemoveUnneeded(lake, entry.id, files, /*trim_delta_log=*/job.found);
  return confirmed;
}

// Which removals in the table's origins this job settles. Nothing for a condition that has matched
// no row, since it may be a mistake.
std::optional<state::Settlement> SettlementOf(const lake::ErasureJob& job) {
  if (job.declares_clean) return state::Settlement::kAll;
  if (job.matched) return state::Settlement::kErasures;
  if (job.causes == state::ErasureCauses{state::kByCondition}) return std::nullopt;
  return state::Settlement::kSubjects;
}

// Records a user's erasure for lineage. Must be constructed before the rows are removed.
class ErasureCounter {
 public:
  ErasureCounter(lake::Lake& lake, state::TableEntry entry, int64_t number,
                 const lake::ErasureJob& job)
      : lake_(lake),
        entry_(std::move(entry)),
        erasure_{
            .job = number, .found = job.found, .causes = CausesOfJob(lake.catalog(), entry_.id)},
        settlement_(SettlementOf(job)) {
    TraceLoadedTables(lake);
    std::optional<lake::Table> table = lake.Load(entry_.id);
    erasure_.complete_since_millis = !table      ? std::numeric_limits<int64_t>::max()
                                     : job.found ? AllRowsKeptSince(*table)
                                                 : AllSnapshotsKeptSince(*table);
  }

  // Call it once the current snapshot has none of the rows. Only the first call counts.
  void Count() {
    if (std::exchange(is_counted_, true)) return;
    if (std::optional<lake::Table> table = lake_.Load(entry_.id)) {
      const iceberg::TableMetadata& metadata = table->metadata;
      erasure_.clean_mark = lake::LastErasure(metadata);
      if (const auto* current = metadata.FindSnapshot(metadata.current_snapshot_id.value_or(0)))
        erasure_.clean_millis = current->timestamp_ms;
    }
    state::Catalog& catalog = lake_.catalog();
    catalog.database().Transact([&] {
      CountErasure(catalog, entry_, erasure_);
      if (settlement_) SettleOrigins(catalog, entry_, erasure_.found, *settlement_);
    });
  }

 private:
  lake::Lake& lake_;
  state::TableEntry entry_;
  state::CountedErasure erasure_;
  std::optional<state::Settlement> settlement_;
  bool is_counted_ = false;
};

// Records that the table is about to lose rows to its own erasure, and not to one in an origin.
void NoteOwnErasure(lake::Lake& lake, const state::TableEntry& entry, const lake::ErasureJob& job) {
  state::Catalog& catalog = lake.catalog();
  std::optional<lake::Table> table = lake.Load(entry.id);
  if (!table) return;
  UpdateRemovals(catalog, entry.id, [&](state::Removals& removals) {
    removals.origins_have_rows |=
        !job.declares_clean && SettlementOf(job) && !ReadLineage(catalog, entry).present.empty();
    if (!removals.purged_for_origin) return;
    std::vector<state::ConsumerOffset> offsets = OffsetsOn(catalog, entry.id);
    std::erase_if(removals.marks_since_purge, [&](const std::string& mark) {
      return !std::ranges::contains(offsets, mark, &state::ConsumerOffset::erasure);
    });
    removals.marks_since_purge.insert(lake::LastErasure(table->metadata));
  });
}

// False if the table's pipeline has not confirmed that it has released its files.
bool EraseFromTable(const project::Project& project, lake::Lake& lake,
                    const state::TableEntry& entry, lake::ErasureJob job,
                    std::optional<ErasureCounter>& counter, ErasureReport& report,
                    const std::stop_token& stop) {
  state::Catalog& catalog = lake.catalog();
  if (!entry.is_derived() &&
      (job.all_deleted || (SettlementOf(job) && HasUncleanHistory(catalog, entry)))) {
    // Purge the whole history, since any deleted row may be one that was erased from an origin.
    job.found = job.all_deleted = true;
    UpdateRemovals(catalog, entry.id, [](state::Removals& removals) {
      removals.purged_for_origin = true;
      removals.marks_since_purge.clear();
    });
  } else if (!entry.is_derived() && job.found) {
    NoteOwnErasure(lake, entry, job);
  }
  // The origins of the oldest snapshot that will be kept, unless the user is settling them.
  state::Origins kept = counter ? state::Origins() : ReadLineage(catalog, entry).present;
  auto sync_consumers = [&] {
    if (counter) counter->Count();
    SyncConsumers(project, lake, entry.id);
  };
  if (job.found) report.counts = lake::EraseRows(lake, entry.id, job, sync_consumers, stop);
  if (counter) counter->Count();
  if (!RemoveFiles(lake, entry, job, report, stop)) return false;
  if (!job.all_deleted) return true;
  UpdateLineage(catalog, entry, [&](state::Lineage& lineage) {
    lineage.past = kept;
    Merge(lineage.past, lineage.present);
  });
  return true;
}

void FlushWipedTexts(lake::Lake& lake) {
  lake.journal().WriteImage(lake.catalog());
  lake.catalog().database().Scrub();  // Webhook events have passed through the database too.
}

// Does the follow-up work for a new `hash` or `block`, and for derived tables that have been
// rebuilt or dropped. Returns the ids of the tables whose removals are not complete.
std::vector<std::string> FollowRemovals(lake::Lake& lake) {
  state::Catalog& catalog = lake.catalog();
  std::vector<std::string> open;
  for (const auto& [id, removals] : AllRemovals(catalog)) {
    if (int64_t due = removals.errors_due_micros; due != 0) {
      TraceLoadedTables(lake);
      WipeErrorTextsBefore(catalog, due);
      RequestDbtWipe(catalog);
      FlushWipedTexts(lake);
      UpdateRemovals(catalog, id, [&](state::Removals& now) {
        if (now.errors_due_micros == due) now.errors_due_micros = 0;
      });
    }
    if (!removals.open || !state::Erasures(catalog, id).Read().job.empty()) continue;
    DerivedTables(catalog, id).StartPurges(lake);
    open.push_back(id);
  }
  return open;
}

// Returns the last failure.
std::optional<Error> FinishStoredJobs(const project::Project& project, lake::Lake& lake,
                                      const std::stop_token& stop) {
  std::optional<Error> failure;
  // Loop, since finishing a job may add jobs for the models that read its table.
  for (std::set<std::string> tried;;) {
    std::vector<std::string> ids = UnfinishedErasures(lake.catalog());
    std::erase_if(ids, [&](const std::string& id) { return tried.contains(id); });
    if (ids.empty()) break;
    const std::string& id = *tried.insert(ids.front()).first;
    state::LockGuard lock = lake::DemandMaintenanceLockSparingly(lake.catalog().locks(), id);
    // The lock's last holder may have finished the job.
    if (!lock || state::Erasures(lake.catalog(), id).Read().job.empty()) continue;
    std::string name = lake.catalog()
                           .FindTable(id)
                           .transform([](const auto& entry) { return entry.Title(); })
                           .value_or("a dropped table");
    try {
      ErasureReport report;
      FinishErasure(project, lake, id, report, stop);
      LogNotice("finished the erasure from " + name);
    } catch (...) {
      failure = UnfinishedErasure(name);
    }
  }
  return failure;
}

}  // namespace

void WipeErrors(lake::Lake& lake) {
  WipeErrorTexts(lake.catalog());
  FlushWipedTexts(lake);
}

void FinishErasure(const project::Project& project, lake::Lake& lake, const std::string& table_id,
                   ErasureReport& report, const std::stop_token& stop) {
  state::Catalog& catalog = lake.catalog();
  state::Erasures erasures(catalog, table_id);
  std::string stored = erasures.Read().job;
  if (stored.empty()) return;
  lake::ErasureJob job = Json::parse(stored);
  std::optional<state::TableEntry> entry = catalog.FindTable(table_id);
  std::optional<ErasureCounter> counter;
  if (int64_t number = state::JobNumber(stored);
      (entry ? !entry->is_derived() : !job.all_deleted) &&
      ReadRemovals(catalog, table_id).counted_job != number) {
    counter.emplace(lake, entry.value_or(state::TableEntry{.id = table_id}), number, job);
  }
  bool confirmed = !entry || EraseFromTable(project, lake, *entry, job, counter, report, stop);
  if (counter) counter->Count();
  if (counter || !job.all_deleted) {
    PurgeRelatedDrops(lake, table_id);
    RequestDbtWipe(catalog);
    WipeDbtFiles(project, catalog);
    WipeErrors(lake);
  } else {
    // Less is needed for a job that Tarn added itself: it follows either an erasure that has done
    // the rest, or just a changed query.
    lake::PurgeLeftovers(lake, table_id);
    WipeRunTextsBefore(catalog, std::numeric_limits<int64_t>::max());
    FlushWipedTexts(lake);
  }
  if (!confirmed) {
    throw Error(ErrorKind::kTransient,
                "the running sync has not confirmed that it has released its files",
                "Wait for it, or end it.");
  }
  catalog.database().Transact([&] {
    UpdateRemovals(catalog, table_id,
                   [](state::Removals& removals) { removals.clean_mark.clear(); });
    if (erasures.Read().job == stored) erasures.SetJob("");  // A model may have added to the job.
  });
}

state::LockGuard AwaitMaintenanceLock(lake::Lake& lake, const std::string& table_id) {
  state::LockGuard lock;
  // Maintenance may hold the lock while it waits for a commit reservation, so end the reservations.
  for (; !lock; EndReservations(lake.catalog(), table_id))
    lock = lake::DemandMaintenanceLock(lake.catalog().locks(), table_id, kMaintenanceLockTimeout);
  return lock;
}

Error UnfinishedErasure(const std::string& table, const Error& reason) {
  Error error = reason.Within(std::format("the erasure from {} is not finished", table));
  return {error.kind(), error.what(),
          std::string(Trim(std::format("{} Then run `tarn erase {}`.", error.hint(), table)))};
}

void FinishErasures(const project::Project& project, lake::Lake& lake,
                    const std::stop_token& stop) {
  // `tarn serve` calls this several times a second, and a removal can stay incomplete for weeks.
  thread_local SteadyClock::time_point next_check;
  auto began = SteadyClock::now();
  std::vector<std::string> open;
  if (began >= next_check || !stop.stop_possible()) {
    open = FollowRemovals(lake);
    next_check = began + std::min<SteadyClock::duration>(
                             kPausePerLineageCheck * (SteadyClock::now() - began), kWriterTimeout);
  }
  std::optional<Error> failure = FinishStoredJobs(project, lake, stop);
  for (const std::string& id : open) CloseRemovalsIfClean(project, lake.catalog(), id);
  WipeDbtFiles(project, lake.catalog());
  if (failure) throw Error(*failure);
}

}  // namespace tarn::service
