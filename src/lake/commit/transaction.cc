#include "lake/commit/transaction.h"

#include <format>

#include "core/error.h"
#include "core/memory_budget.h"
#include "core/threads.h"
#include "lake/commit/delta_log.h"
#include "lake/commit/file_work.h"
#include "state/locks/commit_reservations.h"
#include "state/privacy/lineage.h"

namespace tarn::lake {
namespace {

constexpr Duration kReservationPollInterval{50};
constexpr std::chrono::minutes kMaintenanceTimeout{10};
constexpr int kCommitAttempts = 5;

// A safety net: writers should leave out erased rows before they reach a file.
void DeleteErasedRows(std::shared_ptr<const ErasedKeys> erased, TableUpdate& update) {
  KeyFilter filter(std::move(erased), update.table().metadata.schema().fields);
  for (size_t i = update.committed_files(); i < update.files().size(); ++i)
    update.Delete(i, filter.FindIn(update.io().storage, update.files()[i].data));
}

int64_t MemoryToWrite(const Table& table) {
  if (DeletesOf(table.metadata) == Deletes::kRewrite) return 4 * MemoryToApply(table, 0);
  return table.entry.erasure_epoch > 0 ? MemoryToApply(table, 0) : kSmallWriteBytes;
}

state::LockGuard AwaitCommitLock(Lake& lake, const std::string& table_id,
                                 const std::stop_token& stop) {
  state::Catalog& catalog = lake.catalog();
  for (;; Sleep(kReservationPollInterval, stop)) {
    state::LockGuard commit_lock =
        catalog.locks().Take(table_id, state::LockKind::kCommit, kMaintenanceTimeout, stop);
    ThrowIfStopped(stop);
    if (!commit_lock)
      throw Error(ErrorKind::kTransient,
                  "timed out waiting for another process to finish its commit");
    if (!IsReserved(catalog, table_id) || !state::Erasures(catalog, table_id).Read().job.empty())
      return commit_lock;
  }
}

}  // namespace

void Transaction::Add(TableUpdate& update) {
  Lock(update);
  WriteFiles();
}

void Transaction::Enqueue(TableUpdate& update, OnWritten on_written) {
  Enqueued& enqueued = Lock(update);
  enqueued.usage = std::exchange(update.activity(), {});
  enqueued.on_written = std::move(on_written);
}

// Does all that needs the catalog, so that WriteFiles does not.
Transaction::Enqueued& Transaction::Lock(TableUpdate& update) {
  Enqueued enqueued{.update = &update, .has_changes = update.changed()};
  if (enqueued.has_changes) {
    const state::TableEntry& entry = update.table().entry;
    commit_locks_.push_back(
        lake_.catalog().locks().Take(entry.id, state::LockKind::kCommit, kWriterTimeout));
    enqueued.newer = lake_.PlanRefresh(update);
    if (entry.erasure_epoch > 0) enqueued.erased = lake_.Erased(entry.id);
  }
  return enqueued_.emplace_back(std::move(enqueued));
}

void Transaction::WriteFiles() {
  std::vector<Enqueued> all = std::exchange(enqueued_, {});
  MemoryLimit memory(kConnectionWriteBytes, &ProcessBudget().writes);
  std::vector<FileWork> work(all.size());
  for (size_t i = 0; i < all.size(); ++i) {
    if (!all[i].has_changes) continue;
    work[i] = [&memory, &enqueued = all[i], &update = *all[i].update] {
      MemoryReservation reserved = memory.Reserve(MemoryToWrite(update.table()));
      if (enqueued.newer) update.Rebase(*enqueued.newer);
      if (enqueued.erased) DeleteErasedRows(enqueued.erased, update);
      if (update.changed()) enqueued.written = update.Write();
    };
  }
  std::vector<std::exception_ptr> failures = RunFileWork(work);
  for (auto [enqueued, failure] : std::views::zip(all, failures)) {
    if (failure && !enqueued.on_written) std::rethrow_exception(failure);
    if (!failure) {
      const Table& table = enqueued.update->table();
      if (enqueued.written) Include(table, std::move(*enqueued.written));
      if (enqueued.has_changes) pins_.push_back(table.pin);
      if (!enqueued.usage.empty()) usage_.emplace_back(table.entry, std::move(enqueued.usage));
      // Drops the update's pin, because an idle writer must not hold back snapshot expiry.
      enqueued.update->SetPin(nullptr);
    }
    if (enqueued.on_written) enqueued.on_written(failure);
  }
}

void Transaction::Remember(const std::string& table_id, const state::KeyHashes& keys) {
  if (!keys.empty()) erased_[table_id] = keys;
}

void Transaction::AddAsItIs(TableUpdate& update) {
  if (!update.changed()) return;
  TableUpdate::Written written = update.Write();
  Include(update.table(), std::move(written));
}

void Transaction::Include(const Table& table, TableUpdate::Written written) {
  swaps_.push_back(std::move(written.swap));
  unused_.insert(unused_.end(), written.unused.begin(), written.unused.end());
  if (HasDeltaLog(table.metadata))
    delta_tables_.push_back(
        {.entry = table.entry, .metadata = table.metadata, .manifests = table.manifests});
}

void Transaction::Commit(const state::Lease& lease, const state::Checkpoint& entries) {
  Invariant(enqueued_.empty(), "all files are written before a commit");
  state::Catalog& catalog = lake_.catalog();
  catalog.database().Transact([&] {
    catalog.Commit(lease, swaps_, entries);
    for (auto& [table, activity] : usage_)
      AddUsage(catalog, lease.pipeline, table, std::move(activity), NowMicros());
    for (const auto& [table_id, keys] : erased_) state::Erasures(catalog, table_id).Remember(keys);
  });
  commit_locks_.clear();
}

void Transaction::Commit() {
  state::Catalog& catalog = lake_.catalog();
  if (!swaps_.empty()) {
    catalog.database().Transact([&] {
      catalog.Commit(swaps_);
      // A table with no stored lineage would count as one whose inputs are unknown.
      for (const state::TableSwap& swap : swaps_) {
        if (swap.expected_location.empty()) CreateLineage(catalog, swap.table.id, {});
      }
    });
  }
  commit_locks_.clear();
}

std::vector<Error> Transaction::FollowUp() {
  std::vector<Error> failures;
  auto attempt = [&](const std::string& subject, const std::function<void()>& step) {
    try {
      step();
    } catch (...) {
      failures.push_back(CurrentError().Within(subject));
    }
  };
  for (const Table& table : delta_tables_) {
    attempt(std::format("the Delta log of {} is behind", table.entry.name.ToString()),
            [&] { UpdateDeltaLog(lake_, table); });
  }
  attempt("cannot remove unused files", [&] { lake_.files().storage.RemoveAll(unused_); });
  pins_.clear();
  return failures;
}

void CatchUp(Lake& lake, Table& table) {
  std::optional<state::TableEntry> entry = lake.catalog().FindTable(table.entry.id);
  if (!entry) throw Error(ErrorKind::kNotFound, "it has been dropped");
  if (entry->metadata_location != table.entry.metadata_location)
    table = LoadTable(lake.files(), *entry, &table);
  table.entry = *entry;
}

void CommitWithRetry(Lake& lake, Table& table, const std::function<void(TableUpdate&)>& change,
                     const std::stop_token& stop) {
  for (int attempt = 1;; ++attempt) {
    // Does most of the reading before other writers have to wait for the lock.
    CatchUp(lake, table);
    state::LockGuard commit_lock = AwaitCommitLock(lake, table.entry.id, stop);
    CatchUp(lake, table);
    TableUpdate update(lake.files(), table);
    update.SaveRemappings();
    change(update);
    Transaction transaction(lake);
    transaction.AddAsItIs(update);
    try {
      transaction.Commit();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kConflict || attempt == kCommitAttempts) throw;
      continue;
    }
    commit_lock.reset();
    table = update.table();
    transaction.FollowUp();  // Failures are ignored: later maintenance retries and reports them.
    return;
  }
}

}  // namespace tarn::lake
