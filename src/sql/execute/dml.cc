// Carries out the statements that change or copy rows.
#include <algorithm>
#include <format>

#include "core/text.h"
#include "sql/engine/sql_error.h"
#include "sql/engine/version/sound_sql.h"
#include "sql/execute/columns.h"
#include "sql/execute/execution.h"
#include "sql/execute/row_sink.h"
#include "sql/planner/dml_query.h"

namespace tarn::sql {
namespace {

using Columns = std::vector<ColumnDefinition>;

Columns TargetColumns(Planner& planner, const Named& target) {
  if (target.entry) return ColumnsOf(planner.transaction().Read(*target.entry).metadata);
  Columns columns;
  for (const auto& row : planner.engine().Rows("DESCRIBE " + target.temporary->InDuckDb()))
    columns.push_back({.name = row[0], .type = row[1], .default_value = row[4]});
  return columns;
}

constexpr const char* kChanges = "_tarn_changes";

// Plans the RETURNING query. `changes` is Tarn's own SQL, so it is spliced in after the checks.
std::string PlanReturning(Planner& planner, const Change& change, const Columns& columns,
                          const std::string& changes) {
  std::string head = std::format("WITH {} AS (", kChanges);
  std::string stub = "SELECT 1";
  std::string planned = planner.Plan(
      std::format("{}{}) ({})", head, stub,
                  std::format("SELECT * FROM ({})", ReturningQuery(change, columns, kChanges))));
  return planned.replace(head.size(), stub.size(), changes);
}

std::string PlanChange(Planner& planner, const Change& change, const Columns& columns) {
  std::vector<std::string> source_columns;
  if (std::string source = SourceQuery(change); !source.empty()) {
    for (const Column& column : planner.engine().Describe(planner.Plan(source, PlanFor::kColumns)))
      source_columns.push_back(column.name);
  }
  // Nested ENUMs are planned as text, and cast back when the values are stored.
  Columns checkable = columns;
  for (ColumnDefinition& column : checkable) column.type = WithoutNestedEnums(column.type);
  std::string query = ChangeQuery(change, checkable, source_columns);
  // Plain literals need no check, and parsing many rows would cost more than the rest of the work.
  bool nothing_to_check =
      change.only_literals && change.with.empty() &&
      std::ranges::all_of(columns, &std::string::empty, &ColumnDefinition::default_value);
  return nothing_to_check ? query : planner.Plan(query);
}

int64_t DeleteAll(lake::TableUpdate& update) {
  int64_t count = 0;
  for (const lake::TableFile& file : update.files()) count += file.remaining_rows();
  update.DeleteAll();
  return count;
}

void ApplyToTemporary(Engine& engine, const std::string& staged, const Temporary& table,
                      bool removes, bool writes) {
  if (removes)
    engine.Run(std::format("DELETE FROM {} WHERE rowid IN (SELECT _tarn_row FROM {})",
                           table.InDuckDb(), staged));
  if (writes)
    engine.Run(
        std::format("INSERT INTO {} SELECT * EXCLUDE (_tarn_file, _tarn_row, _tarn_deed) FROM {} "
                    "WHERE _tarn_deed <> {}",
                    table.InDuckDb(), staged, static_cast<int>(RowAction::kDelete)));
}

// Applies a change to its table. `plan` builds the change query (see dml_query.h) from the table's
// columns.
Outcome Apply(Planner& planner, const Change& change,
              const std::function<std::string(const Columns&)>& plan) {
  Named target = planner.scope().Require(change.table, "table");
  planner.SetTarget(target);
  bool truncates = change.command == "TRUNCATE";
  bool deletes = truncates || change.command == "DELETE";
  Outcome outcome{.command = truncates ? "TRUNCATE TABLE" : change.command};
  lake::TableUpdate* update = nullptr;
  if (target.entry) {
    update = &planner.transaction().Edit(
        *target.entry, change.command == "INSERT" ? Intent::kAppend : Intent::kEdit);
    planner.transaction().Note(outcome.command, target.entry->name.ToString());
  }
  if (update && deletes && change.condition.empty() && change.source.empty() &&
      change.returning.empty()) {
    outcome.count = DeleteAll(*update);
    planner.transaction().NoteDelete(*update);
    return outcome;
  }
  Columns columns = TargetColumns(planner, target);
  std::string planned = plan(columns);
  bool copies = std::ranges::any_of(change.actions, [](const Action& action) {
    return action.row_action == RowAction::kInsert || action.row_action == RowAction::kUpdate;
  });
  state::Origins origins = copies ? planner.Origins() : state::Origins();
  Repeats repeats = change.command == "MERGE" ? Repeats::kRefuse : Repeats::kTakeFirst;
  if (!update || !change.returning.empty()) {
    std::string staged = planner.Scratch();
    if (!change.returning.empty())
      outcome.query = PlanReturning(planner, change, columns, "FROM " + staged);
    outcome.count = Stage(planner.engine(), planned, staged, repeats);
    if (!update)
      ApplyToTemporary(planner.engine(), staged, *target.temporary, change.command != "INSERT",
                       !deletes);
    planned = "FROM " + staged;
  }
  if (update && !deletes) planned = WithStoredTypes(planned, *update);
  if (update) outcome.count = ApplyToUpdate(planner, planned, *update, repeats);
  if (outcome.count == 0) return outcome;
  if (update) {
    copies ? planner.transaction().NoteWrite(*update, origins)
           : planner.transaction().NoteDelete(*update);
  } else {
    Temporary& table = planner.scope().temporaries.at(AsciiLower(target.temporary->name));
    if (deletes && change.condition.empty() && change.source.empty()) table.origins.clear();
    Merge(table.origins, origins);
  }
  return outcome;
}

}  // namespace

Outcome Execute(Planner& planner, const Change& change) {
  return Apply(planner, change,
               [&](const Columns& columns) { return PlanChange(planner, change, columns); });
}

std::string ReturningShape(Planner& planner, const Change& change) {
  Columns columns = TargetColumns(planner, planner.scope().Require(change.table, "table"));
  std::string changes = "SELECT 0 AS _tarn_deed";
  for (auto [index, column] : std::views::enumerate(columns))
    changes += std::format(", NULL::{} AS _tarn_{}", column.type, index);
  return PlanReturning(planner, change, columns, changes);
}

Outcome Execute(Planner& planner, const Copy& copy) {
  if (planner.sandboxed())
    throw Refused("COPY cannot use a file on the SQL port",
                  "For dbt's seeds, set `+fast: false` under `seeds` in dbt_project.yml.");
  Engine& engine = planner.engine();
  if (!copy.query.empty()) {
    std::string count = engine.Value(
        std::format("COPY ({}) TO {}", WithNamesKept(engine, planner.Plan(copy.query)), copy.file));
    return {.command = "COPY", .count = std::stoll(count)};
  }
  Change insert{.command = "INSERT", .table = copy.table};
  insert.actions.push_back(
      {.row_action = RowAction::kInsert, .from = Action::From::kPosition, .columns = copy.columns});
  Outcome outcome = Apply(planner, insert, [&](const Columns& columns) {
    std::vector<std::string> names = copy.columns;
    if (names.empty())
      std::ranges::transform(columns, std::back_inserter(names), &ColumnDefinition::name);
    std::vector<std::string> definitions;
    definitions.reserve(names.size());
    for (const std::string& name : names)
      definitions.push_back(
          ColumnText({.name = name, .type = columns[RequireColumn(columns, name)].type}));
    for (const ColumnDefinition& column : columns) {
      if (!column.default_value.empty()) planner.RequireSelfContained(column.default_value);
    }
    std::string rows = planner.Scratch();
    engine.Run(std::format("CREATE TEMP TABLE {} ({})", rows, Join(definitions, ", ")));
    engine.Run(std::format("COPY {} FROM {}", rows, copy.file));
    insert.source = "FROM " + rows;
    return ChangeQuery(insert, columns, names);
  });
  outcome.command = "COPY";
  return outcome;
}

}  // namespace tarn::sql
