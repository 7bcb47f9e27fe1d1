#include "pipelines/models/dependencies.h"

#include <algorithm>
#include <format>

#include "core/json_members.h"
#include "core/text.h"
#include "pipelines/models/spark_inputs.h"
#include "sql/engine/version/query_faults.h"
#include "sql/execute/view_metadata.h"
#include "sql/incremental/syntax.h"
#include "sql/parser/references.h"

namespace tarn::pipelines {
namespace {

void NoteNames(const sql::Scope& scope, const sql::Named& named, Dependencies& found) {
  const std::string& schema = named.name.name_space;
  for (const std::string& place : schema.empty() ? scope.search_path : std::vector{schema}) {
    state::TableName name = sql::Folded({place, named.name.name});
    found.names.insert(name);
    if (named.entry && sql::Folded(named.entry->name) == name) return;
  }
}

void Gather(sql::Engine& engine, const sql::Scope& scope, const std::string& query,
            std::set<std::string>& views, Dependencies& found) {
  Json tree = engine.Parse(query);
  // An incremental refresh runs parts of the query without the planner.
  sql::AvoidFaultsOfAnyType(engine, tree);
  found.trees.push_back(sql::Bare(tree));
  sql::References references(tree);
  if (references.is_distinct_from_nested) engine.Disable(sql::kFaultyForNestedValues);
  if (auto call = sql::FindVolatile(engine, tree)) found.unsteady = *call + " is not deterministic";
  // No erasure would reach the deleted rows that such a model had copied.
  Demand(references.feeds.empty(), "a model cannot read table_changes");
  if (ListsCatalog(references)) found.unsteady = "it reads the catalog";
  for (const sql::TableReference& reference : references.tables) {
    sql::Named named = scope.Find(reference.path);
    if (!named.attached) NoteNames(scope, named, found);
    if (!named.entry || !reference.node->at("at_clause").is_null())
      found.unsteady =
          std::format("{} is not the current version of a lake table", Join(reference.path, "."));
    if (!named.entry) continue;
    const state::TableEntry& entry = *named.entry;
    if (!entry.is_view) {
      found.tables[entry.id] = entry;
      if (!reference.node->at("at_clause").is_null()) found.read_in_the_past.insert(entry.id);
    } else if (views.insert(entry.id).second) {
      sql::ViewDefinition view = sql::ReadView(scope.transaction.View(entry));
      sql::Scope inner = scope;
      inner.search_path = SearchPath(view, entry.name.name_space);
      if (!view.query.empty()) Gather(engine, inner, view.query, views, found);
    }
  }
}

// Filters the query's first table. `ctes` are those of the enclosing queries, the innermost last.
void FilterFirstTable(Json& node, const Json& condition, std::vector<Json*> ctes) {
  if (node.contains("cte_map")) {
    for (Json& cte : node["cte_map"]["map"]) ctes.push_back(&cte);
  }
  if (node["type"] == "SELECT_NODE") return FilterFirstTable(node["from_table"], condition, ctes);
  if (node["type"] == "SUBQUERY")
    return FilterFirstTable(node["subquery"]["node"], condition, ctes);
  if (node["type"] == "SET_OPERATION_NODE") FilterFirstTable(node["right"], condition, ctes);
  if (node.contains("left")) return FilterFirstTable(node["left"], condition, ctes);
  if (node["type"] != "BASE_TABLE") return;
  while (!ctes.empty() && sql::LowerText(node, "schema_name").empty()) {
    Json& cte = *ctes.back();
    ctes.pop_back();
    if (sql::LowerText(cte, "key") == sql::LowerText(node, "table_name"))
      return FilterFirstTable(cte["value"]["query"]["node"], condition, ctes);
  }
  Json subquery = condition;
  Json& inner = subquery["subquery"]["node"]["from_table"] = node;
  subquery["alias"] = node[sql::LowerText(node, "alias").empty() ? "table_name" : "alias"];
  subquery["column_name_alias"] = std::exchange(inner["column_name_alias"], Json::array());
  node = std::move(subquery);
}

}  // namespace

Dependencies FindDependencies(sql::Engine& engine, const sql::Scope& scope,
                              const std::string& query) {
  Dependencies found;
  std::set<std::string> views;
  Gather(engine, scope, query, views, found);
  return found;
}

std::string ReadingSince(sql::Engine& engine, const std::string& query, int64_t micros) {
  Json tree = engine.Parse(query);
  Json wrapper = engine.Parse(
      std::format("FROM (FROM t WHERE {} >= make_timestamptz({}))", lake::kSyncedColumn, micros));
  FilterFirstTable(tree, wrapper["from_table"], {});
  return sql::Render(engine, tree);
}

std::vector<const ModelOptions*> InOrder(lake::Lake& lake, const sql::Options& options,
                                         std::span<const ModelOptions> models) {
  if (models.empty()) return {};
  sql::Engine engine(lake, options, /*sandboxed=*/false);
  sql::Client client;
  sql::Temporaries none;
  sql::Transaction transaction(lake, options, client);
  auto names_read = [&](const ModelOptions& model) -> std::set<state::TableName> {
    if (model.on_spark) return SparkNames(model);
    try {
      return FindDependencies(engine, {transaction, none, options, model.SearchPath()}, model.query)
          .names;
    } catch (const Error&) {
      return {};  // The model reports the error when it runs, and must not stop the others.
    }
  };

  std::vector<const ModelOptions*> ordered;
  std::vector<std::string> trail;
  std::function<void(const ModelOptions&)> place = [&](const ModelOptions& model) {
    if (std::ranges::contains(ordered, &model)) return;
    if (auto first = std::ranges::find(trail, model.name); first != trail.end()) {
      throw Error(ErrorKind::kUsage,
                  std::format("models read each other in a circle: {} reads {}",
                              Join({first, trail.end()}, " reads "), model.name),
                  "Take one of these out of the SQL, or give the table its schema.");
    }
    trail.push_back(model.name);
    std::set<state::TableName> names = names_read(model);
    for (const ModelOptions& other : models) {
      if (names.contains(sql::Folded(other.table))) place(other);
    }
    trail.pop_back();
    ordered.push_back(&model);
  };
  std::ranges::for_each(models, place);
  return ordered;
}

}  // namespace tarn::pipelines
