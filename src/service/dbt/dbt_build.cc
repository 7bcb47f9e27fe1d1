#include "service/dbt/dbt_build.h"

#include <algorithm>
#include <cmath>
#include <format>

#include "core/json_members.h"
#include "core/log.h"
#include "core/text.h"
#include "service/dbt/dbt_graph.h"
#include "service/external_catalogs/snowflake.h"
#include "service/external_catalogs/snowflake_sql.h"
#include "service/maintenance/maintenance_loop.h"

namespace tarn::service {
namespace {

// Collects the result table. A later status of a node replaces an earlier one.
class Report {
 public:
  void Set(const std::string& id, bool on_lake, const std::string& status, const Json& message) {
    std::vector<Json>& row = Row(id, on_lake);
    row[2] = status;
    row[4] = message;
    results_.failed |= HasFailed(id);
  }

  void Take(const DbtOutcome& outcome, bool on_lake) {
    results_.failed |= outcome.status != 0;
    for (const Json& result : outcome.results) {
      const std::string& id = Text(result, "unique_id");
      // Hooks run with each wave, and are of interest only if they fail.
      if (id.starts_with("operation.") && result.at("status") == "success") continue;
      Set(id, on_lake, Text(result, "status"), result.value("message", Json()));
      Row(id, on_lake)[3] = std::round(result.value("execution_time", 0.0) * 100) / 100;
    }
  }

  bool Has(const std::string& id) const { return rows_.contains(id); }
  bool HasFailed(const std::string& id) const {
    static const std::set<Json> kGood = {"success", "pass", "warn", "no-op"};
    return Has(id) && !kGood.contains(results_.rows[rows_.at(id)][2]);
  }

  ResultTable& results() { return results_; }

 private:
  std::vector<Json>& Row(const std::string& id, bool on_lake) {
    auto [at, added] = rows_.try_emplace(id, results_.rows.size());
    if (added) results_.rows.push_back({id, on_lake ? "lake" : "warehouse", {}, {}, {}});
    return results_.rows[at->second];
  }

  ResultTable results_{.columns = {"node", "runs_on", "status", "seconds", "message"}};
  std::map<std::string, size_t> rows_;
};

// The attached catalog for the node's database, or null. Snowflake Horizon calls a database a
// warehouse.
const project::CatalogOptions* CatalogOf(const project::Project& project, const DbtNode& node) {
  for (auto name : {&project::CatalogOptions::name, &project::CatalogOptions::warehouse}) {
    for (const project::CatalogOptions& outside : project.catalogs) {
      if (AsciiLower(outside.*name) == AsciiLower(node.database)) return &outside;
    }
  }
  return nullptr;
}

// The name that `ref` of the node resolves to when dbt runs against the warehouse.
SnowflakeName NameInWarehouse(const DbtNode& node) {
  auto stored = [](const std::string& name, bool quoted) {
    return quoted ? name : SnowflakeFolded(name);
  };
  return {stored(node.database, node.relation.starts_with('"')),
          stored(node.schema, node.relation.contains("." + QuoteIdentifier(node.schema) + ".")),
          stored(node.alias, node.relation.ends_with('"'))};
}

void RequireReadable(const project::Project& project, const DbtNode& reader, const DbtNode& read) {
  if (reader.on_lake == read.on_lake || read.kind == "source") return;
  auto refuse = [&](std::string_view why, const std::string& hint) {
    return Error(ErrorKind::kUsage,
                 std::format("{} runs on the {} and reads {}, {}", reader.id,
                             reader.on_lake ? "lake" : "warehouse", read.id, why),
                 hint);
  };
  if (read.materialized == "view" || read.kind == "function") {
    throw refuse(std::format("a {} of the {}", read.kind == "function" ? "function" : "view",
                             read.on_lake ? "lake" : "warehouse"),
                 "Only Iceberg tables can be read from the other side. Make it one, or run both in "
                 "one place.");
  }
  if (reader.on_lake && !CatalogOf(project, read)) {
    throw refuse("but no catalog is attached for the database " + read.database,
                 "Add one under `catalogs` in tarn.yaml, with that as its name or `warehouse`.");
  }
  if (!reader.on_lake && !project.snowflake)
    throw refuse("but the lake's tables are not propagated", "Add `snowflake` to tarn.yaml.");
}

// The manifest with only the warehouse's nodes, placed in the catalogs through which the lake reads
// them.
Json AsSeenFromLake(Json manifest, const DbtGraph& graph, const project::Project& project) {
  Json& nodes = manifest["nodes"];
  for (const DbtNode& node : graph.nodes()) {
    const project::CatalogOptions* outside = CatalogOf(project, node);
    if (node.on_lake || !outside)
      nodes.erase(node.id);
    else if (nodes.contains(node.id))
      nodes[node.id]["database"] = outside->name;
  }
  if (manifest.contains("functions")) manifest["functions"] = Json::object();
  return manifest;
}

// One build, in waves that alternate between the lake and the warehouse.
class SplitBuild {
 public:
  SplitBuild(const project::Project& project, lake::Lake& lake, DbtProgram& dbt,
             const DbtGraph& graph, Report& report, std::stop_token stop)
      : project_(project),
        lake_(lake),
        dbt_(dbt),
        graph_(graph),
        report_(report),
        stop_(std::move(stop)) {}

