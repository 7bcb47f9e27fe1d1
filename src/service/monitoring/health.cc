#include "service/monitoring/health.h"

#include "core/thread_pool.h"
#include "pipelines/cdc/open_source.h"
#include "service/definitions/pipeline_definition.h"
#include "service/erasure/derived_tables.h"
#include "service/monitoring/storage_health.h"
#include "service/operations/abandoned_slots.h"
#include "service/scheduler/refused_project.h"
#include "state/journal/restore.h"

namespace tarn::service {
namespace {

bool IsActive(pipelines::Status state) {
  using enum pipelines::Status;
  return state == kStreaming || state == kPolled || state == kCopying;
}

void ShowStorageFaults(const StorageHealth& storage, Health& health) {
  auto fail = [&](const std::string& error, const std::string& table) {
    if (health.paused() || health.is_down()) return;
    health.state = "failed";
    health.outcome.error = error;
    health.failed_table = table;
  };
  if (!storage.refusal.empty()) {
    health.outcome.error.clear();
    fail(storage.refusal, "");
    return ShowStoppedTables(health);
  }
  const auto& lost = storage.lost_metadata;
  if (lost.contains(health.name)) fail(lost.at(health.name), "");  // A model's table has its name.
  for (TableHealth& table : health.tables) {
    if (health.kind != "connection" || !lost.contains(table.name)) continue;
    table.state = pipelines::Status::kFailed;
    table.error = lost.at(table.name);
    fail(table.source + ": " + table.error, table.source);
  }
}

database::LogRetention AskSlot(const lake::Lake& lake, pipelines::ConnectionOptions options,
                               const std::stop_token& stop) try {
  options.source.waits = BriefWaits(stop);
  return pipelines::OpenSource(lake, options)->Retention();
} catch (const Error& error) {
  return {.note = error.what()};
}

}  // namespace

void SetCompleteAt(Health& health, bool lacks_rows) {
  health.complete_at =
      lacks_rows ? std::min(health.fresh_at, health.outcome.succeeded_at) : health.fresh_at;
}

void ShowStoppedTables(Health& health) {
  using enum pipelines::Status;
  for (TableHealth& table : health.tables) {
    if (!IsActive(table.state)) continue;
    if (health.paused()) table.state = kPaused;
    if (health.state == "disconnected") table.state = kDisconnected;
    if (health.state == "failed" && health.is_down()) table.state = kFailed;
    if (!IsActive(table.state)) {
      table.note = std::format("{} {}{}{}", health.name,
                               table.state == kFailed ? "has failed" : "is " + health.state,
                               table.note.empty() ? "" : "; ", table.note);
    }
  }
}

std::vector<Health> Survey(const project::Project& project, lake::Lake& lake,
                           const std::string& name) {
  std::vector<Health> all;
  for (const Definition& pipeline : Definitions(project)) {
    if (name.empty() || pipeline->name() == name) all.push_back(pipeline->ReadHealth(lake));
  }
  StorageHealth storage = ReadStorageHealth(project, lake);
  for (Health& health : all) ShowStorageFaults(storage, health);
  return all;
}

std::vector<Health> SurveyStorage(const project::Project& project, lake::Lake& lake) {
  std::vector<Health> all;
  auto add = [&](const std::string& name, const char* kind, const std::string& error) {
    all.push_back({.name = name, .kind = kind, .type = kind, .state = "failed"});
    all.back().outcome.error = error;
  };
  StorageHealth storage = ReadStorageHealth(project, lake);
  if (!storage.refusal.empty()) add("lake", "lake", storage.refusal);
  if (state::IsPartlySealed(lake.catalog())) {
    add("secrets", "lake", state::StillSealed("part of the state").Describe());
    all.back().state = "sealed";
  }
  if (storage.lost_metadata.empty()) return all;
  for (const state::TableEntry& entry : lake.catalog().TablesOf("")) {
    auto lost = storage.lost_metadata.find(entry.name.ToString());
    if (lost != storage.lost_metadata.end()) add(lost->first, "table", lost->second);
  }
  return all;
}

std::vector<Health> SurveyProblems(const project::Project& project, lake::Lake& lake) {
  std::vector<Health> all;
  if (Health own = ProjectHealth(lake); own.is_down()) all.push_back(own);
  std::ranges::move(SurveyStorage(project, lake), std::back_inserter(all));
  std::ranges::move(SurveyRemovals(project, lake), std::back_inserter(all));
  for (const AbandonedSlot& slot : AllAbandonedSlots(project, lake)) {
    if (slot.record.released) continue;
    all.push_back({.name = slot.name,
                   .kind = "slot",
                   .type = slot.type->name(),
                   .state = "abandoned",
                   .has_slot = true,
                   .note = slot.Describe()});
  }
  return all;
}

WaitLimits BriefWaits(const std::stop_token& stop) {
  return {.timeout = std::chrono::seconds(2), .waits_while_busy = false, .stop = stop};
}

std::vector<database::LogRetention> AskSlots(const project::Project& project,
                                             const lake::Lake& lake,
                                             const std::vector<Health>& pipelines,
                                             const std::stop_token& stop) {
  std::vector<database::LogRetention> slots(pipelines.size());
  auto count = static_cast<size_t>(std::ranges::count_if(pipelines, &Health::has_slot));
  ParallelFor(pipelines.size(), Bound::kIo, std::min(count, kSourcesAskedAtOnce), [&](size_t i) {
    if (pipelines[i].has_slot)
      slots[i] = AskSlot(lake, project.Connection(pipelines[i].name), stop);
  });
  return slots;
}

}  // namespace tarn::service
