// Implements EraseDownstream and PreviewDownstream, which are declared in erasure_steps.h.
#include <algorithm>
#include <format>

#include "core/log.h"
#include "core/text.h"
#include "core/threads.h"
#include "lake/erasure/lineage.h"
#include "lake/maintenance/maintenance_lock.h"
#include "pipelines/models/refresh_plan.h"
#include "service/dbt/dbt_files.h"
#include "service/dbt/transformation.h"
#include "service/definitions/model.h"
#include "service/erasure/derived_tables.h"
#include "service/erasure/erasure_steps.h"
#include "service/erasure/subject_tables.h"
#include "service/scheduler/sync.h"
#include "state/runs/consumer_offsets.h"

namespace tarn::service {
namespace {

using Receipts = std::vector<DownstreamReceipt>;

constexpr Duration kDownstreamTimeout = std::chrono::seconds(30);
constexpr Duration kDbtPollInterval{100};
constexpr size_t kUntracedNamed = 10;
constexpr auto kErasureKind = state::RemovalKind::kErasure;

// The receipt of that name, which is added if there is none.
DownstreamReceipt& ReceiptOf(Receipts& receipts, const std::string& name, const std::string& kind) {
  auto found = std::ranges::find(receipts, name, &DownstreamReceipt::name);
  return found == receipts.end()
             ? receipts.emplace_back(DownstreamReceipt{.name = name, .kind = kind})
             : *found;
}

// Records why erased values may remain, unless the receipt already has a reason.
void NoteRemains(Receipts& receipts, const DownstreamReceipt& reason) {
  DownstreamReceipt& receipt = ReceiptOf(receipts, reason.name, reason.kind);
  if (!receipt.remains.empty()) return;
  receipt.remains = reason.remains;
  receipt.hint = reason.hint;
}

bool IsPausedPipeline(state::Catalog& catalog, const std::string& name) {
  return state::Control(catalog, name).ReadRequests().paused.contains("");
}

DownstreamReceipt Unreached(const std::string& consumer) {
  return {.name = consumer,
          .kind = IsModelName(consumer) ? "model" : "materialization",
          .remains = "it has not reached " + consumer,
          .hint = "Resume or fix it, or drop its table if it has left the project."};
}

// The ids of the table, the tables that are derived from it, and the models that read any of those.
// A model has consumer offsets before it has a lineage, so that the files of a failed first build
// are found.
std::vector<std::string> DownstreamIds(state::Catalog& catalog, const std::string& table_id,
                                       const DerivedTables& derived) {
  std::vector<std::string> ids = {table_id};
  for (const state::TracedTable& table : derived.tables()) {
    if (!table.dropped) ids.push_back(table.entry.id);
  }
  for (size_t i = 0; i < ids.size(); ++i) {
    for (const state::ConsumerOffset& offset : OffsetsOn(catalog, ids[i])) {
      pipelines::OwnTable result = pipelines::ReadModelState(catalog, offset.consumer).result;
      if (result.exists && !std::ranges::contains(ids, result.id)) ids.push_back(result.id);
    }
  }
  return ids;
}

// A receipt with nothing remaining for each table, model and materialization downstream.
Receipts ListDownstream(const project::Project& project, state::Catalog& catalog,
                        const std::string& table_id, const DerivedTables& derived) {
  Receipts receipts;
  std::vector<std::string> ids = DownstreamIds(catalog, table_id, derived);
  for (const std::string& id : ids | std::views::drop(1)) {
    if (std::optional<state::TableEntry> entry = catalog.FindTable(id))
      ReceiptOf(receipts, entry->name.ToString(), KindOfDerived(*entry));
  }
  for (const std::string& id : ids) {
    for (const state::ConsumerOffset& offset : OffsetsOn(catalog, id)) {
      if (IsModelName(offset.consumer) || std::ranges::contains(project.Names(), offset.consumer))
        ReceiptOf(receipts, offset.consumer, Unreached(offset.consumer).kind);
    }
  }
  return receipts;
}

void WarnOfUntraced(const DerivedTables& derived) {
  std::vector<std::string> names = derived.untraced();
  if (names.empty()) return;
  if (size_t count = names.size(); count > kUntracedNamed) {
    names.resize(kUntracedNamed);
    names.push_back(std::format("and {} more", count - kUntracedNamed));
  }
  LogWarning(std::format(
      "Tarn does not know all the inputs of {}\n  Erase from any that may have a copy of the rows.",
      Join(names, ", ")));
}

// Whether rows have been erased from the table and not from its origins, or are about to be.
bool WasErasedFromAlone(state::Catalog& catalog, const std::string& table_id) {
  std::string job = state::Erasures(catalog, table_id).Read().job;
  return (!job.empty() && !Json::parse(job).get<lake::ErasureJob>().all_deleted) ||
         ReadRemovals(catalog, table_id).origins_have_rows;
}

// A table that the transformation builds, and that would then have its erased rows again.
std::optional<state::TableEntry> TableThatWouldRegainRows(state::Catalog& catalog,
                                                          const std::string& transformation) {
  for (const state::TableName& name : TablesBuiltWhole(catalog, transformation)) {
    std::optional<state::TableEntry> entry = catalog.FindIgnoringCase(name);
    if (entry && ReadRemovals(catalog, entry->id).origins_have_rows) return entry;
  }
  return std::nullopt;
}

std::string DescribeRegain(const std::string& transformation, const state::TableEntry& table) {
  return std::format("{} builds {} from tables that may still have the erased rows", transformation,
                     table.name.ToString());
}

// One run of `tarn erase` over what is downstream of its table.
class DownstreamErasure {
 public:
  DownstreamErasure(const project::Project& project, lake::Lake& lake, const std::string& table_id)
      : project_(project), lake_(lake), catalog_(lake.catalog()), table_id_(table_id) {}

