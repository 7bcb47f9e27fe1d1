#include "service/alerts/schema_change_alerts.h"

#include <mutex>

#include "core/text.h"
#include "service/monitoring/table_states.h"

namespace tarn::service {
namespace {

// `before` and `after` map field ids to a name and a type. A rewritten column gets a new id.
void CompareColumns(const std::string& table, Json before, const Json& after,
                    std::vector<std::string>& lines) {
  for (const auto& [id, column] : after.items()) {
    std::string name = column[0];
    std::string type = column[1];
    auto old = before.find(id);
    if (old == before.end())
      old = std::ranges::find_if(before, [&](const Json& other) { return other[0] == name; });
    if (old == before.end()) {
      lines.push_back(std::format("{}: column {} ({}) was added", table, name, type));
      continue;
    }
    auto [old_name, old_type] = old->get<std::pair<std::string, std::string>>();
    before.erase(old);
    if (old_name != name)
      lines.push_back(std::format("{}: column {} was renamed to {}", table, old_name, name));
    if (old_type != type)
      lines.push_back(std::format("{}: column {} went from {} to {}", table, name, old_type, type));
  }
  for (const Json& column : before)
    lines.push_back(std::format("{}: column {} was dropped", table, column[0].get<std::string>()));
}

std::string ShapesOf(const TableStates& states) {
  Json tables = Json::object();
  for (const auto& shared : states) {
    const pipelines::TableState& state = *shared;
    if (!state.LastMapping() || state.status == pipelines::Status::kDropped) continue;
    Json& table =
        tables[state.id] = {{"name", state.target.ToString()}, {"columns", Json::object()}};
    for (const iceberg::Field& field : state.LastMapping()->layout.columns)
      table["columns"][std::to_string(field.id)] = Json::array({field.name, TypeName(field.type)});
  }
  return tables.dump();
}

}  // namespace

std::string DescribeShapes(state::Catalog& catalog, const std::string& connection) {
  static std::mutex mutex;
  static std::map<std::string, std::pair<TableStates, std::string>> last_by_connection;
  TableStates states = ReadSharedSavedState(catalog, connection).tables;
  std::scoped_lock lock(mutex);
  auto& [last_states, shapes] = last_by_connection[connection];
  if (shapes.empty() || states != last_states) shapes = ShapesOf(states);
  last_states = std::move(states);
  return shapes;
}

std::string CompareShapes(const std::string& before, const std::string& after) {
  if (before == after) return "";
  Json old_tables = Json::parse(before);
  Json tables = Json::parse(after);
  std::vector<std::string> lines;
  for (const auto& [id, table] : tables.items()) {
    std::string name = table["name"];
    if (!old_tables.contains(id)) {
      lines.push_back(name + " is new");
      continue;
    }
    if (std::string old_name = old_tables[id]["name"]; old_name != name)
      lines.push_back(std::format("{} was renamed to {}", old_name, name));
    CompareColumns(name, old_tables[id]["columns"], table["columns"], lines);
    old_tables.erase(id);
  }
  for (const Json& table : old_tables)
    lines.push_back(table["name"].get<std::string>() + " was dropped in the source");
  std::ranges::sort(lines);
  return Join(lines, "\n");
}

}  // namespace tarn::service
