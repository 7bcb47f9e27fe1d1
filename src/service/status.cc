#include "service/health.h"
#include "service/inspection.h"
#include "service/spark_compaction.h"

namespace tarn::service {
namespace {

Json Counts(const pipelines::Violations& violations) {
  return violations.empty() ? Json() : Json(violations);
}

}  // namespace

Listing Status(const project::Project& project) {
  lake::Lake lake(project.lake, catalog::Access::kRead);
  // A lake whose state was never moved from its file would pass for an empty one.
  if (project.lake.state.is_shared() && lake.catalog().TablesAndViews().empty())
    lake.CheckIdentity();
  Listing listing{.columns = {"name", "kind", "connection", "state", "lag_seconds",
                              "retained_wal_bytes", "last_success", "last_error", "note",
                              "violations"}};
  for (const Health& health : SurveyWithCompactions(project, lake)) {
    bool is_connection = health.kind == "connection";
    SlotStatus slot{.note = health.note};
    if (health.has_slot) slot = AskSlot(lake, project.Connection(health.name));
    listing.rows.push_back({health.name, health.kind, is_connection ? Json(health.name) : Json(),
                            health.state, SecondsSince(health.fresh_at), slot.retained_bytes,
                            Time(health.last_success()), TextOrNull(health.outcome.error),
                            TextOrNull(slot.note), Counts(health.violations)});
    for (const TableHealth& table : health.tables) {
      listing.rows.push_back({is_connection ? table.name : health.name + ":" + table.name,
                              is_connection ? "table" : "destination", health.name, table.state,
                              SecondsSince(table.fresh_at), nullptr,
                              Time(is_connection ? table.fresh_at : 0), TextOrNull(table.error),
                              TextOrNull(table.note), Counts(table.violations)});
    }
  }
  return listing;
}

}  // namespace tarn::service
