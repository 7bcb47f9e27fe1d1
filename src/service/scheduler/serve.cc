#include "service/scheduler/serve.h"

#include <format>
#include <future>

#include "core/log.h"
#include "core/threads.h"
#include "project/digests.h"
#include "service/definitions/pipeline_definition.h"
#include "service/external_catalogs/publish_loop.h"
#include "service/maintenance/maintenance_loop.h"
#include "service/maintenance/spark_compaction.h"
#include "service/monitoring/monitor.h"
#include "service/scheduler/refused_project.h"
#include "service/scheduler/supervisor.h"

namespace tarn::service {
namespace {

constexpr Duration kProjectPollInterval{400};
// How long a reload waits for outdated pipelines to stop before it takes effect.
constexpr Duration kStopWait{1000};

// A project that has been accepted, with what is needed to run it.
struct ProjectVersion {
  explicit ProjectVersion(project::Project loaded)
      : project(std::make_shared<const project::Project>(std::move(loaded))),
        definitions(DefinitionsInRunOrder(*project)),  // Throws for a cycle of models.
        digests(project::PipelineDigests(*project)) {}

  std::shared_ptr<const project::Project> project;
  std::vector<Definition> definitions;
  std::map<std::string, std::string> digests;
};

// Runs one task at a time on a thread. Only the destructor waits for a task without a limit, so one
// that is slow to stop delays nothing but its successor.
class Worker {
 public:
  Worker() = default;
  Worker(const Worker&) = delete;
  ~Worker() { Stop(); }

  void Stop() { stop_.request_stop(); }
  void AwaitEnd(SteadyClock::time_point deadline) const {
    if (task_.valid()) task_.wait_until(deadline);
  }

  // `task` begins once the previous one has stopped.
  void Start(std::function<void(const std::stop_token&)> task) {
    Stop();
    stop_ = std::stop_source();
    task_ = std::async(std::launch::async, [previous = std::move(task_), task = std::move(task),
                                            stop = stop_.get_token()]() mutable noexcept {
      previous = {};  // Waits for the previous task.
      if (!stop.stop_requested()) task(stop);
      task = nullptr;
    });
  }

 private:
  std::stop_source stop_;
  std::future<void> task_;
};

// The journal's heartbeat has its own thread, so that a long compaction cannot delay it.
std::jthread HeartbeatInBackground(const project::Project& project) {
  return std::jthread([&project](const std::stop_token& stop) {
    std::unique_ptr<lake::Lake> lake;
    while (Sleep(std::chrono::seconds(1), stop)) {
      try {
        if (!lake) lake = std::make_unique<lake::Lake>(project.lake, state::Access::kWrite);
        lake->journal().Heartbeat(lake->catalog());
      } catch (const Error&) {
        lake.reset();  // Maintenance and the pipelines report the same error.
      }
    }
  });
}

// The threads of `tarn serve`.
class Supervisor {
 public:
  Supervisor() = default;
  Supervisor(const Supervisor&) = delete;
  // Tells every thread to stop before it waits for any.
  ~Supervisor() {
    for (Pipeline& pipeline : std::views::values(pipelines_)) pipeline.worker.Stop();
    for (Worker& worker : tasks_) worker.Stop();
  }

  // Stops the pipelines that `next` changes or removes, and the background work.
  void StopOutdated(const ProjectVersion& next) {
    for (Worker& worker : tasks_) worker.Stop();
    for (auto& [name, pipeline] : pipelines_) {
      if (next.digests.contains(name) && next.digests.at(name) == pipeline.digest) continue;
      pipeline.worker.Stop();
      pipeline.assignment.reset();
    }
    auto deadline = SteadyClock::now() + kStopWait;
    for (const Pipeline& pipeline : std::views::values(pipelines_)) {
      if (!pipeline.assignment) pipeline.worker.AwaitEnd(deadline);
    }
  }

