#include "service/erasure/erase.h"

#include <format>

#include "access/audit.h"
#include "core/log.h"
#include "core/text.h"
#include "lake/erasure/erasure.h"
#include "pipelines/checkpoint.h"
#include "pipelines/ingest/files/loaded_table.h"
#include "service/erasure/conditions/hashed_constants.h"
#include "service/erasure/derived_tables.h"
#include "service/erasure/erasure_steps.h"
#include "service/erasure/rejects_search.h"
#include "service/erasure/subject_search.h"
#include "service/erasure/subject_tables.h"
#include "service/external_catalogs/publish_loop.h"
#include "service/inspect/materialized_tables.h"
#include "service/operations/tables.h"
#include "service/scheduler/sync.h"
#include "service/sql_options.h"
#include "sql/session.h"
#include "state/runs/webhook_inbox.h"

namespace tarn::service {
namespace {

std::vector<int> KeyOf(lake::Lake& lake, const lake::Table& table) {
  const iceberg::Schema& schema = table.metadata.schema();
  std::vector<int> key = schema.identifier_field_ids;
  if (key.empty()) key = pipelines::LoadedTable::ErasureKey(table.metadata);
  if (auto state = pipelines::ReadTableState(lake.catalog(), table.entry.owner, table.entry.id);
      state && state->mapping)
    key = state->mapping->ErasureKey();
  if (!key.empty()) return key;
  return schema.fields | std::views::transform(&iceberg::Field::id) |
         std::ranges::to<std::vector>();
}

void WarnOfNoMatch(state::Catalog& catalog, const state::TableEntry& entry) {
  std::vector<std::string> origins = UnsettledOrigins(catalog, entry);
  if (origins.empty()) return LogWarning("no row matches");
  LogWarning(
      std::format("no row matches, so {0} may still have the rows that were erased from {1}\n  "
                  "Check the condition. If it has none of them, as when you have erased them from "
                  "it before, say so with `tarn erase {0} --where false`.",
                  entry.name.ToString(), Join(origins, ", ")));
}

// Whether the condition has the column's name as a whole word. It errs towards true.
bool MayTestColumn(const std::string& condition, const iceberg::Field& field) {
  std::string text = AsciiLower(" " + condition + " ");
  std::string name = AsciiLower(field.name);
  auto is_of_word = [](char c) { return IsDigit(c) || (c >= 'a' && c <= 'z') || c == '_'; };
  for (size_t at = text.find(name, 1); at != std::string::npos; at = text.find(name, at + 1)) {
    if (!is_of_word(text[at - 1]) && !is_of_word(text[at + name.size()])) return true;
  }
  return false;
}

// Finds the matching rows and records the erasure, with the audit entry `audit_id`. Returns an
// error if rejects or past rows may still have such rows.
std::optional<Error> Begin(const project::Project& project, lake::Lake& lake,
                           const state::TableEntry& entry, const ErasureRequest& request,
                           ErasureReport& report, int64_t& audit_id) {
  std::optional<lake::Table> loaded = lake.Load(entry.id);
  const lake::Table& table = Required(loaded);
  if (auto obstacle = lake::ObstacleToRewriting(table))
    throw Error(ErrorKind::kInvalidInput, "Tarn cannot rewrite it, because " + *obstacle,
                "Erase the rows with the engine that writes it.");
  // Throws if earlier erased keys can no longer be recognised, which would leave this erasure
  // unfinished too.
  lake::KeyFilter earlier(lake.Erased(entry.id), table.metadata.schema().fields);
  sql::Engine engine(lake, SqlOptions(project), /*sandboxed=*/false);
  std::string condition =
      WithHashedConstants(project, lake, engine, entry, Required(request.condition));
  std::optional<Error> in_rejects = FindInRejects(lake, engine, entry, Required(request.condition));
  if (!in_rejects)
    in_rejects = FindUnsearchedPastRows(project, lake, engine, entry, Required(request.condition));
  sql::Session session(lake, SqlOptions(project));
  lake::ErasureTargets targets =
      lake::FindTargets(lake, table, KeyOf(lake, table),
                        [&](auto files) { return session.Locate(table, files, condition); });
  if (!project.materializations.empty()) {
    lake::KeyHasher hasher(Secret(lake.catalog().Setting(lake::kErasureSalt)), KeyOf(lake, table),
                           table.metadata.schema().fields);
    std::set<std::string> hashes;
    WarehouseSearch warehouses = SearchWarehouses(
        project, lake, entry, std::bind_front(MayTestColumn, condition),
        [&](pipelines::Delivery& delivery) { hashes.merge(delivery.FindKept(hasher, condition)); });
    report.searched_all = warehouses.reached_all;
    if (!in_rejects) in_rejects = warehouses.gap;
    // As in the lake, a key whose current row no longer matches is not erased.
    for (const lake::TableFile& file :
         hashes.empty() ? std::span<const lake::TableFile>() : table.files)
      hasher.ForEach(lake.files().storage, file.data, file.Remaining(),
                     [&](const std::string& hash, uint32_t) { hashes.erase(hash); });
    targets.found |= !hashes.empty();
    if (!hashes.empty()) targets.keys[hasher.field_ids()].merge(hashes);
  }
  lake::ErasureJob job{.found = targets.found,
                       .files = targets.files,
                       .causes = {state::kByCondition},
                       .matched = !targets.keys.empty() || !targets.files.empty(),
                       .declares_clean = AsciiLower(Trim(Required(request.condition))) == "false"};
  if (!job.matched && !job.declares_clean) WarnOfNoMatch(lake.catalog(), entry);
  report.rows = targets.rows;
  for (const auto& hashes : std::views::values(targets.keys)) report.keys += std::ssize(hashes);
  if (request.dry_run) return in_rejects;

  state::Erasures erasures(lake.catalog(), entry.id);
  lake.catalog().database().Transact([&] {
    lake::AddErasureJob(lake.catalog(), entry.id, job);
    UpdateRemovals(lake.catalog(), entry.id, [&](state::Removals& removals) {
      removals.unsearched = in_rejects ? in_rejects->what() : "";
      if (!report.searched_all) removals.unsearched = UnsearchedWarehouse().what();
      removals.open |= !removals.unsearched.empty();
    });
    erasures.Remember(targets.keys);
    audit_id = access::Record(lake.catalog(), {.action = "erase",
                                               .target = request.table,
                                               .verdict = access::Verdict::kIncomplete,
                                               .detail = std::format("rows: {}", report.rows)});
  });
  return in_rejects;
}

ResultTable Forget(const project::Project& project, lake::Lake& lake,
                   const state::TableEntry& entry) {
  state::Erasures erasures(lake.catalog(), entry.id);
  int64_t count = 0;
  lake.catalog().database().Transact([&] {
    erasures.Advance();
    count = erasures.ForgetKeys() + state::Subjects(lake.catalog()).Remove(entry.id);
    RecordListedSubjects(project, lake);
    access::Record(lake.catalog(),
                   {.action = "forget erased keys", .target = entry.name.ToString()});
  });
  return {.columns = {"table", "keys_forgotten"},
          .rows = {{entry.name.ToString(), count}},
          .single = true};
}

ResultTable Done(const project::Project& project, lake::Lake& lake, const std::string& pipeline) {
  lake.ClaimStorage();
  int64_t count = 0;
  lake.catalog().database().Transact([&] {
    count = DeclareDone(project, lake.catalog(), pipeline);
    if (count > 0) access::Record(lake.catalog(), {.action = "declare erased", .target = pipeline});
  });
  if (count == 0)
    throw Error(ErrorKind::kUsage, "no erasure is waiting for the warehouse of " + pipeline,
                "`tarn status` shows the erasures that are incomplete.");
  return {.columns = {"pipeline", "erasures"}, .rows = {{pipeline, count}}, .single = true};
}

// With --forget, a dropped synced table counts too: it has no catalog entry, and may be unable to
// get one until its erased keys are forgotten.
state::TableEntry Resolve(const project::Project& project, lake::Lake& lake,
                          const ErasureRequest& request) {
  std::vector<state::TableEntry> entries = lake.catalog().Tables();
  for (const pipelines::ConnectionOptions& connection : project.connections) {
    for (const auto& state : pipelines::ReadSavedState(lake.catalog(), connection.name).tables) {
      if (request.forget && state.dropped_mapping)
        entries.push_back({.id = state.id, .name = state.target});
    }
  }
  state::TableEntry entry = RequireTable(entries, request.table);
  if (!entry.managed)
    throw Error(ErrorKind::kUsage, request.table + " belongs to another engine",
                "Erase the rows there.");
  if (entry.is_derived() && request.condition)
    throw Error(ErrorKind::kUsage, request.table + " is a model",
                "Erase the rows from the tables that it reads.");
  return entry;
}

void WarnOfDownstream(std::span<const DownstreamReceipt> receipts) {
  for (const DownstreamReceipt& receipt : receipts) {
    if (!receipt.remains.empty())
      LogWarning(Error(ErrorKind::kInvalidInput, receipt.remains, receipt.hint).Describe());
  }
}

// False if some copy of the rows may remain. Logs each such copy.
bool FinishEverywhere(const project::Project& project, lake::Lake& lake,
                      const state::TableEntry& entry, const ErasureRequest& request,
                      ErasureReport& report) try {
  ErasureReport of_subjects;
  if (!request.forget) SearchForSubjects(project, lake, entry, of_subjects);
  FinishErasure(project, lake, entry.id, report, {});
  bool complete = true;
  for (const DownstreamReceipt& receipt : EraseDownstream(project, lake, entry.id)) {
    if (receipt.remains.empty()) continue;
    complete = false;
    Error reason(ErrorKind::kInvalidInput, receipt.remains, receipt.hint);
    LogError(UnfinishedErasure(request.table, reason).Describe());
  }
  if (!of_subjects.searched_all) throw UnsearchedWarehouse();
  if (of_subjects.left) throw Error(*of_subjects.left);
  return complete;
} catch (...) {
  LogError(UnfinishedErasure(request.table).Describe());
  return false;
}

}  // namespace

bool DrainInbox(const project::Project& project, lake::Lake& lake, const std::string& owner) {
  state::Inbox inbox(lake.catalog(), owner);
  std::optional<state::EventBatch> first = inbox.Next(0);
  if (!first) return false;
  if (Sync(project, {&owner, 1}, nullptr).failed ||
      inbox.Next(0).value_or(state::EventBatch()).received_micros == first->received_micros) {
    throw Error(ErrorKind::kInvalidInput, "events are waiting for it, and may have such rows",
                std::format("Get `tarn sync {}` to work first.", owner));
  }
  return true;
}

ResultTable Erase(const project::Project& project, const ErasureRequest& request) {
  if (request.condition && Trim(*request.condition).empty())
    throw Error(ErrorKind::kUsage, "--where is empty");
  lake::Lake lake(project.lake, state::Access::kRead);
  if (!request.done.empty()) return Done(project, lake, request.done);
  state::TableEntry entry = Resolve(project, lake, request);
  request.dry_run ? lake.CheckStorage() : lake.ClaimStorage();
  if (request.condition && !request.dry_run) DrainInbox(project, lake, entry.owner);
  state::LockGuard lock = request.dry_run ? nullptr : AwaitMaintenanceLock(lake, entry.id);
  entry = lake.catalog().FindTable(entry.id).value_or(entry);  // It may have changed meanwhile.
  ErasureReport report;
  std::optional<Error> in_rejects;
  int64_t audit_id = 0;
  if (request.condition) {
    try {
      in_rejects = Begin(project, lake, entry, request, report, audit_id);
    } catch (...) {
      throw CurrentError().Within(request.table);
    }
  } else if (!request.forget && state::Erasures(lake.catalog(), entry.id).Read().epoch == 0) {
    throw Error(ErrorKind::kUsage, request.table + " has no erasure to finish",
                "Say which rows with --where.");
  } else if (!request.forget && !request.dry_run) {
    audit_id = access::Record(lake.catalog(), {.action = "finish erasure",
                                               .target = request.table,
                                               .verdict = access::Verdict::kIncomplete});
  }

  bool complete = report.searched_all && (!in_rejects || request.dry_run);
  if (!report.searched_all)
    LogError(
        "a warehouse could not be searched\n  Fix that, and run the same erasure again. A "
        "condition cannot query other tables there.");
  if (in_rejects) (request.dry_run ? LogWarning : LogError)(in_rejects->Describe());
  if (std::string earlier = ReadRemovals(lake.catalog(), entry.id).unsearched;
      !earlier.empty() && !request.condition && !request.forget) {
    complete = false;
    std::optional<Error> left = LeftBySubjectSearch(request.table, earlier);
    LogError(std::format("the erasure from {} is not finished: {}\n  {}", request.table, earlier,
                         left ? left->hint() : "Run it again with its --where."));
  }
  if (request.dry_run) {
    WarnOfDownstream(PreviewDownstream(project, lake, entry.id));
  } else {
    complete &= FinishEverywhere(project, lake, entry, request, report);
  }
  if (complete && audit_id != 0) access::MarkDone(lake.catalog(), audit_id);
  if (request.forget && complete) return Forget(project, lake, entry);
  bool published = request.dry_run || PublishOrLog(project, lake);
  return {.columns = {"table", "rows_erased", "keys_remembered", "files_rewritten",
                      "snapshots_expired", "files_removed", "complete"},
          .rows = {{request.table, report.rows, report.keys, report.counts.files_rewritten,
                    report.counts.snapshots_expired, report.files_removed,
                    complete && !request.dry_run}},
          .failed = !complete || !published,
          .single = true};
}

}  // namespace tarn::service
