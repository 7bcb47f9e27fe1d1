#include "service/serve.h"

#include <format>

#include "core/log.h"
#include "core/threads.h"
#include "service/follower.h"
#include "service/maintenance.h"
#include "service/monitor.h"
#include "service/pipelines.h"
#include "service/publishing.h"
#include "service/spark_compaction.h"

namespace tarn::service {
namespace {

constexpr Duration kProjectPollInterval{400};

// Nothing if stopped first. A version counts once it has been read twice, since half of a file that
// is being saved may lack the lines that keep columns private.
std::optional<project::Project> AwaitChange(const std::filesystem::path& folder,
                                            const std::string& digest,
                                            const std::stop_token& stop) {
  std::string last_seen;
  std::string last_error;
  std::string complained_of;
  while (Sleep(kProjectPollInterval, stop)) {
    try {
      std::string seen_before = std::exchange(last_seen, "");
      project::Project next = project::LoadProject(folder);
      if (next.digest != digest) Runnables(next, {});  // Throws for a circle of models.
      last_seen = next.digest;
      if (seen_before == next.digest && next.digest != digest) return next;
      last_error.clear();
      complained_of.clear();
    } catch (...) {
      std::string error = CurrentError().Describe();
      if (std::exchange(last_error, error) == error && std::exchange(complained_of, error) != error)
        LogError(error + "\n  The project runs on as it was.");
    }
  }
  return std::nullopt;
}

}  // namespace

void Serve(const std::filesystem::path& folder, project::Project project,
           const std::function<void(const project::Project&)>& on_change,
           const std::stop_token& stop) {
  for (;;) {
    std::optional<project::Project> next;
    {
      std::vector<Runnable> runnables = Runnables(project, {});
      Roster roster(project, /*serves=*/true);
      std::vector<std::jthread> workers = PublishInBackground(project);
      workers.push_back(MaintainInBackground(project, roster, Duration(0)));
      workers.push_back(CompactOnSparkInBackground(project, roster));
      workers.push_back(MonitorInBackground(project));
      for (const Runnable& runnable : runnables) {
        workers.emplace_back(
            [&](const std::stop_token& own_stop) { Follow(project, roster, runnable, own_stop); });
      }
      next = AwaitChange(folder, project.digest, stop);
      for (std::jthread& worker : workers) worker.request_stop();
    }
    if (!next) return;
    LogNotice("tarn.yaml has changed, and is now in effect");
    if (next->serve != project.serve) LogWarning("a change of `serve` takes a restart");
    project = std::move(*next);
    on_change(project);
  }
}

}  // namespace tarn::service
