#include "service/maintenance/spark_compaction.h"

#include <format>

#include "core/crypto.h"
#include "core/log.h"
#include "core/text.h"
#include "core/threads.h"
#include "lake/commit/transaction.h"
#include "pipelines/models/spark_model.h"
#include "service/maintenance/maintenance_options.h"
#include "service/scheduler/change_poll.h"
#include "service/scheduler/run_once.h"
#include "spark/compaction.h"
#include "state/privacy/erasures.h"
#include "state/runs/lease_history.h"

namespace tarn::service {
namespace {

constexpr Duration kSparkPassInterval{1000};
constexpr Duration kSparkLeaseInterval{100};
constexpr Duration kFirstSparkBackOff = std::chrono::minutes(1);
constexpr Duration kLongestSparkBackOff = std::chrono::hours(1);

lake::CompactionPlan SparksShare(lake::Lake& lake, const lake::Table& table, lake::Effort effort) {
  if (lake::ObstacleToSpark(table.metadata) || lake::ObstacleToRewriting(table) ||
      !state::Erasures(lake.catalog(), table.entry.id).Read().job.empty())
    return {};
  return PlanCompaction(table, effort, NowMillis(),
                        effort == lake::Effort::kFull ? lake::Share::kAll : lake::Share::kHeavy);
}

class SparkCompaction final : public pipelines::Pipeline {
 public:
  struct Order {
    const project::Project& project;
    const state::TableEntry& entry;
    lake::Effort effort;
    lake::CompactionCounts counts;
  };

  SparkCompaction(lake::Lake& lake, Order& order, pipelines::SyncRecord& record,
                  std::stop_token stop)
      : lake_(lake), order_(order), record_(record), stop_(std::move(stop)) {}

  void Sync() override try {
    std::optional<lake::Table> table = lake_.Load(order_.entry.id);
    lake::CompactionPlan plan;
    if (table) plan = SparksShare(lake_, *table, order_.effort);
    if (plan.rewrites.empty()) return;
    spark::Job job{.name = CompactionName(order_.entry.name)};
    job.watch = [&](const spark::Progress& progress) {
      pipelines::ReportSpark(progress, record_);
      std::optional<state::TableEntry> now = lake_.catalog().FindTable(table->entry.id);
      if (!now || now->erasure_epoch != table->entry.erasure_epoch)
        throw lake::CommitConflict(table->entry);
    };
    order_.counts = spark::Compact(Required(order_.project.spark), lake_, *table, plan,
                                   Advise(order_.project, lake_, table->entry).key, job, stop_);
    record_.output += std::format("files rewritten: {}, into {}\n", order_.counts.files_rewritten,
                                  order_.counts.files_written);
  } catch (const lake::CommitConflict&) {
    record_.output += "given up for an erasure, or because the table has been dropped\n";
  }
  bool paused() const override { return false; }
  void KeepUp(const std::function<bool()>&) override {}
  void Renew() override {}

 private:
  lake::Lake& lake_;
  Order& order_;
  pipelines::SyncRecord& record_;
  std::stop_token stop_;
};

class CompactionJob final : public Runnable {
 public:
  explicit CompactionJob(SparkCompaction::Order& order)
      : Runnable(CompactionName(order.entry.name), {.retry_for = Duration(0)}), order_(order) {}

  std::unique_ptr<pipelines::Pipeline> Open(const RunContext& run) const override {
    return std::make_unique<SparkCompaction>(run.lake, order_, run.record, run.stop);
  }

 private:
  SparkCompaction::Order& order_;
};

// Returns nothing if there was no job for this process. `table` may be any version, and is updated.
std::optional<lake::CompactionCounts> RunIfDue(const project::Project& project, lake::Lake& lake,
                                               lake::Table& table, lake::Effort effort,
                                               const std::stop_token& stop) {
  state::LockGuard pin = lake.catalog().locks().Pin(table.entry.id);
  CatchUp(lake, table);
  pin.reset();
  SparkCompaction::Order order{.project = project, .entry = table.entry, .effort = effort};
  CompactionJob job(order);
  // After a failure, run even with nothing to do, which clears the error.
  if (SparksShare(lake, table, effort).rewrites.empty() &&
      state::Control(lake.catalog(), job.name()).ReadOutcome().error.empty())
    return std::nullopt;
  std::optional<state::Lease> lease = lake.catalog().TryLease(job.name());
  while (!lease && effort == lake::Effort::kFull && Sleep(kSparkLeaseInterval, stop))
    lease = lake.catalog().TryLease(job.name());
  if (!lease) return std::nullopt;

  SyncResult result = SyncOnce(lake, job, *lease, project.digest, nullptr, stop);
  if (!result.error.empty()) throw Error(ErrorKind::kInvalidInput, result.error);
  return order.counts;
}

class SparkRounds {
 public:
  SparkRounds(const project::Project& project, std::stop_token stop)
      : project_(project), lake_(project.lake, state::Access::kWrite), stop_(std::move(stop)) {}

