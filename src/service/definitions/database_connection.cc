// A connection that copies the tables of a database, and then streams or polls their changes.
#include "core/log.h"
#include "pipelines/cdc/cdc_pipeline.h"
#include "pipelines/cdc/planner/omissions.h"
#include "pipelines/cdc/verify.h"
#include "pipelines/privacy/concealment.h"
#include "service/definitions/connection.h"
#include "service/operations/disconnect.h"

namespace tarn::service {
namespace {

class DatabaseConnection final : public ConnectionDefinition {
 public:
  using ConnectionDefinition::ConnectionDefinition;

  std::unique_ptr<pipelines::Pipeline> Open(const RunContext& run) const override {
    PrepareRun(run);
    pipelines::ConnectionOptions stoppable = options_;
    stoppable.source.waits.stop = run.stop;
    auto pipeline = std::make_unique<pipelines::CdcPipeline>(run.lake, run.lease, stoppable,
                                                             run.record, run.stop);
    pipeline->RecordSlot();
    return pipeline;
  }

  void Plan(lake::Lake& lake, ResultTable& plan) const override {
    using enum pipelines::Action;
    pipelines::ConnectionOptions options = WithSalt(lake, options_);
    std::vector<state::TableName> purged = SyncedTablesToPurge(lake, options);
    if (!PlanPurges(lake, purged, plan)) return;
    state::ControlRequests requests = ReadRequests(lake);
    std::unique_ptr<database::Source> source = pipelines::OpenSource(lake, options);
    pipelines::SavedState saved = pipelines::ReadSavedState(lake.catalog(), name());
    database::Preparation preparation = source->PreviewPrepare(KnownTablesOf(options, saved));
    pipelines::PlanInputs inputs{
        .options = options,
        .saved = saved,
        .tables = preparation.tables,
        .requests = requests,
        .lake_tables = lake.catalog().TablesAndViews(),
        .system_tables = source->SystemTables(),
        .search = std::bind_front(&database::Source::SearchPath, source.get())};
    if (options.source.streams) {
      source->RequireStreaming();
      inputs.broken = source->FindBreak(saved.connection.offset);
    }
    for (const std::string& what : preparation.to_create) AddStep(plan, nullptr, kCreate, what);
    for (const std::string& message : pipelines::DescribeOmissions(options, *source, inputs.tables))
      LogWarning(std::format("{}: {}", name(), message));
    for (const pipelines::TablePlan& step : PlanTables(inputs)) {
      bool to_be_polled = step.action == kCreate && step.table && !step.table->obstacle.empty();
      if (step.action != kChange || !std::ranges::contains(purged, step.state.target)) {
        AddStep(plan, step.state.target.ToString(), step.action,
                to_be_polled ? "first copy; then polled, because " + step.table->obstacle
                             : step.reason);
      }
      if (!step.notice.empty())
        LogNotice(std::format("{}: {}: {}", name(), step.state.source, step.notice));
      if (!step.warning.empty())
        LogWarning(std::format("{}: {}: {}", name(), step.state.source, step.warning));
    }
    for (const auto& [table, reason] : inputs.system_tables) {
      if (!std::ranges::contains(inputs.saved.tables, table, &pipelines::TableState::source))
        AddStep(plan, nullptr, kSkip, std::format("{}: {}", table, reason));
    }
  }

  void Debug(lake::Lake& lake, Checks& checks) const override {
    checks.Try(name(), "connection", [&] { CheckSource(lake, WithSalt(lake, options_), checks); });
  }

