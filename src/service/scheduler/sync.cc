#include "service/scheduler/sync.h"

#include <algorithm>
#include <format>
#include <mutex>
#include <thread>

#include "core/limits.h"
#include "core/log.h"
#include "core/machine.h"
#include "core/thread_pool.h"
#include "service/definitions/pipeline_definition.h"
#include "service/maintenance/maintenance_loop.h"
#include "service/monitoring/monitor.h"
#include "service/monitoring/storage_health.h"
#include "service/scheduler/run_once.h"
#include "state/runs/consumer_offsets.h"

namespace tarn::service {
namespace {

constexpr Duration kLeasePollInterval{20};
constexpr Duration kMismatchPause{500};
constexpr int kMostMismatches = 20;
// Background maintenance starts after this delay. A shorter sync does its maintenance at the end.
constexpr std::chrono::minutes kMaintenanceDelay{1};
// The memory that is set aside for each connection that syncs at the same time.
constexpr int64_t kConnectionBytes = kKilobyte * kMegabyte;

class PipelineSync {
 public:
  PipelineSync(lake::Lake& lake, const Runnable& pipeline, std::string project_digest,
               const ProgressHandler& on_progress)
      : lake_(lake),
        pipeline_(pipeline),
        project_digest_(std::move(project_digest)),
        on_progress_(on_progress),
        control_(lake.catalog(), pipeline.name()) {}

  SyncResult Run() {
    std::optional<state::Lease> lease = lake_.catalog().TryLease(pipeline_.name());
    if (!lease) {
      LogNotice(pipeline_.name() + ": waiting for the process that is already syncing it");
      if (std::optional<SyncResult> answer = AwaitAnswerOr(lease)) return *answer;
    }
    SyncResult result = SyncAndAnswer(*lease);
    // Sync once more for requests that arrived meanwhile. A later requester takes the lease itself.
    if (result.error.empty() && control_.LastOpenRequest() != 0) SyncAndAnswer(*lease);
    return result;
  }

 private:
  // Asks the leaseholder for a sync. Returns its answer, or nothing once this process has the
  // `lease`. An answer under another version of tarn.yaml does not count, so the request is
  // repeated: `tarn serve` reloads within seconds, and a `tarn sync` ends.
  std::optional<SyncResult> AwaitAnswerOr(std::optional<state::Lease>& lease) {
    for (int mismatches = 0;;) {
      int64_t request = control_.RequestSync();
      std::optional<std::string> answer;
      while (!lease && !answer) {
        std::this_thread::sleep_for(kLeasePollInterval);
        lease = lake_.catalog().TryLease(pipeline_.name());
        answer = control_.ReadAnswer(request);
      }
      if (answer) {
        SyncResult result = Json::parse(*answer);
        if (result.project_digest == project_digest_) return result;
      }
      if (lease) return std::nullopt;
      if (++mismatches == kMostMismatches)
        return SyncResult{.error = "the process that is syncing it runs under another tarn.yaml"};
      std::this_thread::sleep_for(kMismatchPause);
    }
  }

  SyncResult SyncAndAnswer(const state::Lease& lease) {
    return SyncOnce(lake_, pipeline_, lease, project_digest_,
                    [&](const pipelines::Progress& progress) {
                      if (on_progress_) on_progress_(pipeline_.name(), progress);
                    });
  }

