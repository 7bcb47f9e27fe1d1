#include "service/erasure/derived_tables.h"

#include <algorithm>
#include <format>

#include "core/text.h"
#include "lake/erasure/lineage.h"
#include "lake/write/rewrite.h"
#include "pipelines/ingest/files/loaded_table.h"
#include "pipelines/materializations/abandoned_tables.h"
#include "pipelines/models/model_state.h"
#include "service/erasure/subject_search.h"
#include "state/leftover_folders.h"
#include "state/runs/consumer_offsets.h"

namespace tarn::service {
namespace {

using state::RemovalKind;
using state::TracedTable;

constexpr std::array kRemovalKinds = {RemovalKind::kErasure, RemovalKind::kPolicyChange};

const char* RemovedValues(RemovalKind kind) {
  return kind == RemovalKind::kErasure ? "the erased rows"
                                       : "values that a new `hash`, `block` or `where` keeps out";
}

// Stores a job to purge the table's history, and for a model that of its stores too.
void StartHistoryPurge(lake::Lake& lake, const state::TableEntry& entry) {
  state::Catalog& catalog = lake.catalog();
  auto has_job = [&] { return !state::Erasures(catalog, entry.id).Read().job.empty(); };
  std::optional<lake::Table> table = has_job() ? std::nullopt : lake.Load(entry.id);
  if (!table || ObstacleToRewriting(*table)) return;
  lake::ErasureJob job{.found = true, .all_deleted = true};
  catalog.database().Transact([&] {
    if (has_job() || !HasUncleanHistory(catalog, entry)) return;
    AddErasureJob(catalog, entry.id, job);
    if (entry.is_derived()) {
      for (const pipelines::OwnTable& store :
           pipelines::ReadModelState(catalog, entry.owner).stores)
        AddErasureJob(catalog, store.id, job);
      return;
    }
    // Mark the job as counted: it is not a user's erasure, so it makes no further table unclean.
    UpdateRemovals(catalog, entry.id, [&](state::Removals& removals) {
      removals.counted_job = state::JobNumber(state::Erasures(catalog, entry.id).Read().job);
    });
  });
}

}  // namespace

DerivedTables::DerivedTables(state::Catalog& catalog, std::string table_id)
    : catalog_(catalog),
      table_id_(std::move(table_id)),
      removals_(ReadRemovals(catalog, table_id_)) {
  name_ = removals_.name.name.empty() ? "a dropped table" : removals_.name.ToString();
  for (TracedTable& table : TraceTables(catalog)) {
    const state::Origins& origins = table.lineage.past;
    const state::TableEntry& entry = table.entry;
    if (entry.id == table_id_) {
      if (!table.dropped) name_ = entry.name.ToString();
      continue;
    }
    bool is_unrecorded = origins.contains(state::kUnrecordedOrigin);
    if ((is_unrecorded || origins.contains(state::kUnknownOrigin)) && !table.dropped &&
        entry.managed && !entry.is_derived() && !origins.contains(table_id_))
      untraced_.push_back(entry.name.ToString());
    if (is_unrecorded || origins.contains(table_id_)) tables_.push_back(std::move(table));
  }
  // This orders tables after their origins, since a table has more origins than any of its origins.
  std::ranges::stable_sort(tables_, {},
                           [](const TracedTable& one) { return one.lineage.past.size(); });
}

DownstreamReceipt DerivedTables::NameRows(const TracedTable& table, RemovalKind kind) const {
  std::string name = table.entry.name.ToString();
  DownstreamReceipt receipt{.name = name, .kind = KindOfDerived(table.entry)};
  if (table.entry.is_derived()) {
    receipt.remains =
        std::format("it has not reached {}, which may have {}", name, RemovedValues(kind));
    receipt.hint =
        "Resume or fix it, after any table that it reads, or drop its table. If it reads an "
        "earlier "
        "snapshot with AT, that is gone: change its SQL.";
    return receipt;
  }
  receipt.remains =
      table.lineage.present.contains(table_id_)
          ? std::format("{} was derived from {}, and may have {}", name, name_, RemovedValues(kind))
          : std::format("{} has rows from before Tarn recorded lineage, and may have {}", name,
                        RemovedValues(kind));
  receipt.hint = std::format(
      "{1} If it has none, say so with `tarn erase {0} --where false`.", name,
      kind == RemovalKind::kErasure
          ? std::format("Run `tarn erase {} --where CONDITION`, or rebuild it, or drop it.", name)
          : "Rebuild it, or drop it.");
  return receipt;
}

std::vector<DownstreamReceipt> DerivedTables::Unclean(const project::Project& project,
                                                      RemovalKind kind) const {
  std::vector<DownstreamReceipt> receipts;
  for (const TracedTable& table : tables_) {
    if (!IsUnclean(table.lineage.past, kind)) continue;
    std::string name = table.dropped ? "a dropped table" : table.entry.name.ToString();
    if (!table.dropped && IsUnclean(table.lineage.present, kind)) {
      receipts.push_back(NameRows(table, kind));
    } else if (!table.dropped) {
      receipts.push_back(
          {.name = name,
           .kind = KindOfDerived(table.entry),
           .remains = std::format("the history of {} may have {}", name, RemovedValues(kind)),
           .hint = "`tarn maintain` purges it, unless only another engine can rewrite the table."});
    }
    for (const state::ConsumerOffset& offset : OffsetsOn(catalog_, table.entry.id)) {
      if (!std::ranges::contains(project.materializations, offset.consumer,
                                 &pipelines::MaterializationOptions::name) ||
          std::ranges::contains(receipts, offset.consumer, &DownstreamReceipt::name))
        continue;
      receipts.push_back(
          {.name = offset.consumer,
           .kind = "materialization",
           .remains = std::format("the warehouse of {} has a copy of {}, which may have {}",
                                  offset.consumer, name, RemovedValues(kind)),
           .hint = table.dropped
                       ? "Resume or fix it. If the table is not made again, drop it in the "
                         "warehouse, and take it out of tarn.yaml."
                       : "It follows once that table is clean."});
    }
  }
  return receipts;
}

std::vector<DownstreamReceipt> DerivedTables::Unreachable(const project::Project& project) const {
  std::vector<DownstreamReceipt> receipts;
  auto add_warehouse = [&](const std::string& name, const char* kind, const char* why) {
    if (removals_.declared_done.contains(name)) return;
    receipts.push_back(
        {.name = name,
         .kind = kind,
         .remains = std::format("{} {}", name, why),
         .hint = std::format(
             "Remove any of the rows there yourself, and say so with `tarn erase --done {}`.",
             name)});
  };
  std::set<std::string> consumers;
  auto add_consumers = [&](const std::string& id) {
    for (const state::ConsumerOffset& offset : OffsetsOn(catalog_, id))
      consumers.insert(offset.consumer);
  };
  add_consumers(table_id_);
  for (const TracedTable& table : tables_) add_consumers(table.entry.id);
  for (const std::string& name : consumers) {
    if (!IsModelName(name) && !std::ranges::contains(project.Names(), name)) {
      add_warehouse(name, "materialization",
                    "has left the project, and its warehouse keeps what it was sent");
    } else if (pipelines::ReadModelState(catalog_, name).outlives_rows) {
      receipts.push_back(
          {.name = name,
           .kind = "model",
           .remains =
               name + " counts rows that have passed `retain`, where no erasure can find them",
           .hint = std::format("`tarn resync {} --discard-history` forgets all of those.", name)});
    }
  }
  for (const auto& [name, id] : pipelines::AbandonedTables(catalog_)) {
    auto is_it = [&copied = id](const TracedTable& table) { return table.entry.id == copied; };
    if (id != table_id_ && std::ranges::none_of(tables_, is_it)) continue;
    receipts.push_back(
        {.name = name,
         .kind = "materialization",
         .remains = name + " is no longer delivered to, and keeps what it was sent",
         .hint = std::format("Drop it in the warehouse, and say so with `tarn erase --done {}`.",
                             name)});
  }
  for (const project::TransformationOptions& options : project.transformations) {
    auto is_target = [](const std::string& argument) { return argument.starts_with("--target="); };
    if (std::ranges::any_of(options.arguments, is_target))
      add_warehouse(options.name, "transformation",
                    "builds models in a warehouse, where no erasure reaches");
  }
  return receipts;
}

std::vector<DownstreamReceipt> DerivedTables::LeftToUser(const project::Project& project) const {
  std::vector<DownstreamReceipt> receipts;
  if (removals_.concerns_unreachable) receipts = Unreachable(project);
  std::optional<state::TableEntry> namesake =
      removals_.origins_have_rows ? catalog_.FindIgnoringCase(removals_.name) : std::nullopt;
  if (namesake && namesake->id != table_id_) {
    std::string name = namesake->name.ToString();
    receipts.push_back(
        {.name = name,
         .kind = KindOfDerived(*namesake),
         .remains = name + " has been built again, from tables that may still have the erased rows",
         .hint = std::format(
             "Erase the rows from those, and run `tarn erase {} --where CONDITION` again.", name)});
  }
  return receipts;
}

void DerivedTables::StartPurges(lake::Lake& lake) const {
  std::vector<state::Leftover> leftovers = Leftovers(catalog_);
  bool has_drops = false;
  for (const TracedTable& table : tables_) {
    if (table.dropped) {
      has_drops |= IsUnclean(table.lineage.past) &&
                   std::ranges::contains(leftovers, table.entry.id, &state::Leftover::table_id);
    } else if (std::ranges::any_of(kRemovalKinds, [&](RemovalKind kind) {
                 return IsUnclean(table.lineage.past, kind) &&
                        !IsUnclean(table.lineage.present, kind);
               })) {
      StartHistoryPurge(lake, table.entry);
    }
  }
  if (has_drops) PurgeDerivedDrops(lake, table_id_);
}

const char* KindOfDerived(const state::TableEntry& entry) {
  return entry.is_derived() ? "model" : "derived table";
}

std::vector<std::string> UnsettledOrigins(state::Catalog& catalog, const state::TableEntry& entry) {
  state::Origins origins = ReadLineage(catalog, entry).present;
  std::vector<std::string> names;
  for (const auto& [id, removals] : AllRemovals(catalog)) {
    if (id != entry.id && removals.open &&
        MayHaveRemoved(origins, id, removals, RemovalKind::kErasure))
      names.push_back(removals.name.ToString());
  }
  return names;
}

int64_t DeclareDone(const project::Project& project, state::Catalog& catalog,
                    const std::string& pipeline) {
  if (pipelines::ForgetAbandoned(catalog, pipeline)) return 1;
  int64_t count = 0;
  for (const auto& [id, removals] : AllRemovals(catalog)) {
    if (!removals.concerns_unreachable || IsModelName(pipeline) ||
        !std::ranges::contains(DerivedTables(catalog, id).Unreachable(project), pipeline,
                               &DownstreamReceipt::name))
      continue;
    UpdateRemovals(catalog, id, [&](state::Removals& now) { now.declared_done.insert(pipeline); });
    ++count;
  }
  return count;
}

bool HasUncleanHistory(state::Catalog& catalog, const state::TableEntry& entry) {
  state::Origins origins = ReadLineage(catalog, entry).past;
  if (origins.empty()) return false;
  for (const auto& [id, removals] : AllRemovals(catalog)) {
    if (id != entry.id && removals.open && MayHaveRemoved(origins, id, removals)) return true;
  }
  return std::ranges::any_of(UnfinishedErasures(catalog), [&](const std::string& id) {
    std::string stored = state::Erasures(catalog, id).Read().job;
    if (id == entry.id || stored.empty()) return false;
    lake::ErasureJob job = Json::parse(stored);
    return job.found && !job.all_deleted &&
           (origins.contains(id) || origins.contains(state::kUnrecordedOrigin));
  });
}

void TraceLoadedTables(lake::Lake& lake) {
  state::Catalog& catalog = lake.catalog();
  for (const state::TableEntry& entry : catalog.TablesOf("")) {
    if (!entry.by_sql || entry.is_view || FindLineage(catalog, entry.id) ||
        !lake.files().storage.Exists(entry.metadata_location) ||
        !pipelines::LoadedTable::IsOne(lake, entry))
      continue;
    catalog.database().Transact([&] {
      if (!FindLineage(catalog, entry.id)) CreateLineage(catalog, entry.id, {});
    });
  }
}

void CloseRemovalsIfClean(const project::Project& project, state::Catalog& catalog,
                          const std::string& table_id) {
  auto is_clean = [&] {
    DerivedTables derived(catalog, table_id);
    const state::Removals& removals = derived.removals();
    bool awaits_user = removals.awaits_rerun || !removals.unsearched.empty();
    return removals.open && !(awaits_user && catalog.FindTable(table_id)) &&
           derived.LeftToUser(project).empty() &&
           state::Erasures(catalog, table_id).Read().job.empty() &&
           std::ranges::all_of(kRemovalKinds, [&](RemovalKind kind) {
             return derived.Unclean(project, kind).empty();
           });
  };
  if (!is_clean()) return;  // A first check, without the write lock.
  UpdateRemovals(catalog, table_id, [&](state::Removals& removals) {
    if (is_clean()) removals.open = removals.awaits_rerun = removals.concerns_unreachable = false;
  });
}

std::vector<Health> SurveyRemovals(const project::Project& project, lake::Lake& lake) {
  std::vector<Health> all;
  for (const auto& [id, removals] : AllRemovals(lake.catalog())) {
    if (!removals.open) continue;
    DerivedTables derived(lake.catalog(), id);
    std::optional<state::TableEntry> entry = lake.catalog().FindTable(id);
    std::string table = (entry ? entry->name : removals.name).ToString();
    std::vector<std::string> notes;
    for (RemovalKind kind : kRemovalKinds) {
      std::vector<DownstreamReceipt> receipts = derived.Unclean(project, kind);
      if (kind == RemovalKind::kErasure)
        std::ranges::move(derived.LeftToUser(project), std::back_inserter(receipts));
      auto names = receipts | std::views::transform(&DownstreamReceipt::name) |
                   std::ranges::to<std::vector>();
      if (!names.empty())
        notes.push_back(std::format("{} may remain in {}", RemovedValues(kind), Join(names, ", ")));
    }
    if (!removals.unsearched.empty() && entry) {
      std::optional<Error> left = LeftBySubjectSearch(table, removals.unsearched);
      notes.push_back(removals.unsearched +
                      (left ? ". " + left->hint() : ", so run the erasure again with its --where"));
    }
    if (removals.awaits_rerun && entry)
      notes.push_back(std::format("`tarn erase {}` finishes it, or says what is left", table));
    if (!entry && removals.origins_have_rows && !notes.empty())
      notes.emplace_back("run the erasure again with its --where");
    if (notes.empty()) continue;
    all.push_back({.name = "erasure:" + table,
                   .kind = "erasure",
                   .type = "erasure",
                   .state = "incomplete",
                   .note = Join(notes, "; ")});
  }
  return all;
}

}  // namespace tarn::service