  void Verify(lake::Lake& lake, const VerifyRequest& request, ResultTable& result) const override {
    int64_t rows = 0;
    int64_t erased = 0;
    bool equal = true;
    std::vector<pipelines::TableVerdict> verdicts =
        pipelines::Verify(lake, options_, request.list_limit);
    for (const pipelines::TableVerdict& verdict : verdicts) {
      rows += verdict.source_rows;
      erased += verdict.erased_rows;
      for (const auto& [kind, key] : verdict.listed)
        result.rows.push_back({verdict.table, kind, TextOrNull(key)});
      if (!verdict.error.empty()) LogError(std::format("{}: {}", verdict.table, verdict.error));
      if (verdict.differences > 0)
        LogWarning(std::format(
            "{}: differences from the source: {}. Changes since the last sync count too",
            verdict.table, verdict.differences));
      equal &= verdict.differences == 0 && verdict.error.empty();
    }
    if (equal)
      LogNotice(std::format("{}: the lake equals the source (tables: {}, rows: {}{})", name(),
                            verdicts.size(), rows,
                            erased == 0 ? "" : std::format(", kept out by erasures: {}", erased)));
    result.failed |= !equal;
  }

  std::vector<std::string> Disconnect() const override {
    lake::Lake lake(project_.lake, state::Access::kWrite);
    state::Lease lease = AwaitLease(lake, name());
    RequireOwnSlots(lake);
    std::unique_ptr<database::Source> source = pipelines::OpenSource(lake, options_);
    // If `url` or `slot` has changed since the last sync, the former slot is abandoned from now on.
    // Only while the slot exists can a new address of the server be told from a copy of it.
    database::SlotStore slots = pipelines::SlotStoreOf(lake.catalog(), *options_.source.type);
    source->RecordSlot(slots, name(), /*released=*/false);
    std::vector<std::string> dropped = source->Disconnect();
    source->RecordSlot(slots, name(), /*released=*/true);
    StoreDisconnected(lake, lease);
    return dropped;
  }

  SourceTables ListSourceTables(lake::Lake& lake) const override {
    pipelines::ConnectionOptions unfiltered = options_;
    unfiltered.source.selection.include.emplace_back("*");
    unfiltered.source.selection.exclude.clear();
    SourceTables tables;
    for (const database::Table& table : pipelines::OpenSource(lake, unfiltered)->Describe()) {
      if (!table.unpublished) tables[table.QualifiedName()] = table;
    }
    return tables;
  }

  ColumnPolicy PolicyOf(const std::string& table,
                        const pipelines::InheritedPolicy& inherited) const override {
    return {options_.Table(table), OptionsWithPolicy(options_, table, inherited),
            [](auto hash, auto block) { return PrivateNames(hash, block); }};
  }

 private:
  std::vector<Error> Conceal(lake::Lake& lake, const state::Lease& lease) const override {
    return ConcealSyncedRows(lake, lease, WithSalt(lake, options_));
  }
  bool Streams(const pipelines::ConnectionState& connection) const override {
    return connection.offset.has_value();
  }
  int64_t LastPolledAt(const pipelines::ConnectionState&,
                       const pipelines::TableState& table) const override {
    return table.copied_at;
  }

  void CheckSource(lake::Lake& lake, const pipelines::ConnectionOptions& options,
                   Checks& checks) const {
    using enum Finding::Result;
    std::unique_ptr<database::Source> source = pipelines::OpenSource(lake, options);
    std::vector<Finding> findings = source->Diagnose();
    for (const Finding& finding : findings) checks.Add(name(), finding);
    std::vector<database::Table> tables;
    try {
      tables = source->Describe();
    } catch (const Error& error) {
      // A failed check has named what is missing.
      if (error.kind() == ErrorKind::kNotFound &&
          std::ranges::contains(findings, kFailed, &Finding::result))
        return;
      throw;
    }
    for (const std::string& message : pipelines::DescribeOmissions(options, *source, tables))
      checks.Add(name(), {.check = "selection", .result = kWarning, .detail = message});
    auto saved = pipelines::ReadSavedState(lake.catalog(), name());
    for (const pipelines::TablePlan& plan :
         pipelines::PlanTables({.options = options, .saved = saved, .tables = tables})) {
      if (plan.error && plan.table && plan.table->readable)
        checks.Try(name(), "options of " + plan.state.source, [&] { throw Error(*plan.error); });
    }
  }
};

}  // namespace

ConnectionPtr DefineDatabaseConnection(const project::Project& project,
                                       const pipelines::ConnectionOptions& options) {
  return std::make_shared<DatabaseConnection>(project, options, /*holds_wal=*/true);
}

}  // namespace tarn::service