  // Repeats until nothing changes, since each round can clean further tables: a model, then a table
  // that dbt builds from it, and so on. A pipeline runs again only if something has become clean
  // since its last run.
  void Advance() {
    for (std::string before = "none"; std::exchange(before, Progress()) != before;) {
      DerivedTables derived = Look();
      for (const std::string& id : DownstreamIds(catalog_, table_id_, derived)) {
        if (id != table_id_) FinishJobs(id);
        RunOnce(ConsumersBehind(id));
      }
      RunOnce(UncleanConsumers(Look()));
      Look().StartPurges(lake_);
      if (Progress() == before) Rebuild();
    }
  }

  Receipts Conclude() {
    DerivedTables derived = Look();
    Receipts receipts = ListDownstream(project_, catalog_, table_id_, derived);
    for (const DownstreamReceipt& reason : derived.Unclean(project_, kErasureKind))
      NoteRemains(receipts, reason);
    for (const std::string& id : DownstreamIds(catalog_, table_id_, derived)) {
      for (const std::string& name : ConsumersBehind(id)) NoteRemains(receipts, Unreached(name));
      std::optional<state::TableEntry> entry = catalog_.FindTable(id);
      if (id == table_id_ || !entry) continue;
      DownstreamReceipt& receipt =
          ReceiptOf(receipts, entry->name.ToString(), KindOfDerived(*entry));
      receipt.counts = done_[id].counts;
      receipt.files_removed = done_[id].files_removed;
      if (receipt.remains.empty() && !state::Erasures(catalog_, id).Read().job.empty()) {
        receipt.remains = std::format("the erasure from {} is not finished", receipt.name);
        receipt.hint = "Wait for the process that is working on it.";
      }
    }
    for (const DownstreamReceipt& reason : derived.LeftToUser(project_))
      NoteRemains(receipts, reason);
    NoteTransformations(derived, receipts);
    WarnOfUntraced(derived);
    return receipts;
  }

 private:
  DerivedTables Look() { return {catalog_, table_id_}; }

  // A fingerprint that changes when anything becomes clean, or is given an erasure job.
  std::string Progress() {
    DerivedTables derived = Look();
    std::vector<std::string> parts = UnfinishedErasures(catalog_);
    for (const DownstreamReceipt& receipt : derived.Unclean(project_, kErasureKind))
      parts.push_back(receipt.remains);
    for (const std::string& id : DownstreamIds(catalog_, table_id_, derived))
      std::ranges::copy(ConsumersBehind(id), std::back_inserter(parts));
    std::ranges::sort(parts);
    return Join(parts, "\n");
  }

  // The consumers that have not read past the table's last erasure.
  std::set<std::string> ConsumersBehind(const std::string& id) {
    std::vector<state::ConsumerOffset> offsets = OffsetsOn(catalog_, id);
    state::LockGuard pin = offsets.empty() ? nullptr : catalog_.locks().Pin(id);
    std::optional<state::TableEntry> entry = pin ? catalog_.FindTable(id) : std::nullopt;
    if (!entry) return {};
    std::string last =
        lake::LastErasure(lake::ReadMetadata(lake_.files().storage, entry->metadata_location));
    std::set<std::string> names;
    for (const state::ConsumerOffset& offset : offsets) {
      if (offset.erasure != last && (IsModelName(offset.consumer) ||
                                     std::ranges::contains(project_.Names(), offset.consumer)))
        names.insert(offset.consumer);
    }
    return names;
  }

