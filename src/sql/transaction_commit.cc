// Transaction::Commit and its steps, and the cleanup of whatever was not committed.
#include <algorithm>

#include "core/log.h"
#include "core/threads.h"
#include "lake/commit/transaction.h"
#include "lake/maintenance/expire_snapshots.h"
#include "lake/table/dropped_tables.h"
#include "sql/engine/sql_error.h"
#include "sql/transaction.h"
#include "state/age_clock.h"
#include "state/leftover_folders.h"
#include "state/locks/commit_reservations.h"
#include "state/namespaces.h"
#include "state/privacy/removals.h"

namespace tarn::sql {
namespace {

using state::LockKind;
using state::TableEntry;

constexpr Duration kCommitLockTimeout{10'000};

}  // namespace

Transaction::~Transaction() {
  try {
    CleanUp();
  } catch (...) {
    LogWarning(CurrentError().Within("cannot remove unused files yet").Describe());
  }
}

void Transaction::StopHoldingUpSyncs() {
  if (!holds_up_syncs_) return;
  try {
    for (const std::string& id : reserved_tables_)
      EndReservation(lake_.catalog(), id, reservation_id_);
  } catch (...) {
    LogWarning(CurrentError().Within("cannot end a table's reservation yet").Describe());
  }
  holds_up_syncs_ = false;
}

void Transaction::Commit() {
  if (changes_.empty() && namespaces_.empty()) return;
  // A statement that writes rows has already claimed the storage.
  if (std::ranges::none_of(changes_, [](const auto& one) { return one.second.update.has_value(); }))
    lake_.ClaimStorage();
  state::Catalog& catalog = lake_.catalog();
  // Lock the tables in the order of their ids, so that two commits cannot deadlock.
  for (const auto& [id, changed] : changes_) {
    if (changed.update && !changed.is_new()) TakeCommitLock(id);
  }
  lake::Transaction transaction(lake_);
  std::vector<state::LockGuard> commit_locks;
  std::vector<state::TableSwap> views;
  for (Changed& changed : std::views::values(changes_)) {
    if (changed.dropped) continue;
    if (!changed.view.is_null()) views.push_back(WriteView(changed));
    if (!changed.update || !changed.update->changed()) continue;
    try {
      Prepare(changed, commit_locks);
      transaction.Add(*changed.update);
    } catch (const lake::CommitConflict&) {
      throw Conflict(changed.name.ToString());
    }
  }
  ThrowIfStopped(stop_);
  // Notes the time, so that maintenance can tell if the clock jumps ahead after this commit.
  state::AgeClock clock(catalog, lake_.history().keep_history);

  // If the commit's outcome is unknown, these files may be in use and must not be removed.
  std::vector<std::string> files = std::exchange(uncommitted_files_, {});
  try {
    catalog.database().Transact([&] {
      ClaimUndropped();
      VacateNames();
      transaction.Commit();
      catalog.Commit(views);
      for (const Changed& changed : std::views::values(changes_)) {
        if (changed.undropped) CommitUndrop(changed);
      }
      SettleNames();
      for (const Changed& changed : std::views::values(changes_)) RecordLineage(changed);
      for (const std::string& id : reserved_tables_) EndReservation(catalog, id, reservation_id_);
      for (const auto& [action, target] : notes_) {
        access::Record(catalog, {.who = client_.principal.name,
                                 .address = client_.address,
                                 .action = action,
                                 .target = target});
      }
    });
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kUnknownOutcome) uncommitted_files_ = std::move(files);
    throw;
  }
  commit_locks.clear();
  commit_locks_.clear();
  reserved_tables_.clear();
  for (const Error& failure : transaction.FollowUp()) LogWarning(failure.Describe());
}

void Transaction::Prepare(Changed& changed, std::vector<state::LockGuard>& commit_locks) {
  lake::TableUpdate& update = *changed.update;
  for (const lake::TableFile& file : update.files() | std::views::drop(update.committed_files()))
    uncommitted_files_.push_back(file.data.file_path);
  if (changed.is_new()) return update.Rename(changed.name);

  const TableEntry& base = changed.base;
  state::Locks& locks = lake_.catalog().locks();
  if ((!base.owner.empty() &&
       !locks.Take(base.id, LockKind::kWriterPriority, kCommitLockTimeout, stop_)) ||
      !commit_locks.emplace_back(locks.Take(base.id, LockKind::kCommit, kCommitLockTimeout, stop_)))
    throw lake::CommitConflict(base);
  std::optional<TableEntry> latest = lake_.catalog().FindTable(base.id);
  if (!latest || latest->location != base.location) throw lake::CommitConflict(base);
  CatchUp(changed, *latest);
  if (base.owner.empty()) return;
  changed.update->MarkEdited();
  changed.update->MarkDestructive(lake::kCauseEdit);
}

state::TableSwap Transaction::WriteView(Changed& changed) {
  state::TableSwap swap{.table = changed.base, .expected_location = changed.base.metadata_location};
  swap.table.name = changed.name;
  swap.table.metadata_location =
      lake::NextMetadataLocation(changed.base.location + "/metadata", swap.expected_location);
  lake_.files().storage.Write(swap.table.metadata_location, changed.view.dump());
  uncommitted_files_.push_back(swap.table.metadata_location);
  return swap;
}

// Carries out the drops and moves renamed tables aside, so that every name that the transaction
// takes is free, even if tables swap names.
void Transaction::VacateNames() {
  state::Catalog& catalog = lake_.catalog();
  for (const auto& [id, changed] : changes_) {
    const TableEntry& base = changed.base;
    if (changed.is_new() || changed.undropped) continue;
    std::optional<TableEntry> now = catalog.FindTable(id);
    if (!now || now->name != base.name || now->location != base.location)
      throw Conflict(base.name.ToString());
    if (!changed.dropped) {
      if (changed.name != base.name) catalog.Rename(id, {"", id});
      continue;
    }
    catalog.RemoveTable(id);
    EndReservations(catalog, id);
    if (base.managed && IsInside(base.location, lake_.files().root)) {
      AddLeftover(catalog, {.location = base.location,
                            .table_id = id,
                            .name_space = base.name.name_space,
                            .dropped_millis = NowMillis(),
                            .purge = true,
                            .patient = true});
    }
    now->name = changed.name;  // The transaction may have renamed it first.
    KeepForUndrop(lake_, *now);
  }
  state::Namespaces namespaces(catalog);
  for (const auto& [name, exists] : namespaces_) {
    if (!exists) continue;
    std::string namesake = namespaces.Namesake(name);
    if (!namesake.empty() && !namespaces_.contains(namesake)) throw Conflict(state::Dotted(name));
    namespaces.Ensure(name);
  }
  for (const Changed& changed : std::views::values(changes_)) {
    bool takes_name = changed.is_new() || changed.undropped || changed.name != changed.base.name;
    if (changed.dropped || !takes_name) continue;
    const std::string& name_space = changed.name.name_space;
    std::optional<TableEntry> other = catalog.FindIgnoringCase(changed.name);
    // The catalog ignores the case of more letters than SQL does.
    if (other && Folded(other->name) != Folded(changed.name))
      throw Duplicate("table", other->name.ToString());
    if (other || (name_space != "main" && !namespaces.Properties(name_space)))
      throw Conflict(changed.name.ToString());
  }
}

void Transaction::SettleNames() {
  state::Catalog& catalog = lake_.catalog();
  for (const auto& [id, changed] : changes_) {
    if (changed.dropped) continue;
    catalog.Rename(id, changed.name);
    if (changed.is_new()) RemoveLeftover(catalog, changed.base.location);
  }
  state::Namespaces namespaces(catalog);
  // In reverse order, so that nested namespaces are dropped first.
  for (const auto& [name, exists] : std::views::reverse(namespaces_)) {
    if (exists) continue;
    auto has = [&](bool views) { return !catalog.Page({name, ""}, views, 1).empty(); };
    if (has(false) || has(true) || !namespaces.Children(name).empty())
      throw Conflict(state::Dotted(name));
    namespaces.Remove(name);
  }
}

void Transaction::RecordLineage(const Changed& changed) {
  state::Catalog& catalog = lake_.catalog();
  const TableEntry& base = changed.base;
  if (base.is_view || (changed.dropped && changed.is_new())) return;
  if (changed.undropped && changed.undropped->entry.id != base.id) {
    // The table now counts as a copy of the pipeline's table. It is up to date with that table's
    // erasures and policy changes, since any later one would have purged it.
    const TableEntry& dropped = changed.undropped->entry;
    state::Removals removals = ReadRemovals(catalog, dropped.id);
    state::Lineage lineage = ReadLineage(catalog, dropped);
    lineage.Write({{dropped.id,
                    {.name = dropped.name,
                     .synced = !dropped.is_derived(),
                     .erasures = removals.erasures,
                     .policy_changes = removals.policy_changes,
                     .since_millis = -1}}},
                  /*replaces=*/false);
    return CreateLineage(catalog, base.id, lineage);
  }
  bool is_renamed = !changed.is_new() && changed.name != base.name;
  if (changed.origins.empty() && !changed.replaces_rows && !is_renamed) return;
  UpdateLineage(catalog, base, [&](state::Lineage& lineage) {
    if (!changed.dropped) lineage.Write(changed.origins, changed.replaces_rows);
    if (is_renamed) lineage.former_name = base.name.name;
  });
}

void Transaction::CleanUp() {
  state::Catalog& catalog = lake_.catalog();
  std::vector<state::Leftover> new_folders;
  bool drops = false;
  for (const auto& [id, changed] : changes_) {
    drops |= changed.dropped;
    if (changed.is_new())
      new_folders.push_back({.location = changed.base.location, .table_id = id});
    if (!changed.update) continue;
    const lake::TableUpdate& update = *changed.update;
    for (const lake::TableFile& file : update.files() | std::views::drop(update.committed_files()))
      uncommitted_files_.push_back(file.data.file_path);
  }
  changes_.clear();
  pins_.clear();
  committed_.reset();
  commit_locks_.clear();
  for (const std::string& id : reserved_tables_) EndReservation(catalog, id, reservation_id_);
  if (!uncommitted_files_.empty()) lake_.files().storage.RemoveAll(uncommitted_files_);
  // A table that was committed is no longer listed as a leftover, so it is not swept.
  for (const state::Leftover& leftover : new_folders) lake::SweepLeftover(lake_, leftover);
  if (drops) lake::SweepLeftovers(lake_);
}

}  // namespace tarn::sql
