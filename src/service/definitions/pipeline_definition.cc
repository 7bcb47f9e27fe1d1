#include "service/definitions/pipeline_definition.h"

#include "core/text.h"
#include "lake/read/change_feed.h"
#include "pipelines/models/dependencies.h"
#include "service/definitions/connection.h"
#include "service/scheduler/run_log.h"
#include "service/sql_options.h"

namespace tarn::service {

void PipelineDefinition::SetPaused(const std::string& table, bool paused) const {
  std::string resolved = table.empty() ? "" : ResolveTable(table);
  lake::Lake lake(project_.lake, state::Access::kWrite);
  state::Control(lake.catalog(), name()).SetPaused(resolved, paused);
}

void PipelineDefinition::RequestResync(const ResyncRequest& request) const {
  RefuseSince(request);
  state::Resync resync{.source_table = request.table.empty() ? "" : ResolveTable(request.table),
                       .discard_history = request.discard_history};
  lake::Lake lake(project_.lake, state::Access::kWrite);
  state::Control(lake.catalog(), name()).RequestResync(resync);
}

Error PipelineDefinition::UnknownTable(const std::string& table,
                                       const std::vector<std::string>& known) const {
  return {ErrorKind::kUsage, std::format("{} has no table {}", name(), table),
          known.empty() ? "Run `tarn sync` first."
                        : std::format("Did you mean {}?", Nearest(table, known))};
}

void PipelineDefinition::RefuseSince(const ResyncRequest& request) const {
  if (!request.since.empty()) throw Error(ErrorKind::kUsage, "--from is only for models");
}

state::ControlRequests PipelineDefinition::ReadRequests(lake::Lake& lake) const {
  return state::Control(lake.catalog(), name()).ReadRequests();
}

Health PipelineDefinition::BasicHealth(lake::Lake& lake, const std::string& type) const {
  Health health{.name = name(), .kind = kind_, .type = type};
  state::Control control(lake.catalog(), name());
  // Read again if a sync ends in between: the error and the failed table must be from one run.
  for (state::Outcome outcome = control.ReadOutcome();;) {
    health.outcome = outcome;
    if (outcome.error.empty()) break;
    health.failed_table = ReadRunDetails(lake.catalog(), name()).failed_table;
    outcome = control.ReadOutcome();
    if (outcome.error == health.outcome.error) break;
    health.failed_table.clear();
  }
  health.state = health.outcome.succeeded_at == 0 ? "new" : "ok";
  if (!health.outcome.error.empty()) health.state = "failed";
  if (IsPaused(lake)) health.state = "paused";
  return health;
}

int64_t PipelineDefinition::FreshAsOf(lake::Lake& lake, const std::string& only_table_id) const
    try {
  state::Catalog& catalog = lake.catalog();
  if (only_table_id.empty() && state::Control(catalog, name()).ReadOutcome().succeeded_at == 0)
    return 0;
  int64_t millis = NowMillis();
  for (const state::ConsumerOffset& offset : OffsetsOf(catalog, name())) {
    if (!only_table_id.empty() && offset.table_id != only_table_id) continue;
    state::LockGuard pin = catalog.locks().Pin(offset.table_id);
    if (std::optional<state::TableEntry> entry = catalog.FindTable(offset.table_id)) {
      auto since = lake::LagsSince(
          offset, lake::ReadMetadata(lake.files().storage, entry->metadata_location));
      millis = std::min(millis, since.value_or(millis));
    }
  }
  return millis * kMicrosPerMilli;
} catch (const Error&) {
  return 0;  // An input that cannot be read must not hide the status of everything else.
}

bool PipelineDefinition::TablesMayAppear(lake::Lake& lake) const {
  auto is_new = [&](const auto& pipeline) {
    return pipeline.name != name() &&
           state::Control(lake.catalog(), pipeline.name).ReadOutcome().succeeded_at == 0;
  };
  return std::ranges::any_of(project_.connections, is_new) ||
         std::ranges::any_of(project_.models, is_new);
}

std::vector<Definition> Definitions(const project::Project& project,
                                    std::span<const std::string> names) {
  std::vector<Definition> all;
  auto add = [&](std::span<const std::string> wanted, const auto& entries, const auto& define) {
    for (const auto& options : entries) {
      if (wanted.empty() || std::ranges::contains(wanted, options.name))
        all.push_back(define(project, options));
    }
  };
  if (names.empty()) add(names, project.connections, DefineConnection);
  // Connections start in the order in which the user names them.
  for (const std::string& name : names) {
    project.RequirePipeline(name);
    add({&name, 1}, project.connections, DefineConnection);
  }
  add(names, project.models, [&](const auto&, const pipelines::ModelOptions& model) {
    return (model.on_spark ? DefineSparkModel : DefineModel)(project, model);
  });
  add(names, project.transformations, DefineTransformation);
  add(names, project.materializations, DefineMaterialization);
  return all;
}

Definition DefinitionOf(const project::Project& project, const std::string& name) {
  return Definitions(project, {&name, 1}).front();
}

std::vector<Definition> DefinitionsInRunOrder(const project::Project& project,
                                              std::span<const std::string> names) {
  std::vector<Definition> all = Definitions(project, names);
  auto next = std::ranges::find(all, "model", &PipelineDefinition::kind);
  if (next == all.end()) return all;
  lake::Lake lake(project.lake, state::Access::kRead);
  for (const auto* model : pipelines::InOrder(lake, SqlOptions(project), project.models)) {
    auto found = std::ranges::find(next, all.end(), model->name, &PipelineDefinition::name);
    if (found != all.end()) std::iter_swap(next++, found);
  }
  return all;
}

}  // namespace tarn::service
