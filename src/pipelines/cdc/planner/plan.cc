#include "pipelines/cdc/planner/plan.h"

#include <algorithm>
#include <format>

#include "core/crypto.h"
#include "pipelines/cdc/copy/excluded_rows.h"
#include "pipelines/cdc/planner/old_rows.h"
#include "pipelines/cdc/planner/policy_planner.h"
#include "pipelines/cdc/planner/source_limits.h"
#include "pipelines/table/lifecycle.h"
#include "pipelines/table/reconcile.h"

namespace tarn::pipelines {
namespace {

using database::Table;

void Stop(TablePlan& plan, Status status, std::string note) {
  plan.action = plan.state.status == status ? Action::kSkip : Action::kStop;
  plan.reason = note;
  plan.state.Enter(status, std::move(note));
}

void Fail(TablePlan& plan, const Error& error) {
  Stop(plan, Status::kFailed, error.Describe());
  plan.action = Action::kFail;
  plan.error = error;
}

// Whether older changes in the log, which identify columns by name, are sure to be decoded
// correctly.
bool LogContinues(const TableState& state, const Table& now) {
  if (!state.shape || state.status != Status::kStreaming || state.shape->id != now.id ||
      state.shape->key != now.key)
    return false;
  return std::ranges::all_of(now.columns, [&](const database::Column& column) {
    const database::Column* same_name = state.shape->FindColumn(column.name);
    return !same_name || same_name->number == column.number;
  });
}

// The stream may still have changes from the time of `former`, which need the default of a column
// that was added since. That value is no longer certain once a partition lacks it.
bool HasLostDefault(const Table& former, const Table& last, const Table& now) {
  return std::ranges::any_of(now.columns, [&](const database::Column& column) {
    const database::Column* known = last.FindColumn(column.number);
    return known && known->fills_old_rows && !column.has_known_default &&
           !former.FindColumn(column.number);
  });
}

// Whether changes that were logged under `old` still fit, with nulls in the columns added since.
bool Extends(const Mapping& mapping, const Mapping& old) {
  auto starts_with = [](const auto& all, const auto& first) {
    return std::ranges::equal(all | std::views::take(first.size()), first);
  };
  return mapping.table == old.table && mapping.layout.key == old.layout.key &&
         mapping.private_columns == old.private_columns &&
         starts_with(mapping.columns, old.columns) &&
         starts_with(mapping.layout.columns, old.layout.columns);
}

class Planner {
 public:
  explicit Planner(PlanInputs inputs)
      : in_(std::move(inputs)), options_(in_.options), policies_(in_) {
    for (const Table& table : in_.tables) source_names_.insert(table.QualifiedName());
    for (const TableState& state : in_.saved.tables) {
      saved_[state.source] = &state;
      if (state.mapping || FindTable(state.source))
        names_[state.target.name_space].Reserve(state.target.name);
    }
    for (const state::TableEntry& entry : in_.lake_tables)
      names_[entry.name.name_space].Reserve(entry.name.name);
  }

  std::vector<TablePlan> Run() {
    RequireConnectionEntries(options_, in_.tables, in_.saved.tables);
    std::vector<TablePlan> plans;
    for (const Table& table : in_.tables) {
      bool expected = saved_.contains(table.QualifiedName()) ||
                      options_.source.named_tables.contains(table.QualifiedName());
      if (table.unpublished || (!table.readable && !expected)) continue;
      TablePlan& plan = plans.emplace_back(Identify(table));
      ApplyResyncs(plan);
      FailOnError(plan, [&] { PlanPresent(plan, table); });
      bool denied =
          table.has_column_grants && plan.error && plan.error->kind() == ErrorKind::kDenied;
      if (denied && !expected && !plan.renamed) plans.pop_back();
    }
    std::set<std::string> planned_ids;
    for (const TablePlan& plan : plans) planned_ids.insert(plan.state.id);
    for (const TableState& state : in_.saved.tables) {
      bool planned = planned_ids.contains(state.id);
      // A table with no lake table and no files is forgotten.
      if (planned || (!state.LastMapping() && !state.copy && !state.cleanup.copy_files)) continue;
      TablePlan& plan = plans.emplace_back(TablePlan{.state = state});
      FailOnError(plan, [&] { PlanAbsent(plan); });
    }
    std::ranges::sort(plans, {}, [](const TablePlan& plan) { return plan.state.target; });
    return plans;
  }