  lake::Lake& lake_;
  const Runnable& pipeline_;
  std::string project_digest_;
  const ProgressHandler& on_progress_;
  state::Control control_;
};

// Syncs one pipeline, and adds a row to `output` for each of its tables. A transformation
// reports no tables, and gets one row for the whole run.
void SyncOne(const project::Project& project, lake::Lake& lake, const PipelineDefinition& pipeline,
             const ProgressHandler& on_progress, ResultTable& output) {
  if (state::Control(lake.catalog(), pipeline.name()).ReadRequests().paused.contains("")) {
    LogFailureOf(pipeline.name(), output, [&] { pipeline.ConcealWhilePaused(lake); });
    return LogNotice(
        std::format("{0} is paused{1}\n  Run `tarn resume {0}`.", pipeline.name(),
                    pipeline.schedule().holds_wal ? ", and a slot retains WAL meanwhile" : ""));
  }
  SyncResult result = PipelineSync(lake, pipeline, project.work_digest, on_progress).Run();
  for (const pipelines::TableReport& table : result.tables) {
    output.rows.push_back(
        {pipeline.name(), table.table, table.status, table.copied, table.changes});
    if (!table.error.empty())
      LogError(std::format("{}: {}: {}", pipeline.name(), table.source, table.error));
    output.failed |= !table.error.empty();
  }
  if (pipeline.kind() == "transformation")
    output.rows.push_back({pipeline.name(), nullptr, result.error.empty() ? "ok" : "failed", 0, 0});
  if (!result.error.empty()) LogError(std::format("{}: {}", pipeline.name(), result.error));
  output.failed |= !result.error.empty();
}

// Syncs pipelines that do not depend on each other, up to `most` at once. Their rows are added to
// `output` in the order of `pipelines`.
void SyncSideBySide(const project::Project& project, lake::Lake& lake,
                    std::span<const Definition> pipelines, size_t most,
                    const ProgressHandler& on_progress, ResultTable& output) {
  if (pipelines.size() == 1) return SyncOne(project, lake, *pipelines[0], on_progress, output);
  std::mutex showing;
  ProgressHandler in_turn = [&](const std::string& name, const pipelines::Progress& progress) {
    std::scoped_lock lock(showing);
    if (on_progress) on_progress(name, progress);
  };
  std::vector<ResultTable> parts(pipelines.size());
  ParallelFor(pipelines.size(), Bound::kIo, most, [&](size_t i) {
    lake::Lake own(project.lake, state::Access::kWrite, lake.files());
    SyncOne(project, own, *pipelines[i], in_turn, parts[i]);
  });
  for (const ResultTable& part : parts) output.Append(part);
}

// A sync does not read a table that has no changes, and so would not notice its lost metadata.
void ReportLostMetadata(lake::Lake& lake, ResultTable& output) {
  if (output.rows.empty()) return;
  std::map<std::string, std::string> errors = FindLostMetadata(lake);
  for (std::vector<Json>& row : output.rows) {
    auto lost = row[1].is_null() ? errors.end() : errors.find(row[1]);
    if (lost == errors.end()) continue;
    row[2] = pipelines::Status::kFailed;
    LogError(std::format("{}: {}", lost->first, lost->second));
    output.failed = true;
  }
}

}  // namespace

void SyncPipelines(const project::Project& project, lake::Lake& lake,
                   std::vector<std::string> names) {
  std::erase_if(names,
                [&](const auto& name) { return !std::ranges::contains(project.Names(), name); });
  if (names.empty()) return;
  ResultTable unused;
  for (const Definition& pipeline : DefinitionsInRunOrder(project, names))
    SyncOne(project, lake, *pipeline, nullptr, unused);
}

void SyncConsumers(const project::Project& project, lake::Lake& lake, const std::string& table_id) {
  SyncPipelines(project, lake,
                OffsetsOn(lake.catalog(), table_id) |
                    std::views::transform(&state::ConsumerOffset::consumer) |
                    std::ranges::to<std::vector>());
}

ResultTable Sync(const project::Project& project, std::span<const std::string> names,
                 const ProgressHandler& on_progress) {
  ResultTable output{.columns = {"connection", "table", "state", "copied", "changes"}};
  std::vector<Definition> all = DefinitionsInRunOrder(project, names);
  if (all.empty()) {
    LogNotice(
        "there is nothing to sync: the project has no connections\n  Run `tarn init URL`, or add "
        "one to tarn.yaml.");
    // Tables that SQL has created still need maintenance.
    if (!StateExists(project.lake.state)) return output;
  }
  lake::Lake lake(project.lake, state::Access::kWrite);
  NodeAssignment node_assignment(project, /*serves=*/false);
  std::jthread maintenance = MaintainInBackground(project, node_assignment, kMaintenanceDelay);
  auto deliveries = std::ranges::stable_partition(
      all, [](const Definition& one) { return !one->schedule().delivers; });
  auto derived = std::ranges::find_if(all.begin(), deliveries.begin(), [](const Definition& one) {
    return one->kind() != "connection";
  });
  auto at_once =
      static_cast<size_t>(std::max<int64_t>(2, ThisMachine().memory_bytes / kConnectionBytes));
  SyncSideBySide(project, lake, {all.begin(), derived}, at_once, on_progress, output);
  for (const Definition& pipeline : std::span(derived, deliveries.begin()))
    SyncOne(project, lake, *pipeline, on_progress, output);
  std::set<std::string> synced;
  for (const std::vector<Json>& row : output.rows) {
    if (!row[1].is_null()) synced.insert(row[1].get<std::string>());
  }
  // Materializations run in parallel, so that a slow warehouse does not delay the others.
  SyncSideBySide(project, lake, deliveries, deliveries.size(), nullptr, output);
  maintenance = {};
  ReportLostMetadata(lake, output);
  output.failed |= !TidyAfterSync(project, lake, synced);
  AlertAfterSync(project, lake);
  return output;
}

}  // namespace tarn::service
