#include "service/scheduler/supervisor.h"

#include "core/threads.h"
#include "service/scheduler/run_once.h"

namespace tarn::service {
namespace {

constexpr Duration kSupervisorPollInterval{200};
constexpr Duration kFirstRetryDelay{100};
constexpr Duration kLongestRetryDelay{30'000};
constexpr Duration kLongestDelayForTable{1000};
// How long a node leaves a pipeline to its assigned node, which may be unable to run it.
constexpr Duration kTakeOverDelay{2000};

class PipelineSupervisor {
 public:
  PipelineSupervisor(const LatestAssignment& latest, NodeAssignment& node_assignment,
                     std::stop_token stop)
      : latest_(latest), node_assignment_(node_assignment), stop_(std::move(stop)) {}

  void Run() {
    for (Duration pause{0}; Sleep(pause, stop_);) {
      pause = kSupervisorPollInterval;
      std::shared_ptr<const Assignment> assignment = latest_.load();
      project_ = assignment->project;
      definition_ = assignment->definition;
      std::optional<NodeAssignment::Ownership> ownership;
      try {
        if (!lake_) lake_.emplace(project_->lake, state::Access::kWrite);
        ownership = node_assignment_.Of(definition_->name());
        RunIfNeeded(*lake_, *ownership);
      } catch (...) {
        if (stop_.stop_requested()) return;
        // If the state database was unreachable, the pipeline did not run, and needs no back-off.
        if (ownership) pause = std::min(pause, BackOff(CurrentError()));
        LogFailure(CurrentError());
      }
    }
  }

 private:
  bool AwaitsTable(const Error& error) const {
    return definition_->schedule().reads_lake && error.kind() == ErrorKind::kNotFound;
  }

  Duration BackOff(const Error& error) {
    // A polled service may limit or bill each request.
    Duration latest =
        std::max(kLongestRetryDelay,
                 definition_->schedule().is_polled ? definition_->schedule().every : Duration(0));
    if (AwaitsTable(error)) latest = kLongestDelayForTable;
    Duration pause = std::exchange(back_off_, std::min(2 * back_off_, latest));
    retry_at_ = SteadyClock::now() + pause;
    return pause;
  }

  // Logs an error, unless it repeats the previous one.
  void LogFailure(const Error& error) {
    if (std::exchange(last_error_, error.what()) == error.what()) return;
    (AwaitsTable(error) ? LogNotice : LogError)(error.Within(definition_->name()).Describe() +
                                                "\n  Tarn keeps trying.");
  }

  // Runs the pipeline if it is due or requested. The lease is released between attempts and during
  // a pause, so that a command can run the pipeline then.
  void RunIfNeeded(lake::Lake& lake, const NodeAssignment::Ownership& ownership) {
    auto unclaimed_since = std::exchange(unclaimed_since_, {}).value_or(SteadyClock::now());
    if (ownership.is_held_elsewhere) return;
    state::Control control(lake.catalog(), definition_->name());
    if (control.ReadRequests().paused.contains("")) {
      if (concealed_for_ != project_ && SteadyClock::now() >= retry_at_ &&
          definition_->ConcealWhilePaused(lake))
        concealed_for_ = project_;
      return;
    }
    bool is_requested = control.LastOpenRequest() != 0;
    auto is_due = [&] { return SteadyClock::now() >= retry_at_ && definition_->IsDue(lake); };
    if (!is_requested && !is_due()) return;
    if (!ownership.is_mine && SteadyClock::now() - unclaimed_since < kTakeOverDelay) {
      unclaimed_since_ = unclaimed_since;
      return;
    }
    std::optional<state::Lease> lease = lake.catalog().TryLease(definition_->name());
    if (!lease) return;
    // A sync request must be answered even if the sync fails, and only RunOnce does that.
    if (definition_->schedule().runs_when_due || (is_requested && !last_error_.empty())) {
      if (control.LastOpenRequest() != 0 || is_due()) RunOnce(lake, *lease);
      return;
    }
    RunLog log(lake.catalog(), definition_->name(), record_);
    try {
      log.Begin(/*may_merge=*/!is_requested);
      lake.CheckStorage();
      RunContinuously(lake, *lease, /*takes_over=*/!ownership.is_mine, log);
    } catch (...) {
      stop_.stop_requested() ? log.Interrupt()
                             : void(log.Conclude({.error = CurrentError().Describe()}, 0));
      throw;
    }
  }

  void RunOnce(lake::Lake& lake, const state::Lease& lease) {
    SyncResult result = SyncOnce(lake, *definition_, lease, project_->work_digest, nullptr, stop_);
    if (stop_.stop_requested()) return;
    if (result.error.empty()) return Report(result);
    LogError(std::format("{}: {}", definition_->name(), result.error));
    // The run may have failed before it could store that it had run, and must not repeat at once.
    if (definition_->schedule().runs_when_due && definition_->IsDue(lake))
      retry_at_ = SteadyClock::now() + kLongestRetryDelay;
  }

  // Runs the pipeline continuously, in rounds. Each round is logged as a run, and begins by polling
  // and by retrying failed tables. Returns on a pause, or once the pipeline is assigned to another
  // node. With `takes_over`, the pipeline becomes this node's when its first sync has succeeded.
  void RunContinuously(lake::Lake& lake, const state::Lease& lease, bool takes_over, RunLog& log) {
    state::Control control(lake.catalog(), definition_->name());
    record_.on_progress = [&](const pipelines::Progress&) { log.Tick(); };
    auto pipeline = definition_->Open({lake, lease, record_, stop_});
    auto next_round = SteadyClock::now();
    auto round_is_due = [&] {
      log.Tick();
      return SteadyClock::now() >= next_round || control.IsAsked();
    };
    auto is_reassigned = [&] { return !node_assignment_.Of(definition_->name()).is_mine; };
    for (bool is_first = true;; is_first = false) {
      int64_t last_request = control.LastOpenRequest();
      bool new_round = round_is_due() || last_request != 0;
      if (new_round) {
        log.Store();
        pipeline->Renew();
        is_first ? log.Recount() : log.Begin(/*may_merge=*/last_request == 0);
      }
      pipeline->Sync();
      if (is_first && takes_over) node_assignment_.Adopt(definition_->name());
      record_.said.clear();
      if (new_round) {
        next_round = SteadyClock::now() + definition_->schedule().every;
        record_.former_conditions = std::exchange(record_.conditions, {});
      }
      if (pipeline->paused()) last_request = 0;
      Report(log.Conclude({.project_digest = latest_.load()->project->work_digest}, last_request));
      if (pipeline->paused()) return pipeline->Close();
      pipeline->KeepUp([&] { return round_is_due() || is_reassigned(); });
      if (!is_reassigned()) continue;
      log.Store();
      return pipeline->Close();
    }
  }

  void Report(const SyncResult& result) {
    back_off_ = kFirstRetryDelay;
    retry_at_ = {};
    if (!std::exchange(last_error_, "").empty()) LogNotice(definition_->name() + ": syncing again");
    for (const pipelines::TableReport& table : result.tables) {
      if (std::exchange(table_errors_[table.table], table.error) != table.error &&
          !table.error.empty()) {
        LogError(std::format("{}: {}: {}", definition_->name(), table.source, table.error));
      }
    }
  }

  const LatestAssignment& latest_;
  // Taken from `latest_` between runs.
  std::shared_ptr<const project::Project> project_;
  Definition definition_;
  // The project version for which ConcealWhilePaused has succeeded.
  std::shared_ptr<const project::Project> concealed_for_;
  NodeAssignment& node_assignment_;
  std::stop_token stop_;
  std::optional<lake::Lake> lake_;
  pipelines::SyncRecord record_;
  Duration back_off_ = kFirstRetryDelay;
  SteadyClock::time_point retry_at_;
  std::optional<SteadyClock::time_point> unclaimed_since_;
  std::string last_error_;
  std::map<std::string, std::string> table_errors_;
};

}  // namespace

void Supervise(const LatestAssignment& assignment, NodeAssignment& node_assignment,
               const std::stop_token& stop) {
  PipelineSupervisor(assignment, node_assignment, stop).Run();
}

}  // namespace tarn::service