  // Starts whatever is not running, and hands `version` to the pipelines that are.
  void Start(const ProjectVersion& version) {
    if (!node_assignment_ || !node_assignment_->Update(*version.project))
      node_assignment_ = std::make_shared<NodeAssignment>(*version.project, /*serves=*/true);
    for (const Definition& definition : version.definitions) {
      Pipeline& pipeline = pipelines_[definition->name()];
      auto assignment = std::make_shared<const Assignment>(version.project, definition);
      if (pipeline.assignment) {
        pipeline.assignment->store(assignment);
        continue;
      }
      pipeline.digest = version.digests.at(definition->name());
      pipeline.assignment = std::make_shared<LatestAssignment>(assignment);
      pipeline.worker.Start([latest = pipeline.assignment,
                             node_assignment = node_assignment_](const std::stop_token& stop) {
        Supervise(*latest, *node_assignment, stop);
      });
    }
    StartTasks(version.project);
  }

 private:
  struct Pipeline {
    std::string digest;
    std::shared_ptr<LatestAssignment> assignment;  // Null once the worker has been told to stop.
    Worker worker;
  };

  // `start` returns one thread or several, which are stopped and joined when they are dropped.
  void StartTask(Worker& worker, const std::shared_ptr<const project::Project>& project,
                 auto start) {
    worker.Start([project, node_assignment = node_assignment_, start](const std::stop_token& stop) {
      auto threads = start(*project, *node_assignment);
      while (Sleep(std::chrono::hours(1), stop)) {
      }
    });
  }

  // The background tasks read the whole project, so any change restarts them.
  void StartTasks(const std::shared_ptr<const project::Project>& project) {
    StartTask(tasks_[0], project, std::bind_back(MaintainInBackground, Duration(0)));
    StartTask(tasks_[1], project, CompactOnSparkInBackground);
    StartTask(tasks_[2], project,
              [](auto& own, NodeAssignment&) { return PublishInBackground(own); });
    StartTask(tasks_[3], project,
              [](auto& own, NodeAssignment&) { return MonitorInBackground(own); });
    StartTask(tasks_[4], project,
              [](auto& own, NodeAssignment&) { return HeartbeatInBackground(own); });
  }

  std::shared_ptr<NodeAssignment> node_assignment_;
  std::map<std::string, Pipeline> pipelines_;
  std::array<Worker, 5> tasks_;
};

// Waits for a valid edit of the project, and returns nothing if stopped first. A version counts
// only once it has been read twice, since a half-saved file may lack the lines that keep columns
// private.
std::optional<ProjectVersion> AwaitChange(const std::filesystem::path& folder,
                                          const project::Project& current, RefusalReport& report,
                                          const std::stop_token& stop) {
  std::string last_seen;
  std::string last_error;
  std::string refusal;
  bool is_current = false;  // The last load has given the same project as `current`.
  while (Sleep(kProjectPollInterval, stop)) {
    try {
      std::string seen_before = std::exchange(last_seen, "");
      // Parsing a project that lists thousands of tables takes long.
      if (std::exchange(is_current, false) && current.files.AreUnchanged() &&
          std::filesystem::canonical(folder) == current.folder) {
        is_current = true;
        report.Set(current, refusal);
        continue;
      }
      project::Project loaded = project::LoadProject(folder);
      if (loaded.digest != current.digest) {
        ProjectVersion next(std::move(loaded));
        last_seen = next.project->digest;
        if (seen_before == last_seen) return next;
      } else {
        refusal.clear();
        is_current = true;
      }
      last_error.clear();
    } catch (...) {
      std::string error = CurrentError().Describe();
      if (std::exchange(last_error, error) == error && std::exchange(refusal, error) != error)
        LogError(error + "\n  The previous version of the project stays in effect.");
    }
    report.Set(current, refusal);
  }
  return std::nullopt;
}

}  // namespace

void Serve(const std::filesystem::path& folder, project::Project project,
           const std::function<void(const project::Project&)>& on_change,
           const std::stop_token& stop) {
  ProjectVersion version(std::move(project));
  RefusalReport report;
  Supervisor supervisor;
  supervisor.Start(version);
  while (std::optional<ProjectVersion> next = AwaitChange(folder, *version.project, report, stop)) {
    supervisor.StopOutdated(*next);
    report.Set(*version.project, "");
    on_change(*next->project);
    supervisor.Start(*next);
    LogNotice("tarn.yaml has changed, and is now in effect");
    if (next->project->serve != version.project->serve)
      LogWarning("a change of `serve` takes effect only after a restart");
    version = std::move(*next);
  }
}

}  // namespace tarn::service