 private:
  static void FailOnError(TablePlan& plan, const auto& decide) {
    try {
      decide();
    } catch (const Error& error) {
      Fail(plan, error);
    }
  }

  bool FindTable(const std::string& source) const { return source_names_.contains(source); }

  // Finds or creates the table's state. A lake table belongs to a source name, so a table that is
  // swapped in under that name continues its history. The lake table follows a rename only if no
  // other table takes the old name.
  TablePlan Identify(const Table& table) {
    std::string source = table.QualifiedName();
    auto earlier = std::ranges::find_if(in_.saved.tables, [&](const TableState& state) {
      return state.source_id == table.id && state.source != source;
    });
    bool moved = earlier != in_.saved.tables.end();
    TablePlan plan{.table = table};
    if (saved_.contains(source)) {
      plan.state = *saved_.at(source);
    } else {
      std::string name_space = LakeName(options_.name + "_" + table.schema, options_.naming);
      plan.renamed = moved && earlier->LastMapping() && !FindTable(earlier->source);
      state::TableName target{name_space, LakeName(table.name, options_.naming)};
      if (!plan.renamed || earlier->target != target)
        target.name = names_[name_space].Claim(target.name);
      plan.state = plan.renamed ? *earlier : NewState(source, target);
      plan.state.target = target;
    }
    for (const TableState& other : in_.saved.tables) {
      bool renamed = other.source_id == table.id && other.source != source;
      bool detached = other.shape && other.shape->partitions.contains(table.id);
      if ((!renamed && !detached) || (!plan.renamed && plan.state.source_id == table.id)) continue;
      if (other.erasure_epoch > 0 && other.id != plan.state.id) plan.state.erasures_from = other.id;
      policies_.InheritFrom(plan, other);
    }
    plan.state.source = source;
    plan.state.source_id = table.id;
    return plan;
  }

  TableState NewState(const std::string& source, const state::TableName& target) const {
    TableState state = NewTableState(options_, in_.storage_root, source, target);
    // If the last sync's selection would have included the table, it is new in the source.
    // PlanPresent then applies `schema_changes` to it.
    const auto& last_selection = in_.saved.connection.selection;
    if (last_selection && last_selection->Selects(source)) state.Enter(Status::kIgnored);
    return state;
  }

  void ApplyResyncs(TablePlan& plan) {
    Restart restart =
        RequestedRestart(PendingResyncs(in_.requests, in_.saved.connection), plan.state.source);
    if (restart != Restart::kNone) forced_[plan.state.id] = "a re-sync was asked for";
    plan.state.discard_history |= restart == Restart::kAfresh;
    if (in_.must_copy.contains(plan.state.id))
      forced_[plan.state.id] = in_.must_copy.at(plan.state.id);
    if (in_.broken) forced_[plan.state.id] = *in_.broken;
    if (forced_.contains(plan.state.id)) plan.state.watermark.reset();
  }

  void PlanAbsent(TablePlan& plan) const {
    TableState& state = plan.state;
    auto left_out = std::ranges::find(in_.tables, state.source, &Table::QualifiedName);
    if (left_out != in_.tables.end() && left_out->unpublished) {
      Stop(plan, Status::kExcluded, "it is not in the publication; the lake table stays");
      return ApplyOptionsWithoutReading(plan);
    }
    bool moved = std::ranges::contains(in_.tables, state.source_id, &Table::id);
    auto system = in_.system_tables.find(state.source);
    bool drain = state.status == Status::kStreaming && !moved && !in_.broken &&
                 options_.source.streams && !in_.must_copy.contains(state.id) &&
                 !in_.failed.contains(state.id);
    if (moved) state.source_id = 0;
    if (system != in_.system_tables.end()) {
      Stop(plan, Status::kExcluded, system->second + "; the lake table stays");
    } else if (options_.source.selection.Selects(state.source)) {
      Stop(plan, Status::kDropped, "it is no longer in the source; the lake table stays");
    } else {
      Stop(plan, Status::kExcluded, "it is no longer selected; the lake table stays");
    }
    ApplyOptionsWithoutReading(plan);
    if (drain && state.status == Status::kDropped && plan.action == Action::kStop) {
      state.Enter(Status::kStreaming, state.note);
      plan.table = state.shape;
      plan.dropped = true;
    }
  }