  // The models with unclean rows, and the materializations of unclean tables that were dropped.
  std::set<std::string> UncleanConsumers(const DerivedTables& derived) {
    std::set<std::string> names;
    for (const state::TracedTable& table : derived.tables()) {
      if (table.dropped && derived.IsUnclean(table.lineage.past, kErasureKind)) {
        for (const state::ConsumerOffset& offset : OffsetsOn(catalog_, table.entry.id))
          names.insert(offset.consumer);
      } else if (table.entry.is_derived() &&
                 derived.IsUnclean(table.lineage.present, kErasureKind)) {
        names.insert(table.entry.owner);
      }
    }
    return names;
  }

  // The transformations that build an unclean table from scratch.
  std::set<std::string> Rebuilders(const DerivedTables& derived) {
    std::set<std::string> names;
    for (const project::TransformationOptions& options : project_.transformations) {
      std::set<state::TableName> built = TablesBuiltWhole(catalog_, options.name);
      if (std::ranges::any_of(derived.tables(), [&](const state::TracedTable& table) {
            return !table.dropped && built.contains(table.entry.name) &&
                   derived.IsUnclean(table.lineage.present, kErasureKind);
          }))
        names.insert(options.name);
    }
    return names;
  }

  void Rebuild() {
    std::set<std::string> names = Rebuilders(Look());
    std::erase_if(names, [&](const std::string& name) {
      return TableThatWouldRegainRows(catalog_, name).has_value();
    });
    if (names.empty()) return;
    RunOnce(names);
    // A table that `subjects` lists may have been built from one that it does not list.
    SearchNewSubjectTables(project_, lake_);
    for (const std::string& name : names) {
      for (const state::TableName& built : TablesBuiltWhole(catalog_, name)) {
        std::optional<state::TableEntry> entry = catalog_.FindIgnoringCase(built);
        if (!entry || !WasErasedFromAlone(catalog_, entry->id)) continue;
        regained_.push_back({.name = built.ToString(),
                             .kind = KindOfDerived(*entry),
                             .remains = std::format("{} has built {} with rows of erased people",
                                                    name, built.ToString()),
                             .hint = "List the tables that it is built from in `subjects` too."});
      }
    }
  }

  // Names the transformations that Rebuild has held back, and the tables in which it found people.
  void NoteTransformations(const DerivedTables& derived, Receipts& receipts) {
    std::set<std::string> needed = Rebuilders(derived);
    for (const project::TransformationOptions& options : project_.transformations) {
      const std::string& name = options.name;
      std::optional<state::TableEntry> table = TableThatWouldRegainRows(catalog_, name);
      if (table && needed.contains(name)) {
        NoteRemains(
            receipts,
            {.name = name,
             .kind = "transformation",
             .remains = DescribeRegain(name, *table) + ", so it was not run",
             .hint = std::format(
                 "Erase the rows from those too. If they have none, run `tarn sync {}`.", name)});
      } else if (table && table->id == table_id_) {
        LogWarning(DescribeRegain(name, *table) +
                   "\n  Erase the rows from those too, or its next run may bring them back.");
      }
    }
    for (const DownstreamReceipt& reason : regained_) NoteRemains(receipts, reason);
  }

  void RunOnce(const std::set<std::string>& names) {
    std::string progress = names.empty() ? "" : Progress();
    std::vector<std::string> due;
    for (const std::string& name : names) {
      auto last = ran_at_.find(name);
      if (last == ran_at_.end() || (last->second != progress && !IsPausedPipeline(catalog_, name)))
        due.push_back(name);
    }
    if (due.empty()) return;
    SyncPipelines(project_, lake_, due);
    progress = Progress();
    for (const std::string& name : due) ran_at_[name] = progress;
  }

  // Finishes the erasure jobs of the table, and of its stores if it is a model.
  void FinishJobs(const std::string& id) {
    std::optional<state::TableEntry> entry = catalog_.FindTable(id);
    if (!entry) return;
    std::vector<std::string> ids;
    if (entry->is_derived()) {
      for (const pipelines::OwnTable& store :
           pipelines::ReadModelState(catalog_, entry->owner).stores)
        ids.push_back(store.id);
    }
    ids.push_back(id);
    for (const std::string& own : ids) {
      if (state::Erasures(catalog_, own).Read().job.empty()) continue;
      // For a table that is not a model, the wait is limited: another `tarn erase` may hold its
      // lock while it waits for ours.
      state::LockGuard lock = entry->is_derived() ? AwaitMaintenanceLock(lake_, own)
                                                  : lake::DemandMaintenanceLock(
                                                        catalog_.locks(), own, kDownstreamTimeout);
      if (!lock) continue;
      ErasureReport report;
      FinishErasure(project_, lake_, own, report, {});
      ErasureReport& total = done_[id];
      total.counts.files_rewritten += report.counts.files_rewritten;
      total.counts.snapshots_expired += report.counts.snapshots_expired;
      total.files_removed += report.files_removed;
    }
  }

