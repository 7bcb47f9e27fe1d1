#include "pipelines/models/spark_model.h"

#include <algorithm>
#include <format>

#include "core/log.h"
#include "core/threads.h"
#include "lake/commit/transaction.h"
#include "lake/erasure/lineage.h"
#include "pipelines/models/own_tables.h"
#include "pipelines/models/refresh_plan.h"
#include "sql/engine/types.h"
#include "sql/incremental/store.h"
#include "state/privacy/erasures.h"

namespace tarn::pipelines {
namespace {

constexpr Duration kControlPollInterval{100};

class PausedMeanwhile : public Error {
 public:
  PausedMeanwhile() : Error(ErrorKind::kTransient, "it has been paused") {}
};

// A pending update that gives the table these columns and no rows.
lake::TableUpdate Emptied(const lake::Files& io, lake::Table table,
                          const std::vector<sql::Column>& columns, const FileOptions& files) {
  sql::Store store(columns, {});
  store.Open(io, std::move(table));
  lake::TableUpdate update = std::move(store.update());
  update.DeleteAll();
  SetProperties(Resolve(files, {.columns = update.definition().schema().fields}, {}),
                update.definition());
  return update;
}

}  // namespace

void ReportSpark(const spark::Progress& progress, SyncRecord& record) {
  record.output += progress.log;
  double fraction = static_cast<double>(progress.tasks_done) /
                    static_cast<double>(std::max<int64_t>(progress.tasks, 1));
  if (record.on_progress) record.on_progress({.activity = "on Spark", .fraction = fraction});
}

SparkModel::SparkModel(lake::Lake& lake, const state::Lease& lease, const ModelOptions& options,
                       const spark::Options& spark, SyncRecord& record, std::stop_token stop)
    : lake_(lake),
      lease_(lease),
      options_(options),
      spark_(spark),
      record_(record),
      stop_(std::move(stop)),
      control_(lake.catalog(), options.name),
      state_(ReadModelState(lake.catalog(), options.name)) {
  record_.connected = true;
}

void SparkModel::Sync() try {
  requests_ = control_.ReadRequests();
  if (!paused()) Refresh();
} catch (const PausedMeanwhile&) {
  LogNotice(options_.name + ": paused, so its job has been stopped");
}

void SparkModel::KeepUp(const std::function<bool()>& enough) {
  while (!enough() && control_.ReadRequests() == requests_) {
    Sleep(kControlPollInterval, stop_);
    ThrowIfStopped(stop_);
  }
}

void SparkModel::Refresh() {
  ModelState state = state_;
  bool requested = TakeResyncs(requests_, state);
  SparkInputs inputs = PinSparkInputs(lake_, options_);
  ProvideTables(lake_, options_, 0, state);
  std::string reason = ReasonToRun(lake_, options_, inputs, state, requested);
  state::Origins origins;
  for (const lake::Table& table : std::views::values(inputs.tables))
    Merge(origins, OriginsOf(lake_.catalog(), table, lake::Reading::kPresent));
  int64_t rows = 0;
  if (reason.empty()) {
    Commit(std::move(state), inputs, origins, nullptr);
  } else {
    record_.output += std::format("runs because {}\n", reason);
    RegisterBuild(state, inputs);
    spark::Staging staging(lake_.files(), state.result.location);
    lake::TableUpdate update = Compute(inputs, staging, state);
    for (const lake::TableFile& file : update.files()) rows += file.remaining_rows();
    staging.Keep();
    Commit(std::move(state), inputs, origins, &update);
  }
  TableReport& report = record_.tables[options_.name];
  report.table = report.source = options_.name;
  report.status = Status::kPolled;
  report.copied += rows;
}

// Records the table and inputs before a job, so that an erasure finds its files even if it fails.
void SparkModel::RegisterBuild(const ModelState& state, const SparkInputs& inputs) {
  lake_.ClaimStorage();
  state::Catalog& catalog = lake_.catalog();
  std::vector<state::ConsumerOffset> offsets = OffsetsOf(catalog, options_.name);
  for (const auto& [id, table] : inputs.tables) {
    if (!std::ranges::contains(offsets, id, &state::ConsumerOffset::table_id))
      offsets.push_back(OffsetAt(table, options_.name, /*ignores_retention=*/false));
  }
  state_.result = state.result;
  catalog.database().Transact([&] {
    catalog.Commit(lease_, {}, ToCheckpoint(state_));
    SetOffsets(catalog, options_.name, offsets);
  });
}

lake::TableUpdate SparkModel::Compute(const SparkInputs& inputs, spark::Staging& staging,
                                      ModelState& state) {
  const lake::Files& io = lake_.files();
  std::map<std::string, lake::Table> known;
  lake::Table table = OpenOwnTable(lake_, state.result, options_.table, known);
  state::Erasures erasures(lake_.catalog(), table.entry.id);
  Inspector inspector(lake_, {.priority = sql::Priority::kPipeline, .stop = stop_});
  std::vector<sql::Column> columns;
  spark::Job job{.name = options_.name,
                 .query = options_.query,
                 .name_space = options_.table.name_space,
                 .inputs = inputs.named};
  job.shape = [&](const std::vector<iceberg::Field>& fields) {
    for (const iceberg::Field& field : fields)
      columns.push_back({field.name, sql::DuckDbType(field.type)});
    RequireColumnNames(columns);
    lake::TableUpdate empty = Emptied(io, table, columns, options_.files);
    // Run the checks on the empty table, so that an invalid one fails now and not after the job.
    inspector.Inspect(options_.expectations, empty, /*all_rows=*/true);
    return staging.Blank(empty.table().metadata);
  };
  job.watch = [&](const spark::Progress& progress) {
    ReportSpark(progress, record_);
    if (state::ControlRequests now = control_.ReadRequests(); now.paused.contains("")) {
      requests_ = std::move(now);
      throw PausedMeanwhile();
    }
    // Give up after an erasure, which removes the files that are not yet part of the table.
    if (erasures.Read().epoch != table.entry.erasure_epoch && state.result.exists)
      throw lake::CommitConflict(table.entry);
  };
  std::vector<iceberg::DataFile> files = spark::Run(spark_, io, job, stop_);

  // Reload the table: during a long job, maintenance may have moved the old rows so long ago that
  // an earlier update could not be rebased.
  lake::Table latest = OpenOwnTable(lake_, state.result, options_.table, known);
  if (latest.entry.erasure_epoch != table.entry.erasure_epoch ||
      latest.metadata.schemas != table.metadata.schemas)
    throw lake::CommitConflict(table.entry);
  latest.pin = table.pin;
  lake::TableUpdate update = Emptied(io, std::move(latest), columns, options_.files);
  for (iceberg::DataFile& file : files)
    file = staging.Adopt(std::move(file), update.table().metadata);
  update.Add(files);

  Violations before = std::exchange(
      state.violations, inspector.Inspect(options_.expectations, update, /*all_rows=*/true));
  WarnOfViolations(options_.name, before, state.violations, record_.said);
  state.definition = SparkDefinition(options_);
  state.columns = inputs.Columns();
  state.plan = kSparkPlan;
  state.since_micros = 0;
  state.outlives_rows = false;
  return update;
}

void SparkModel::Commit(ModelState state, const SparkInputs& inputs, const state::Origins& origins,
                        lake::TableUpdate* update) {
  state::Catalog& catalog = lake_.catalog();
  std::vector<state::ConsumerOffset> offsets;
  for (const lake::Table& table : std::views::values(inputs.tables))
    offsets.push_back(OffsetAt(table, options_.name, /*ignores_retention=*/false));
  if (!update && offsets == OffsetsOf(catalog, options_.name))
    return SetModelOrigins(catalog, state.result, origins);
  // Drop any stores that are left from running on DuckDB.
  std::vector<OwnTable> spare = std::exchange(state.stores, {});
  state.result.exists = true;

  lake::Transaction transaction(lake_);
  if (update) transaction.Add(*update);
  CommitModel(catalog, lease_, transaction, options_.name, state, offsets, origins, spare);
  state_ = std::move(state);
  ++record_.commits;
  for (const Error& failure : transaction.FollowUp()) LogWarning(failure.Describe());
}

}  // namespace tarn::pipelines