  // A change of mode or privacy also applies to the rows of a table that is not being read.
  void ApplyOptionsWithoutReading(TablePlan& plan) const {
    const TableState& state = plan.state;
    if (!state.shape || !options_.tables.contains(state.source) || in_.failed.contains(state.id))
      return;
    Remapping remapping = Remap(state.mapping, *state.shape, options_, policies_.Of(state));
    if (!MissingValues(state, *state.shape, remapping)) ChangeInPlace(plan, remapping);
  }

  void PlanPresent(TablePlan& plan, const Table& table) {
    TableState& state = plan.state;
    if (state.status == Status::kIgnored && options_.schema_changes != SchemaChanges::kAllowAll &&
        !options_.source.named_tables.contains(state.source)) {
      return Stop(plan, Status::kIgnored, "it is new, and `schema_changes` keeps new tables out");
    }
    if (in_.requests.paused.contains(state.source)) {
      Stop(plan, Status::kPaused, "it is paused");
      return ApplyOptionsWithoutReading(plan);
    }
    if (in_.failed.contains(state.id)) return Fail(plan, in_.failed.at(state.id));
    if (!table.readable) {
      ApplyOptionsWithoutReading(plan);
      throw Error(ErrorKind::kDenied, "Tarn's role may not read it", table.detail->GrantHint());
    }
    policies_.Decide(plan, table);
    Remapping remapping = Remap(state.LastMapping(), table, options_, policies_.Of(state));
    if (state.discard_history || !state.mapping) ForgetPastHashes(state.mapping, remapping);
    RequireColumnGrants(table, remapping.mapping);
    plan.unchecked_columns = policies_.CheckPaths(table, state);
    if (remapping.loses_keys && state.mapping &&
        remapping.mapping.layout.mode != lake::Mode::kLive && !state.discard_history) {
      throw Error(ErrorKind::kInvalidInput,
                  "its key is no longer hashed as it was, so its past rows could not be matched",
                  std::format("Undo that, or run `tarn resync {} --table {} --discard-history`.",
                              options_.name, state.source));
    }
    if (std::optional<std::string> reason = CopyReason(state, table, remapping)) {
      CorrectOldValues(state, table, remapping);
      PlanCopy(plan, table, remapping, *reason);
    } else {
      FillNewColumns(state, table, options_.hash_salt, remapping);
      PlanIncremental(plan, table, remapping);
    }
  }

  static std::optional<std::string> MissingValues(const TableState& state, const Table& table,
                                                  const Remapping& remapping) {
    for (const auto& [field, column] :
         std::views::zip(remapping.mapping.layout.columns, remapping.mapping.columns)) {
      bool in_source =
          state.shape && state.shape->id == table.id && state.shape->FindColumn(column.number);
      if (!remapping.needs_copy && in_source && !remapping.reshaping.origins.contains(field.id)) {
        return std::format("column {} is no longer left out", column.source_name);
      }
    }
    return remapping.needs_copy;
  }

  std::optional<std::string> CopyReason(const TableState& state, const Table& table,
                                        const Remapping& remapping) const {
    if (!state.shape) return "first copy";
    if (forced_.contains(state.id)) return forced_.at(state.id);
    if (state.status == Status::kCopying) return state.note;
    if (auto drift = state.shape->detail->FindDrift(table)) return drift;
    if (state.former && HasLostDefault(*state.former, *state.shape, table))
      return "it gained a partition soon after a column was added with a default";
    if (state.status != Status::kStreaming && state.status != Status::kPolled)
      return state.status == Status::kFailed ? "it had failed"
                                             : "it was " + Json(state.status).get<std::string>();
    return MissingValues(state, table, remapping);
  }

