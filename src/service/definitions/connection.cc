#include "service/definitions/connection.h"

#include "core/log.h"
#include "pipelines/ingest/options.h"
#include "pipelines/models/refresh_plan.h"
#include "service/erasure/subject_tables.h"
#include "service/monitoring/table_states.h"
#include "service/operations/lost_metadata.h"
#include "service/scheduler/run_log.h"

namespace tarn::service {
namespace {

// Whether the current run has synced any rows.
bool RunHasRows(lake::Lake& lake, const std::string& name) {
  std::vector<state::Run> runs = ListRuns(lake.catalog(), name, 1);
  return !runs.empty() && runs[0].status == "running" && runs[0].copied + runs[0].changes > 0;
}

void NoteWaitingCopies(Health& health, const std::optional<pipelines::CopyNotes>& notes,
                       bool is_running) {
  if (notes && notes->contains("")) health.note = notes->at("");
  for (TableHealth& table : health.tables) {
    if (table.state != pipelines::Status::kCopying) continue;
    std::string wait = is_running ? "" : "the copy waits for the next sync";
    if (notes) {
      wait = notes->contains(table.source) ? notes->at(table.source)
                                           : "the copy waits for one of the `copy_workers`";
    }
    if (!wait.empty()) table.note = table.note.empty() ? wait : wait + "; " + table.note;
  }
}

}  // namespace

ConnectionDefinition::ConnectionDefinition(const project::Project& project,
                                           const pipelines::ConnectionOptions& options,
                                           bool holds_wal)
    : PipelineDefinition(project, options.name, "connection",
                         {.every = options.every,
                          .retry_for = options.retry_for,
                          .is_polled = IsPolled(options),
                          .holds_wal = holds_wal}),
      options_(options) {}

void ConnectionDefinition::PrepareRun(const RunContext& run) const {
  RecordListedSubjects(project_, run.lake);
  Conceal(run.lake, run.lease);  // The sync reports any error that also applies to the source.
}

bool ConnectionDefinition::ConcealWhilePaused(lake::Lake& lake) const {
  std::optional<state::Lease> lease = lake.catalog().TryLease(name());
  if (!lease) return false;
  std::vector<Error> errors = Conceal(lake, *lease);
  if (!errors.empty()) throw Error(errors.front());
  return true;
}

Health ConnectionDefinition::ReadHealth(lake::Lake& lake) const {
  using enum pipelines::Status;
  auto [connection, tables] = ReadSharedSavedState(lake.catalog(), name());
  Health health = BasicHealth(lake, options_.type);
  bool is_running = lake.catalog().IsLeased(name());
  std::optional<pipelines::CopyNotes> copy_notes;
  if (is_running) copy_notes = ReadRunDetails(lake.catalog(), name()).copy_notes;
  // A connection that is down stays "failed" during its retries, until one makes progress.
  bool is_syncing = is_running && (!health.is_down() || copy_notes || RunHasRows(lake, name()));
  if (!health.paused() && connection.disconnected) health.state = "disconnected";
  if (!health.paused() && is_syncing) health.state = "syncing";

  health.has_slot = connection.offset.has_value();
  health.fresh_at = health.has_slot ? connection.caught_up_at : health.outcome.succeeded_at;
  if (!health.has_slot && !health.failed_table.empty()) health.fresh_at = health.outcome.failed_at;
  health.period = Streams(connection) ? options_.commit_every : options_.every;
  std::set<std::string> paused = ReadRequests(lake).paused;
  bool lacks_rows = !health.failed_table.empty();
  for (const auto& shared : tables) {
    const pipelines::TableState& table = *shared;
    TableHealth& own = health.tables.emplace_back(table.target.ToString(), table.source);
    own.state = paused.contains(table.source) ? kPaused : table.status;
    if (table.status == kStreaming)
      own.fresh_at = std::max(connection.caught_up_at, table.copied_at);
    if (table.status == kPolled) own.fresh_at = LastPolledAt(connection, table);
    (table.status == kFailed ? own.error : own.note) = table.note;
    own.violations = table.violations;
    lacks_rows |=
        own.state == kFailed || own.state == kCopying || (own.state == kPolled && health.is_down());
  }
  SetCompleteAt(health, lacks_rows);
  ShowStoppedTables(health);
  NoteWaitingCopies(health, copy_notes, is_running);
  return health;
}

bool ConnectionDefinition::PlanPurges(lake::Lake& lake, std::span<const state::TableName> purged,
                                      ResultTable& plan) const {
  for (const state::TableName& table : purged) {
    AddStep(plan, table.ToString(), pipelines::Action::kChange,
            "columns have become private: it is rewritten, and its earlier snapshots are removed");
  }
  if (!IsPaused(lake)) return true;
  AddStep(plan, nullptr, pipelines::Action::kSkip, "the connection is paused");
  return false;
}

std::string ConnectionDefinition::ResolveTable(const std::string& table) const {
  lake::Lake lake(project_.lake, state::Access::kRead);
  if (ReadRequests(lake).paused.contains(table)) return table;
  pipelines::SavedState saved = pipelines::ReadSavedState(lake.catalog(), name());
  std::vector<std::string> known;
  for (const pipelines::TableState& state : saved.tables) {
    if (table == state.source || table == state.target.ToString()) return state.source;
    known.push_back(state.source);
  }
  throw UnknownTable(table, known);
}

void ConnectionDefinition::RequestResync(const ResyncRequest& request) const {
  RefuseSince(request);
  bool has_repaired = RepairLostMetadata(project_, name(), request.table, request.discard_history);
  if (!can_read_again() && !request.discard_history) {
    if (has_repaired) return;
    throw Error(ErrorKind::kUsage, name() + " is a webhook, whose events cannot be read again",
                "--discard-history empties its table.");
  }
  lake::Lake lake(project_.lake, state::Access::kWrite);
  for (const pipelines::ModelOptions& model : project_.models) {
    auto reads_it = [&](const state::ConsumerOffset& offset) {
      return lake.catalog().FindTable(offset.table_id).value_or(state::TableEntry()).owner ==
             name();
    };
    if (std::ranges::any_of(OffsetsOf(lake.catalog(), model.name), reads_it) &&
        pipelines::WouldForget(lake, model.name))
      LogWarning(model.name +
                 " is append_only, and counts a second time any row that this brings back after "
                 "`retain` had dropped it");
  }
  PipelineDefinition::RequestResync(request);
}

ConnectionPtr DefineConnection(const project::Project& project,
                               const pipelines::ConnectionOptions& options) {
  return (options.ingest ? DefineIngestConnection : DefineDatabaseConnection)(project, options);
}

}  // namespace tarn::service
