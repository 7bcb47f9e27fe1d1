#include "service/monitoring/metrics.h"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>
#include <unistd.h>

#include <fstream>

#include "service/maintenance/spark_compaction.h"
#include "service/monitoring/health.h"
#include "sql/worker/worker_pool.h"
#include "state/runs/alert_state.h"
#include "state/runs/runs.h"
#include "state/runs/usage.h"

namespace tarn::service {
namespace {

using Labels = std::vector<prometheus::ClientMetric::Label>;

class Families {
 public:
  // A metric whose name ends in _total is a counter. Any other is a gauge.
  void Add(const std::string& name, const char* help, const Labels& labels, auto value) {
    using enum prometheus::MetricType;
    prometheus::MetricFamily& family = families_[name];
    family.name = name;
    family.help = help;
    family.type = name.ends_with("_total") ? Counter : Gauge;
    prometheus::ClientMetric& metric = family.metric.emplace_back();
    metric.label = labels;
    metric.counter.value = metric.gauge.value = static_cast<double>(value);
  }

  std::string Text() const {
    return prometheus::TextSerializer().Serializer::Serialize(families_ | std::views::values |
                                                              std::ranges::to<std::vector>());
  }

 private:
  std::map<std::string, prometheus::MetricFamily> families_;
};

double Seconds(int64_t micros) { return static_cast<double>(micros) / kMicrosPerSecond; }

void AddPipeline(lake::Lake& lake, const Health& health, Families& out) {
  Labels labels = {{"name", health.name}, {"kind", health.kind}};
  state::Totals totals = ReadTotals(lake.catalog(), health.name);
  out.Add("tarn_pipeline_failing", "1 if the pipeline's last sync failed.", labels,
          !health.outcome.error.empty());
  out.Add("tarn_pipeline_paused", "1 if the pipeline is paused.", labels, health.paused());
  out.Add("tarn_pipeline_rows_total", "Rows copied, and changes applied.", labels, totals.rows);
  out.Add("tarn_pipeline_runs_total", "Runs begun.", labels, totals.runs);
  out.Add("tarn_pipeline_failures_total", "Runs that failed.", labels, totals.failures);
  if (health.complete_at != 0)
    out.Add("tarn_pipeline_lag_seconds",
            "The time since the pipeline was last known to be up to date.", labels,
            Seconds(std::max<int64_t>(NowMicros() - health.complete_at, 0)));
  if (health.outcome.succeeded_at != 0)
    out.Add("tarn_pipeline_last_success_timestamp_seconds", "When a sync last succeeded.", labels,
            Seconds(health.last_success()));
  if (auto bytes = LastRetainedBytes(lake.catalog(), health.name); bytes && health.has_slot)
    out.Add("tarn_slot_retained_bytes", "The WAL that the replication slot retains.", labels,
            *bytes);
}

void AddSqlWorkers(const sql::WorkerPool::Statistics& pool, Families& out) {
  out.Add("tarn_sql_workers", "SQL worker processes.", {}, pool.workers);
  out.Add("tarn_sql_statements_running", "Statements that have the memory they need.", {},
          pool.running);
  out.Add("tarn_sql_statements_waiting", "Statements that wait for memory.", {}, pool.waiting);
  out.Add("tarn_sql_memory_bytes", "The memory that counts against sql.total_memory.", {},
          pool.used_bytes);
  out.Add("tarn_sql_total_memory_bytes", "sql.total_memory.", {}, pool.total_bytes);
  out.Add("tarn_sql_workers_killed_total", "Workers that Tarn has killed in a statement.", {},
          pool.ended);
}

void AddProcess(Families& out) {
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  out.Add("process_resident_memory_bytes", "Resident memory.", {}, pages * getpagesize());
  out.Add("process_open_fds", "Open file descriptors.", {},
          std::ranges::distance(std::filesystem::directory_iterator("/proc/self/fd")));
}

}  // namespace

std::string Metrics(const project::Project& project, lake::Lake& lake, TableSizes& table_sizes) {
  Families out;
  for (const Health& health : SurveyWithCompactions(project, lake)) AddPipeline(lake, health, out);
  for (const Health& health : SurveyProblems(project, lake)) AddPipeline(lake, health, out);
  for (const TableSizes::Count& count : table_sizes.Take(lake)) {
    if (!count.error.empty()) continue;
    Labels labels = {{"table", count.entry.name.ToString()}};
    out.Add("tarn_table_rows", "Rows, with soft-deleted ones and past versions.", labels,
            count.totals.rows);
    out.Add("tarn_table_bytes", "The size of the table's current files.", labels,
            count.totals.bytes);
    out.Add("tarn_table_data_files", "The table's current data files.", labels,
            count.totals.data_files);
    out.Add("tarn_table_delete_files", "The table's current delete files.", labels,
            count.totals.delete_files);
  }
  std::map<std::string, int64_t> active;
  for (const state::Usage& usage :
       ReadUsage(lake.catalog(), FormatRfc3339(NowMicros()).substr(0, 7)))
    active[usage.connection] += usage.active;
  for (const auto& [name, rows] : active)
    out.Add("tarn_monthly_active_rows", "Distinct keys changed this month.", {{"name", name}},
            rows);
  out.Add("tarn_alerts_unsent", "Alerts that have not been delivered yet.", {},
          ListOutgoing(lake.catalog()).size());
  if (sql::WorkerPool* pool = sql::WorkerPool::Current()) AddSqlWorkers(pool->statistics(), out);
  AddProcess(out);
  return out.Text();
}

}  // namespace tarn::service