  void PlanCopy(TablePlan& plan, const Table& table, const Remapping& remapping,
                const std::string& reason) const {
    TableState& state = plan.state;
    bool log_continues = !in_.broken && !state.discard_history && LogContinues(state, table);
    bool resumed = KeepOrStartCopy(state, table, remapping.mapping, log_continues);
    plan.action = state.shape ? Action::kCopy : Action::kCreate;
    if (resumed && !state.copy.value_or(CopyState{}).chunks.empty()) plan.action = Action::kResume;
    plan.reason = reason;
    if (state.shape) plan.reshape_later = remapping.reshaping;
    // The folder of the dropped lake table still has these columns unconcealed.
    state.cleanup.purge_values |= !state.shape && remapping.reshaping.purge;
    if (state.shape && remapping.reshaping.purge)
      plan.reason +=
          ". Columns that are now private or unpublished are removed for good, with its earlier "
          "snapshots";
    if (FilterWasReplaced(state))
      plan.reason +=
          ". The rows that its filter now excludes are removed for good, with its earlier "
          "snapshots";
    state.Enter(Status::kCopying, reason);
  }

  bool KeepOrStartCopy(TableState& state, const Table& table, const Mapping& mapping,
                       bool log_continues) const {
    if (state.copy && !forced_.contains(state.id) && state.copy->mapping == mapping &&
        IsUnchanged(state.copy->shape, table)) {
      return true;
    }
    CopyState fresh{
        .id = RandomHex(8), .shape = table, .mapping = mapping, .log_continues = log_continues};
    if (state.copy && state.copy->log_continues && !in_.broken && !state.discard_history &&
        table.streamed && Extends(mapping, state.copy->mapping) &&
        state.copy->shape.detail->CompareFilter(table) == database::FilterChange::kNone) {
      fresh.log_continues = true;
      fresh.log = state.copy->log;
      fresh.log_predates_erasure = state.copy->log_predates_erasure;
    } else {
      state.DropCopy();
    }
    state.copy = std::move(fresh);
    return false;
  }

  void PlanIncremental(TablePlan& plan, const Table& table, const Remapping& remapping) const {
    TableState& state = plan.state;
    plan.action = table.streamed ? Action::kStream : Action::kPoll;
    plan.reason = state.note = table.obstacle;
    if (state.shape && table.streamed && !state.shape->detail->SameShape(table)) {
      if (!state.former || state.former->detail->FindDrift(table)) state.former = state.shape;
      state.former_until = {};
    }
    state.shape = table;
    ChangeInPlace(plan, remapping);
    if (plan.renamed) {
      plan.action = Action::kRename;
      plan.reason = "it was renamed in the source";
    }
    if (!table.streamed) KeepOrStartCopy(state, table, remapping.mapping, false);
  }

  static void ChangeInPlace(TablePlan& plan, const Remapping& remapping) {
    plan.state.mapping = remapping.mapping;
    const lake::Reshaping& reshaping = remapping.reshaping;
    if (reshaping.from == reshaping.to) return;
    plan.reshape_now = reshaping;
    plan.action = Action::kChange;
    plan.reason = reshaping.from.mode == reshaping.to.mode ? "its columns have changed"
                                                           : "its mode has changed";
    if (reshaping.from.mode != reshaping.to.mode && reshaping.to.mode == lake::Mode::kLive)
      plan.reason += ": its soft-deleted rows and past versions are removed";
    if (reshaping.from.columns == reshaping.to.columns &&
        reshaping.from.system == reshaping.to.system &&
        reshaping.from.properties != reshaping.to.properties) {
      plan.reason = "the options for its files have changed";
    }
    if (reshaping.defaults)
      plan.reason = "a column was added with a default: its files are rewritten, with no new copy";
    if (reshaping.purge)
      plan.reason =
          "columns have become private: it is rewritten, and its earlier snapshots are removed";
  }

  PlanInputs in_;
  const ConnectionOptions& options_;
  PolicyPlanner policies_;
  std::set<std::string> source_names_;
  std::map<std::string, const TableState*> saved_;  // By source name.
  std::map<std::string, NameSet> names_;            // By namespace.
  std::map<std::string, std::string> forced_;       // Why a table needs a new copy, by table id.
};

}  // namespace

std::vector<TablePlan> PlanTables(const PlanInputs& inputs) {
  PlanInputs own = inputs;
  Reconcile(own.saved.tables, own.lake_tables, own.requests.erasure_epochs);
  return Planner(std::move(own)).Run();
}

}  // namespace tarn::pipelines
