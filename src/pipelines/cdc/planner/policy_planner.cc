#include "pipelines/cdc/planner/policy_planner.h"

#include <algorithm>
#include <format>

#include "core/text.h"
#include "pipelines/cdc/planner/source_limits.h"
#include "pipelines/privacy/view_rows.h"
#include "pipelines/table/private_mapping.h"

namespace tarn::pipelines {

using database::Table;

namespace {

// If a table appears after the first sync with all the columns of a table that has a `where`,
// returns why it cannot be synced. At the first sync, the user has seen both tables and chosen to
// filter only one.
std::string LateCopyObstacle(const PlanInputs& inputs, const Table& table) {
  if (!inputs.saved.connection.selection) return "";
  auto has = [&](const database::Column& column) {
    return table.FindColumn(column.name) != nullptr;
  };
  for (const TableState& other : inputs.saved.tables) {
    if (other.shape && inputs.options.source.where.contains(other.source) &&
        other.shape->columns.size() > 1 && std::ranges::all_of(other.shape->columns, has))
      return std::format("it has the columns of {}, whose rows `where` limits", other.source);
  }
  return "";
}

std::string OtherWayOut(const TableState& view) {
  if (!view.mapping) return "Or take it out of `include`.";
  return std::format("Until then, {} keeps the values that it has, which may include private ones.",
                     view.target.ToString());
}

// A view cannot inherit a `where`, since it may lack the columns. Its own `hash` or `block` says
// nothing about rows, so only its own `where` or an empty entry lets it go on.
void RequireOwnFilter(const ConnectionOptions& options, const TableState& state,
                      const Table& view) {
  const auto& where = options.source.where;
  auto filtered = std::ranges::find_if(
      view.reads, [&](const database::ViewSource& source) { return where.contains(source.name); });
  if (filtered == view.reads.end() || where.contains(state.source)) return;
  TableOptions own = options.Table(state.source);
  if (own.states_policy && own.hash.empty() && own.block.empty()) return;
  throw Error(ErrorKind::kInvalidInput,
              std::format("it reads {}, whose rows `where` limits", filtered->name),
              std::format("Give `{}` its own `where` under `tables`, which can be `true`. {}",
                          state.source, OtherWayOut(state)));
}

}  // namespace

PolicyPlanner::PolicyPlanner(const PlanInputs& inputs)
    : in_(inputs),
      options_(inputs.options),
      originals_(options_),
      paths_(options_, in_.tables, in_.saved.tables, in_.search, in_.have_first_values) {
  std::map<std::string, const TableState*> saved;
  for (const TableState& state : in_.saved.tables) {
    saved[state.source] = &state;
    if (state.shape) originals_.Add(*state.shape, state.inherited);
  }
  for (const Table& table : in_.tables) {
    auto state = saved.find(table.QualifiedName());
    originals_.Add(table, state == saved.end() ? InheritedPolicy() : state->second->inherited);
    if (state == saved.end() ? HasFaultyPolicy(table, {.source = table.QualifiedName()})
                             : HasFaultyPolicy(table, *state->second))
      originals_.AddFaulty(table);
  }
}

TableOptions PolicyPlanner::Of(const TableState& state) const {
  return OptionsWithPolicy(options_, state.source, state.inherited);
}

void PolicyPlanner::InheritFrom(TablePlan& plan, const TableState& other) const {
  plan.state.inherited.Add(other.inherited);
  plan.state.private_as = LosesOptions(plan, other) ? other.source : other.private_as;
}

void PolicyPlanner::Decide(TablePlan& plan, const Table& table) const {
  TableState& state = plan.state;
  RefreshViewInputs(state, table);
  plan.removes_view_rows = PlanRemovalOfViewRows(options_, originals_, state);
  if (options_.tables.contains(state.source)) {
    state.private_as.clear();
  } else if (!state.mapping) {
    RefuseMisnamedPolicy(table);
  }
  if (!state.private_as.empty()) {
    throw Error(ErrorKind::kInvalidInput,
                std::format("it had hashed or blocked columns or a `where` as {}, and has no "
                            "options under its new name",
                            state.private_as),
                std::format("Add `{}` under `tables`, with `{{}}` if nothing in it is private.",
                            state.source));
  }
  RequireUsableFilter(in_, state, table);
  RequireOwnFilter(options_, state, table);
  InheritPolicy(plan, table);
  RecordViewInputs(state, table);
}

// Whether the rows of `other` would be less private under their new table name. Unless the lake
// table itself is renamed, the new table inherits from the entry for `other`, if that still exists.
bool PolicyPlanner::LosesOptions(const TablePlan& plan, const TableState& other) const {
  if (options_.source.where.contains(other.source) || (other.shape && !other.shape->where.empty()))
    return true;
  TableOptions own = options_.Table(other.source);
  if (!own.hash.empty() || !own.block.empty()) return plan.renamed;
  TableOptions rest = OptionsWithPolicy(options_, other.source, other.inherited);
  PrivateNames names(rest.hash, rest.block);
  return other.LastMapping() &&
         std::ranges::any_of(
             Required(other.LastMapping()).private_columns,
             [&](const auto& column) { return EntriesFor(names, column.first).empty(); });
}

bool PolicyPlanner::HasFaultyPolicy(const Table& table, TableState state) try {
  if (!options_.tables.contains(state.source) || !table.readable || table.unpublished ||
      table.refusal)
    return false;
  FindPrivateColumns(state.LastMapping().value_or(Mapping()), table, Of(state));
  paths_.Check(table, state);
  return false;
} catch (const Error& error) {
  return error.kind() == ErrorKind::kInvalidInput;
}

// Concealing past rows cannot be undone. So a table that is already in the lake inherits only if it
// is certainly a copy, and a new table also if that is likely.
void PolicyPlanner::InheritPolicy(TablePlan& plan, const Table& table) const {
  TableState& state = plan.state;
  // An entry that has only other options keeps what the table has already inherited. A view often
  // has an entry just for its `primary_key`, so it inherits even with one.
  bool keeps_inheriting = !state.inherited.empty() || !table.reads.empty();
  if (options_.tables.contains(state.source) &&
      (!keeps_inheriting || options_.Table(state.source).states_policy)) {
    if (!state.inherited.empty())
      plan.notice = std::format("its entry under `tables` replaces the `hash` and `block` of {}",
                                Join(state.inherited.from, " and "));
    state.inherited = {};
    return;
  }
  auto [certain, likely, obstacle, view_obstacle, private_elsewhere] =
      originals_.Compare(table, state.inherited);
  if (!view_obstacle.empty()) {
    throw Error(ErrorKind::kInvalidInput, view_obstacle,
                std::format("Give `{}` its own `hash` or `block` under `tables`, or `{{}}` if "
                            "nothing in it is private. Or take it out of `include`.",
                            state.source));
  }
  InheritedPolicy before = state.inherited;
  state.inherited.Add(state.mapping ? certain : likely);
  if (obstacle.empty() && !state.LastMapping() && !state.copy)
    obstacle = LateCopyObstacle(in_, table);
  if (!obstacle.empty() && !state.mapping && !options_.tables.contains(state.source)) {
    throw Error(
        ErrorKind::kInvalidInput, obstacle,
        std::format("Put it in `exclude`, or give `{}` options of its own under `tables`. With "
                    "`{{}}`, all its rows and columns would be stored in the clear.",
                    state.source));
  }
  if (state.inherited != before) plan.notice = DescribeInheritance(state.inherited);
  if (!state.mapping && state.inherited.empty() && !private_elsewhere.empty()) {
    plan.notice = std::format(
        "it is not a copy of a private table, so these columns are stored in the clear, though "
        "they are "
        "private elsewhere: {}",
        Join(private_elsewhere, ", "));
  }
  std::erase_if(likely.from, [&](const std::string& name) {
    return std::ranges::contains(state.inherited.from, name);
  });
  if (!likely.from.empty()) {
    plan.warning = std::format(
        "it has columns that are private in {}, in the clear. Add an entry for it under "
        "`tables`, with `{{}}` if nothing in it is private",
        Join(likely.from, " and "));
  }
}

// Options under a misspelt table name would leave the intended table unconcealed.
void PolicyPlanner::RefuseMisnamedPolicy(const Table& table) const {
  for (const auto& [name, policy] : options_.tables) {
    if (std::ranges::contains(in_.tables, name, &Table::QualifiedName) ||
        std::ranges::contains(in_.saved.tables, name, &TableState::source) ||
        std::ranges::contains(table.reads, name, &database::ViewSource::name) ||
        (policy.hash.empty() && policy.block.empty()))
      continue;
    PrivateNames names(policy.hash, policy.block);
    std::set<std::string> matched;
    for (const database::Column& column : table.columns)
      matched.merge(EntriesFor(names, column.name));
    auto has = [&](const std::string& entry) { return matched.contains(entry); };
    if (matched.empty() || !std::ranges::all_of(RequiredEntries(policy), has)) continue;
    throw Error(ErrorKind::kInvalidInput,
                std::format("it has the columns that `tables` makes private for {}, which is not "
                            "a selected table",
                            name),
                std::format("Correct that name, or add `{}: {{}}` under `tables` if nothing in "
                            "this one is private.",
                            table.QualifiedName()));
  }
}

}  // namespace tarn::pipelines
