#include "destinations/evolution.h"

#include <algorithm>
#include <format>
#include <set>

#include "core/text.h"

namespace tarn::destinations {
namespace {

bool HasName(const std::vector<Field>& fields, const std::string& name) {
  return std::ranges::any_of(fields, [&](const Field& field) { return field.column.name == name; });
}

std::vector<int> KeyIds(const std::vector<Field>& fields) {
  std::vector<int> ids;
  for (const Field& field : fields) {
    if (field.column.is_key) ids.push_back(field.id);
  }
  std::ranges::sort(ids);
  return ids;
}

// Joins ALTER TABLE statements of one kind into one, if the warehouse wants that.
std::vector<std::string> JoinedAlterations(const Warehouse& warehouse, const TableName& table,
                                           std::vector<std::string> statements) {
  if (!warehouse.JoinsAlterations() || statements.empty()) return statements;
  size_t opening = std::format("ALTER TABLE {} ", warehouse.Qualified(table)).size();
  for (std::string& statement : statements | std::views::drop(1)) statement.erase(0, opening);
  return {Join(statements, ", ")};
}

}  // namespace

// A compact array, since a checkpoint must fit in a column.
void to_json(Json& json, const Field& value) {
  json = Json::array({value.id, value.column.name, value.column.type, value.column.is_key});
}

void from_json(const Json& json, Field& value) {
  value.id = json.at(0);
  value.column.name = json.at(1);
  value.column.type = json.at(2);
  value.column.is_key = json.at(3);
}

Evolution Evolve(const Warehouse& warehouse, const TableName& table, const std::vector<Field>& had,
                 const std::vector<std::string>& pending, const std::vector<std::string>& present,
                 const std::vector<Field>& wanted) {
  auto create = [&] {
    Columns columns =
        wanted | std::views::transform(&Field::column) | std::ranges::to<std::vector>();
    Alteration anew{.table = table, .replaces = !present.empty()};
    if (anew.replaces) {
      anew.statements.push_back("DROP TABLE " + warehouse.Qualified(table));
      for (const Column& column : columns) anew.retyped.push_back(column.name);
    }
    anew.statements.push_back(warehouse.CreateTable(table, columns));
    return Evolution{.alteration = anew, .creates = true};
  };
  if (present.empty() || had.empty() || KeyIds(had) != KeyIds(wanted)) return create();

  auto is_present = [&](const std::string& name) { return std::ranges::contains(present, name); };
  Evolution evolution;
  Alteration& alteration = evolution.alteration;
  alteration.table = table;
  std::set<std::string> kept;
  std::vector<std::string> changes;
  for (const auto& [id, column] : wanted) {
    auto old = std::ranges::find(had, id, &Field::id);
    std::string from = old == had.end() ? "" : old->column.name;
    bool is_new_name = !HasName(had, column.name);
    if (!from.empty() && !is_present(from) && is_new_name &&
        std::ranges::contains(pending, column.name))
      from = column.name;
    bool retyped = !from.empty() && warehouse.TypeOf(old->column) != warehouse.TypeOf(column);
    std::optional<std::string> widen = retyped && CanPromote(old->column.type, column.type)
                                           ? warehouse.Widen(table, column)
                                           : std::nullopt;
    // Columns that swap names are recreated, since a finished swap would look like one not yet
    // made.
    bool stays = is_present(from) && (!retyped || widen) &&
                 (from == column.name || (is_new_name && !is_present(column.name) &&
                                          (!column.is_key || warehouse.RenamesKeys())));
    if (!stays && column.is_key) return create();
    if (stays ? widen.has_value() : is_present(column.name))
      alteration.retyped.push_back(column.name);
    if (!stays) {
      if (!from.empty() || !is_new_name) evolution.emptied.push_back(id);
      evolution.loses_values = !evolution.emptied.empty();
      changes.push_back(warehouse.AddColumn(table, column));
      continue;
    }
    kept.insert(from);
    if (from != column.name)
      alteration.renames.push_back(warehouse.RenameColumn(table, from, column.name));
    if (widen) changes.push_back(*widen);
  }
  if (kept.empty()) return create();
  for (const std::string& name : present) {
    bool is_ours =
        HasName(had, name) || HasName(wanted, name) || std::ranges::contains(pending, name);
    if (is_ours && !kept.contains(name))
      alteration.statements.push_back(std::format(
          "ALTER TABLE {} DROP COLUMN {}", warehouse.Qualified(table), warehouse.Quote(name)));
  }
  alteration.renames = JoinedAlterations(warehouse, table, alteration.renames);
  alteration.statements = JoinedAlterations(warehouse, table, alteration.statements);
  std::ranges::move(JoinedAlterations(warehouse, table, changes),
                    std::back_inserter(alteration.statements));
  return evolution;
}

}  // namespace tarn::destinations