  void Run(const std::vector<DbtWave>& waves, bool fail_fast) {
    if (project_.snowflake) CatchUp();
    for (size_t i = 0; i < waves.size(); ++i) {
      bool halted = stop_.stop_requested() || (fail_fast && report_.results().failed);
      DbtWave wave = Unblocked(waves[i], halted);
      if (wave.nodes.empty()) continue;
      LogNotice(std::format("wave {} of {}, on the {} (nodes: {})", i + 1, waves.size(),
                            wave.on_lake ? "lake" : "warehouse", wave.nodes.size()));
      Build(wave);
      if (wave.on_lake && project_.snowflake && !stop_.stop_requested()) Propagate(wave);
      std::ranges::copy_if(wave.nodes, std::back_inserter(failed_),
                           [&](size_t at) { return report_.HasFailed(node(at).id); });
    }
  }

 private:
  const DbtNode& node(size_t at) const { return graph_.nodes()[at]; }

  Publisher::Failures Publish() {
    return Publisher(lake_, OpenSnowflake(project_, lake_, stop_)).Run(stop_);
  }

  // Publishes first, since a model that has moved to the warehouse needs its name there to be free.
  void CatchUp() {
    std::vector<SnowflakeName> names;
    for (const DbtNode& other : graph_.nodes()) {
      if (!other.on_lake && !other.alias.empty()) names.push_back(NameInWarehouse(other));
    }
    ReleaseSnowflakeNames(project_, lake_, names);
    if (Publisher::Failures failures = Publish(); !failures.empty())
      LogWarning(failures.begin()->second.Describe());
  }

  DbtWave Unblocked(DbtWave wave, bool halted) {
    std::erase_if(wave.nodes, [&](size_t at) {
      auto cause =
          std::ranges::find_if(failed_, [&](size_t other) { return graph_.Follows(at, other); });
      if (cause == failed_.end() && !halted) return false;
      report_.Set(
          node(at).id, wave.on_lake, "skipped",
          cause == failed_.end() ? "the build has stopped" : node(*cause).id + " did not succeed");
      return true;
    });
    return wave;
  }

  void Build(const DbtWave& wave) {
    std::vector<std::string> selectors;
    selectors.reserve(wave.nodes.size());
    for (size_t at : wave.nodes) selectors.push_back(node(at).selector);
    DbtOutcome outcome = dbt_.Build(wave.on_lake, selectors);
    report_.Take(outcome, wave.on_lake);
    // After a successful run, any node without a result is one that dbt was told to leave out.
    if (outcome.status == 0) return;
    for (size_t at : wave.nodes) {
      if (!report_.Has(node(at).id))
        report_.Set(node(at).id, wave.on_lake, "skipped", "dbt ended before it reached this node");
    }
  }

  // Publishes the wave's tables, even those whose tests failed, since Snowflake's old version is
  // gone.
  void Propagate(const DbtWave& wave) {
    Json manifest = dbt_.Manifest(true);
    if (manifest.is_null()) return;
    DbtGraph as_built(manifest);
    std::map<state::TableName, std::string> ids;
    for (size_t at : wave.nodes) {
      const DbtNode* built = as_built.Find(node(at).id);
      if (!built || built->is_test()) continue;
      auto entry = lake_.catalog().FindIgnoringCase({built->schema, built->alias});
      if (!entry || entry->is_view) continue;
      AssignSnowflakeName(project_, lake_, entry->name, NameInWarehouse(node(at)));
      ids[entry->name] = built->id;
    }
    for (const auto& [table, error] : Publish()) {
      if (ids.contains(table) && !report_.HasFailed(ids.at(table)))
        report_.Set(ids.at(table), true, "error", error.Describe());
    }
  }

  const project::Project& project_;
  lake::Lake& lake_;
  DbtProgram& dbt_;
  const DbtGraph& graph_;
  Report& report_;
  std::stop_token stop_;
  std::vector<size_t> failed_;
};

}  // namespace

ResultTable DbtBuild(const project::Project& project, const DbtRequest& request,
                     const PortOpener& open_port, const std::stop_token& stop) {
  DbtProgram dbt(request, stop);
  RememberDbtFolders(project, dbt.Folders());
  std::optional<DbtGraph> graph;
  std::vector<DbtWave> waves;
  if (!request.target.empty()) {
    std::set<std::string> selected = dbt.List();
    Json manifest = dbt.Manifest(false);
    Demand(manifest.is_object(), "dbt has written no manifest.json");
    waves = graph.emplace(manifest).Waves(selected);
    if (waves.empty()) LogWarning("nothing is selected");
    for (size_t at : waves | std::views::transform(&DbtWave::nodes) | std::views::join) {
      for (size_t read : graph->Reads(at))
        RequireReadable(project, graph->nodes()[at], graph->nodes()[read]);
    }
    dbt.DeferTo(AsSeenFromLake(std::move(manifest), *graph, project));
  }

  lake::Lake lake(project.lake, state::Access::kWrite);
  lake.CheckStorage();
  std::optional<PrivatePort> port = PortOfParent();
  if (!port) port = open_port(project, {});
  dbt.UseLake(port->number, kPrivatePortUser, port->password);
  Report report;
  if (graph) {
    bool fail_fast = std::ranges::contains(request.further, "--fail-fast") ||
                     std::ranges::contains(request.further, "-x");
    SplitBuild(project, lake, dbt, *graph, report, stop).Run(waves, fail_fast);
  } else {
    report.Take(dbt.Build(true, {}), true);
  }
  report.results().failed |= stop.stop_requested() || !TidyAfterSync(project, lake, {});
  return report.results();
}

}  // namespace tarn::service
