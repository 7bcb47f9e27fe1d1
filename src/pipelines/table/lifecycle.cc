#include "pipelines/table/lifecycle.h"

#include <algorithm>
#include <format>

#include "core/crypto.h"
#include "core/log.h"
#include "core/text.h"
#include "lake/maintenance/expire_snapshots.h"
#include "state/privacy/erasures.h"

namespace tarn::pipelines {

TableState NewTableState(const ConnectionOptions& options, const std::string& storage_root,
                         const std::string& source, const state::TableName& target) {
  TableState state{.id = RandomUuid(), .source = source, .target = target};
  // The ingest engine writes files before it first commits the state. It must choose the same
  // folder after a crash, so that those files are found and removed as orphans.
  std::string unique = options.ingest ? ToHex(Sha256(options.name + "/" + source)) : state.id;
  state.location = TableFolder(storage_root, target, unique.substr(0, 8));
  return state;
}

std::vector<state::Resync> PendingResyncs(const state::ControlRequests& requests,
                                          const ConnectionState& connection) {
  std::vector<state::Resync> pending = requests.resyncs;
  std::erase_if(pending,
                [&](const state::Resync& resync) { return resync.id <= connection.last_resync; });
  return pending;
}

Restart RequestedRestart(std::span<const state::Resync> resyncs, const std::string& source) {
  Restart restart = Restart::kNone;
  for (const state::Resync& resync : resyncs) {
    if (resync.source_table.empty() || resync.source_table == source)
      restart = std::max(restart, resync.discard_history ? Restart::kAfresh : Restart::kAgain);
  }
  return restart;
}

state::Checkpoint RunCleanup(lake::Lake& lake, const state::Lease& lease,
                             const ConnectionOptions& options,
                             std::span<TableState* const> states) {
  state::Checkpoint entries;
  std::vector<std::string> copy_folders;
  for (const TableState* state : states) {
    const PendingCleanup& cleanup = state->cleanup;
    if (cleanup.purge_values || cleanup.purge_history)
      lake::PurgeTable(lake, state->id, /*lost_values=*/cleanup.purge_values);
    // Webhook events pass through the state database, whose free pages may still have them.
    if (cleanup.purge_values && options.ingest) lake.catalog().database().Scrub();
    if (!cleanup.copy_files) continue;
    copy_folders.push_back(state->mapping ? state->HiddenFolder() : state->location);
    if (!state->mapping) lake.files().cache.RemoveFolder(state->id);
  }
  lake.RemoveFolders(copy_folders);
  for (TableState* state : states) {
    if (!std::exchange(state->cleanup, {}).empty()) Store(*state, entries);
  }
  if (!entries.empty()) lake.catalog().Commit(lease, {}, entries);
  return entries;
}

void LogPurge(const TableState& state) {
  LogNotice(state.target.ToString() +
            ": columns have become private, so its earlier snapshots are removed");
}

std::function<lake::Table()> TableLifecycle::PlanOpen(const TableState& state) const {
  std::function<lake::Table()> load =
      state.mapping ? lake_.PlanLoad(state.id)
                    : std::bind_front(lake::NewTable, state.id, state.target, state.location);
  if (!load) throw lake::CommitConflict({.id = state.id, .name = state.target});
  RequireCurrent(state);
  return [load = std::move(load), epoch = state.erasure_epoch] {
    lake::Table table = load();
    table.entry.erasure_epoch = epoch;
    return table;
  };
}

void TableLifecycle::RequireCurrent(const TableState& state) const {
  state::Catalog& catalog = lake_.catalog();
  if ((state.mapping && !catalog.FindTable(state.id)) ||
      state::Erasures(catalog, state.id).Read().epoch != state.erasure_epoch) {
    throw lake::CommitConflict({.id = state.id, .name = state.target});
  }
}

bool TableLifecycle::AnyDroppedOrErased(std::span<TableState* const> states) const {
  auto epochs = lake_.catalog().ErasureEpochsOf(options_.name);
  return std::ranges::any_of(states, [&](const TableState* state) {
    auto epoch = epochs.find(state->id);
    return state->mapping && (epoch == epochs.end() || epoch->second != state->erasure_epoch);
  });
}

TableLifecycle::Inspection TableLifecycle::CheckExpectations(
    const std::vector<Expectation>& expectations, lake::TableUpdate& update) {
  Violations violations = inspector_.Inspect(expectations, update);
  return {.violations = std::move(violations), .dropped_rows = inspector_.dropped_rows()};
}

void TableLifecycle::CountViolations(TableState& state, const Inspection& found) {
  // Messages name a database's table as in the source, and any other as in the lake.
  std::string name = options_.ingest ? state.target.ToString() : state.source;
  for (const std::string& warning : Tally(found.violations, state.violations))
    LogOnce(LogWarning, std::format("{}: {}", name, warning));
}

void TableLifecycle::Report(const TableState& state, int64_t copied, int64_t changes) {
  TableReport& report = record_.tables[state.id];
  report = {.table = state.target.ToString(),
            .source = state.source,
            .status = state.status,
            .copied = report.copied + copied,
            .changes = report.changes + changes,
            .error = state.status == Status::kFailed ? state.note : ""};
}

void TableLifecycle::FollowUp(lake::Transaction& transaction) {
  for (const Error& failure : transaction.FollowUp()) LogOnce(LogWarning, failure.Describe());
}

void TableLifecycle::LogOnce(void (*log)(std::string_view), const std::string& message) {
  std::scoped_lock lock(log_mutex_);
  if (record_.said.insert(message).second) log(std::format("{}: {}", options_.name, message));
}

void TableLifecycle::LogWhileTrue(void (*log)(std::string_view), const std::string& message) {
  if (record_.conditions.insert(message).second && !record_.former_conditions.contains(message))
    LogOnce(log, message);
}

}  // namespace tarn::pipelines