  const project::Project& project_;
  lake::Lake& lake_;
  state::Catalog& catalog_;
  const std::string& table_id_;
  std::map<std::string, std::string> ran_at_;  // By pipeline, the Progress after its last run.
  std::map<std::string, ErasureReport> done_;  // By table id.
  Receipts regained_;  // The tables that Rebuild has filled with rows of erased people.
};

// Waits for dbt, since a running build may yet log an error that quotes an erased value. Returns
// the transformations and the dbt projects that are still running at the timeout.
std::vector<std::string> AwaitDbt(const project::Project& project, state::Catalog& catalog) {
  RequestDbtWipe(catalog);
  auto deadline = SteadyClock::now() + kDownstreamTimeout;
  for (;; Sleep(kDbtPollInterval, {})) {
    std::vector<std::string> running;
    for (const project::TransformationOptions& options : project.transformations) {
      if (catalog.IsLeased(options.name)) running.push_back(options.name);
    }
    if (running.empty()) running = WipeDbtFiles(project, catalog);
    if (running.empty() || SteadyClock::now() >= deadline) return running;
  }
}

}  // namespace

std::vector<DownstreamReceipt> EraseDownstream(const project::Project& project, lake::Lake& lake,
                                               const std::string& table_id) {
  state::Catalog& catalog = lake.catalog();
  ForgetRemovedModels(project, lake);
  DownstreamErasure erasure(project, lake, table_id);
  erasure.Advance();
  PurgeRelatedDrops(lake, table_id);
  Receipts receipts = erasure.Conclude();
  if (std::ranges::all_of(receipts, &std::string::empty, &DownstreamReceipt::remains)) {
    for (const std::string& name : AwaitDbt(project, catalog)) {
      receipts.push_back(
          {.name = name,
           .kind = "transformation",
           .remains = std::format("dbt is running in {}, and may log an erased value", name),
           .hint = "Wait for it to end."});
    }
    // Wipe again: anything that failed during the erasure may have quoted a table that was still
    // unclean.
    WipeErrors(lake);
  }
  bool needs_user = std::ranges::any_of(receipts, [](const DownstreamReceipt& receipt) {
    return !receipt.remains.empty() && receipt.kind != "model" && receipt.kind != "materialization";
  });
  needs_user |= !DerivedTables(catalog, table_id).LeftToUser(project).empty();
  UpdateRemovals(catalog, table_id, [&](state::Removals& removals) {
    removals.awaits_rerun = needs_user;
    removals.open |= needs_user || removals.concerns_unreachable;
  });
  CloseRemovalsIfClean(project, catalog, table_id);
  return receipts;
}

std::vector<DownstreamReceipt> PreviewDownstream(const project::Project& project, lake::Lake& lake,
                                                 const std::string& table_id) {
  state::Catalog& catalog = lake.catalog();
  DerivedTables derived(catalog, table_id);
  Receipts receipts = ListDownstream(project, catalog, table_id, derived);
  std::optional<state::TableEntry> entry = catalog.FindTable(table_id);
  std::set<state::TableName> rebuilt;
  for (const project::TransformationOptions& options : project.transformations) {
    std::set<state::TableName> built = TablesBuiltWhole(catalog, options.name);
    // Whether the table's origins will have been erased from is not known here.
    if (!IsPausedPipeline(catalog, options.name) && !(entry && built.contains(entry->name)) &&
        !TableThatWouldRegainRows(catalog, options.name))
      rebuilt.merge(built);
  }
  for (const state::TracedTable& table : derived.tables()) {
    const state::Origins& origins = table.lineage.present;
    if (!table.dropped && !table.entry.is_derived() && !rebuilt.contains(table.entry.name) &&
        (origins.contains(table_id) || origins.contains(state::kUnrecordedOrigin)))
      NoteRemains(receipts, derived.NameRows(table, kErasureKind));
  }
  for (DownstreamReceipt& receipt : receipts) {
    bool is_consumer = receipt.kind == "model" || receipt.kind == "materialization";
    if (is_consumer && (IsPausedPipeline(catalog, receipt.name) ||
                        !std::ranges::contains(project.Names(), receipt.name))) {
      receipt = Unreached(receipt.name);
      receipt.remains = "it would not reach " + receipt.name;
    }
  }
  for (const DownstreamReceipt& reason : derived.Unreachable(project))
    NoteRemains(receipts, reason);
  WarnOfUntraced(derived);
  return receipts;
}

}  // namespace tarn::service
