#include "service/maintenance/maintenance_loop.h"

#include <format>

#include "core/log.h"
#include "core/thread_pool.h"
#include "core/threads.h"
#include "lake/maintenance/table_maintainer.h"
#include "lake/read/row_copy.h"
#include "lake/table/lake_pool.h"
#include "service/definitions/model.h"
#include "service/erasure/erasure_steps.h"
#include "service/erasure/subject_tables.h"
#include "service/external_catalogs/publish_loop.h"
#include "service/maintenance/maintenance_options.h"
#include "service/maintenance/maintenance_queue.h"
#include "service/maintenance/spark_compaction.h"
#include "service/maintenance/table_job.h"
#include "service/operations/tables.h"
#include "state/locks/commit_reservations.h"

namespace tarn::service {
namespace {

using lake::Effort;

constexpr Duration kPassInterval{250};

// Returns nothing on failure, which must not stop the rest of the table's maintenance.
std::optional<lake::CompactionCounts> TrySpark(const project::Project& project, lake::Lake& lake,
                                               const state::TableEntry& entry, Effort effort) try {
  return CompactOnSpark(project, lake, entry, effort);
} catch (...) {
  (effort == Effort::kFull ? LogError : LogWarning)(DescribeFailure(entry));
  return std::nullopt;
}

// Finishes pending erasures and purges. False if any of that fails.
bool FinishPromisedWork(const project::Project& project, lake::Lake& lake,
                        const std::stop_token& stop = {}) {
  auto attempt = [&](const std::function<void()>& step) {
    try {
      step();
      return true;
    } catch (...) {
      if (!stop.stop_requested()) LogError(CurrentError().Describe());
      return false;
    }
  };
  bool erased = attempt([&] { SearchNewSubjectTables(project, lake); });
  erased &= attempt([&] { FinishErasures(project, lake, stop); });
  return attempt([&] {
           lake.FollowPurges();
           if (lake.catalog().address().is_shared())
             lake::RemoveRowCopiesOfDroppedTables(lake.files().cache, lake.catalog());
           if (state::Journal::WantsImage(lake.catalog()))
             lake.journal().WriteImage(lake.catalog());
           ForgetRemovedModels(project, lake);
           lake::SweepLeftovers(lake);
         }) &&
         erased;
}

// Erasures and purges have a thread of their own, so that they and the tables' maintenance never
// wait for each other.
void FinishPromisedWorkUntilStopped(const std::stop_token& stop, const project::Project& project) {
  std::optional<lake::Lake> lake;
  ChangePoll poll;
  for (Duration pause{0}; Sleep(pause, stop);) {
    bool finished = true;
    try {
      lake::Lake& own = lake ? *lake : lake.emplace(project.lake, state::Access::kWrite);
      poll.RunIfDue(own.catalog(), [&] { finished = FinishPromisedWork(project, own, stop); });
    } catch (...) {
      LogWarning(CurrentError().Within("cannot finish erasures and purges").Describe());
      finished = false;
    }
    if (!finished) poll = {};
    pause = finished ? kPassInterval : kMaintenanceBackOff;
  }
}

void MaintainUntilStopped(const project::Project& project, NodeAssignment& node_assignment,
                          const std::stop_token& stop) {
  lake::Lake lake(project.lake, state::Access::kWrite);
  lake.CheckStorage();
  std::jthread promised_work(FinishPromisedWorkUntilStopped, std::cref(project));
  std::stop_callback stop_both(stop, [&] { promised_work.request_stop(); });
  MaintenanceQueue queue(project, lake, node_assignment);
  do {
    if (std::string refusal = lake.journal().KnownRefusal(lake.catalog()); !refusal.empty())
      return LogError(refusal);
    node_assignment.Register();
    queue.Dispatch();
  } while (Sleep(kPassInterval, stop));
}

// Maintains one table with full effort. Returns its row of the output, if it has one.
ResultTable MaintainFully(const project::Project& project, lake::LakePool& lakes,
                          const state::TableEntry& entry, const lake::CompactionCounts& by_spark,
                          bool is_named) try {
  std::shared_ptr<lake::Lake> lake = lakes.Borrow();
  lake->journal().CatchUp(lake->catalog());
  auto [compaction, rows_dropped, expiry] =
      lake::TableMaintainer(*lake, entry.id, project.digest)
          .Run(*lake, Effort::kFull, Advise(project, *lake, entry));
  ResultTable output;
  if (entry.name.name_space.empty()) return output;
  compaction += by_spark;
  output.rows.push_back({entry.name.ToString(), compaction.files_rewritten,
                         compaction.files_written, rows_dropped, expiry.snapshots_expired,
                         expiry.files_removed});
  return output;
} catch (...) {
  bool skipped =
      !is_named && entry.owner.empty() && CurrentError().kind() == ErrorKind::kInvalidInput;
  (skipped ? LogNotice : LogError)(DescribeFailure(entry));
  return {.failed = !skipped};
}

}  // namespace

ResultTable Maintain(const project::Project& project, const std::string& table) {
  lake::Lake lake(project.lake, state::Access::kRead);
  std::vector<state::TableEntry> entries = lake.catalog().Tables();
  if (!table.empty()) {
    entries = {RequireTable(entries, table)};
    if (!entries.front().managed) {
      throw Error(ErrorKind::kUsage, table + " belongs to another engine",
                  "Maintain it there, and register it again.");
    }
  }
  lake.CheckStorage();
  ResultTable output{.columns = {"table", "files_rewritten", "files_written", "rows_dropped",
                                 "snapshots_expired", "files_removed"}};
  output.failed = !FinishPromisedWork(project, lake);
  entries = WithStores(lake, entries);
  std::erase_if(entries, [](const state::TableEntry& entry) { return !entry.managed; });
  std::vector<lake::CompactionCounts> by_spark;
  for (const state::TableEntry& entry : entries) {
    std::optional<lake::CompactionCounts> counts = TrySpark(project, lake, entry, Effort::kFull);
    output.failed |= !counts;
    by_spark.push_back(counts.value_or(lake::CompactionCounts()));
  }
  lake::LakePool lakes(project.lake, state::Access::kRead, lake.files());
  std::vector<ResultTable> parts(entries.size());
  ParallelFor(entries.size(), Bound::kIo, TablesAtOnce(lake.files()), [&](size_t i) {
    parts[i] = MaintainFully(project, lakes, entries[i], by_spark[i], !table.empty());
  });
  for (const ResultTable& part : parts) output.Append(part);
  output.failed |= !PublishOrLog(project, lake);
  return output;
}

bool TidyAfterSync(const project::Project& project, lake::Lake& lake,
                   const std::set<std::string>& tables) {
  bool finished = FinishPromisedWork(project, lake);
  std::vector<state::TableEntry> entries = lake.catalog().Tables();
  std::erase_if(entries, [&](const state::TableEntry& entry) {
    return !entry.by_sql && !tables.contains(entry.name.ToString());
  });
  entries = WithStores(lake, entries);
  for (const state::TableEntry& entry : entries) TrySpark(project, lake, entry, Effort::kClosing);
  std::erase_if(entries, [&](const state::TableEntry& entry) {
    return !IsMaintainedUnasked(entry) ||
           lake::TableMaintainer(lake, entry.id, project.digest).DueIn(Effort::kClosing, entry) >
               Duration(0);
  });
  lake::LakePool lakes(project.lake, state::Access::kWrite, lake.files());
  try {
    if (!entries.empty()) lake.journal().CatchUp(lake.catalog());
  } catch (...) {
    LogWarning(CurrentError().Within("cannot maintain the lake").Describe());
    entries.clear();
  }
  ParallelFor(entries.size(), Bound::kIo, TablesAtOnce(lake.files()), [&](size_t i) {
    try {
      std::shared_ptr<lake::Lake> own = lakes.Borrow();
      if (IsReserved(own->catalog(), entries[i].id)) return;
      lake::TableMaintainer(*own, entries[i].id, project.digest)
          .Run(*own, Effort::kClosing, Advise(project, *own, entries[i]));
    } catch (...) {
      LogWarning(DescribeFailure(entries[i]));
    }
  });
  return PublishOrLog(project, lake) && finished;
}

std::jthread MaintainInBackground(const project::Project& project, NodeAssignment& node_assignment,
                                  Duration delay) {
  return std::jthread([&project, &node_assignment, delay](const std::stop_token& stop) {
    for (Duration pause = delay; Sleep(pause, stop); pause = kMaintenanceBackOff) {
      try {
        MaintainUntilStopped(project, node_assignment, stop);
      } catch (...) {
        LogWarning(CurrentError().Within("cannot maintain the lake").Describe());
      }
    }
  });
}

}  // namespace tarn::service