  void Pass(NodeAssignment& node_assignment) {
    poll_.RunIfDue(lake_.catalog(), [&] { VisitTables(node_assignment); });
  }

 private:
  void VisitTables(NodeAssignment& node_assignment) {
    std::map<std::string, MaintainedTable> before = std::exchange(maintained_, {});
    for (const state::TableEntry& entry : lake_.catalog().Tables()) {
      MaintainedTable& maintained = maintained_[entry.id] = std::move(before[entry.id]);
      if (stop_.stop_requested() || SteadyClock::now() < maintained.retry_at ||
          !node_assignment.Maintains(entry) ||
          std::exchange(maintained.seen, entry.metadata_location) == entry.metadata_location ||
          !Advise(project_, lake_, entry).on_spark)
        continue;
      maintained.table.entry.id = entry.id;
      maintained.seen.clear();
      if (TryCompact(maintained.table)) {
        maintained.pause_length = kFirstSparkBackOff;
      } else {
        maintained.retry_at = SteadyClock::now() + maintained.pause_length;
        maintained.pause_length = std::min(2 * maintained.pause_length, kLongestSparkBackOff);
      }
    }
  }

  struct MaintainedTable {
    std::string seen;  // The last version that was found not to use Spark.
    lake::Table table;
    Duration pause_length = kFirstSparkBackOff;
    SteadyClock::time_point retry_at;
  };

  // False if a job failed or rewrote nothing.
  bool TryCompact(lake::Table& table) try {
    auto counts = RunIfDue(project_, lake_, table, lake::Effort::kBackground, stop_);
    return !counts || counts->files_rewritten > 0;
  } catch (...) {
    if (!stop_.stop_requested())
      LogWarning(CurrentError().Within("cannot compact " + table.entry.Title()).Describe());
    return false;
  }

  const project::Project& project_;
  lake::Lake lake_;
  std::stop_token stop_;
  ChangePoll poll_;
  std::map<std::string, MaintainedTable> maintained_;
};

}  // namespace

std::string CompactionName(const state::TableName& table) {
  // The length is limited because the name is used for a lock file.
  constexpr size_t kLongest = 180;
  std::string name = UrlEscape(table.ToString());
  if (name.size() > kLongest) name = name.substr(0, kLongest) + ToHex(Sha256(name).substr(0, 4));
  return "compact:" + name;
}

lake::CompactionCounts CompactOnSpark(const project::Project& project, lake::Lake& lake,
                                      const state::TableEntry& entry, lake::Effort effort) {
  if (!project.spark || !Advise(project, lake, entry).on_spark) return {};
  lake::Table table{.entry = {.id = entry.id}};
  auto counts = RunIfDue(project, lake, table, effort, {});
  if (auto obstacle = lake::ObstacleToSpark(table.metadata);
      obstacle && effort == lake::Effort::kFull)
    LogWarning(std::format("Tarn compacts {} itself, because {}", entry.Title(), *obstacle));
  return counts.value_or(lake::CompactionCounts());
}

std::jthread CompactOnSparkInBackground(const project::Project& project,
                                        NodeAssignment& node_assignment) {
  if (!project.spark) return {};
  return std::jthread([&project, &node_assignment](const std::stop_token& stop) {
    do {
      try {
        SparkRounds rounds(project, stop);
        while (Sleep(kSparkPassInterval, stop)) rounds.Pass(node_assignment);
      } catch (...) {
        LogWarning(CurrentError().Within("cannot compact on Spark").Describe());
      }
    } while (Sleep(kFirstSparkBackOff, stop));
  });
}

std::vector<Health> SurveyWithCompactions(const project::Project& project, lake::Lake& lake) {
  std::vector<Health> all = Survey(project, lake);
  if (!project.spark) return all;
  std::set<std::string> leased = EverLeased(lake.catalog());
  for (const state::TableEntry& entry : lake.catalog().Tables()) {
    Health health{.name = CompactionName(entry.name), .kind = "compaction", .type = "spark"};
    if (!leased.contains(health.name)) continue;
    health.outcome = state::Control(lake.catalog(), health.name).ReadOutcome();
    if (health.outcome.succeeded_at != 0) health.state = "ok";
    if (!health.outcome.error.empty()) health.state = "failed";
    if (lake.catalog().IsLeased(health.name)) health.state = "syncing";
    if (!health.state.empty() && Advise(project, lake, entry).on_spark) all.push_back(health);
  }
  return all;
}

}  // namespace tarn::service
