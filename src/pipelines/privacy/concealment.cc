#include "pipelines/privacy/concealment.h"

#include <array>
#include <format>

#include "core/log.h"
#include "lake/commit/transaction.h"
#include "lake/read/member_search.h"
#include "pipelines/privacy/view_rows.h"
#include "pipelines/table/lifecycle.h"
#include "pipelines/table/private_mapping.h"

namespace tarn::pipelines {
namespace {

// Checks the spelling of the table's own JSON paths against the lake's rows instead of the source.
// A path that no row has is removed from `policy` and reported in `faults`.
void CheckStoredPaths(lake::Lake& lake, const lake::Table& table, TableState& state,
                      TableOptions& policy, std::vector<Error>& faults) {
  const Mapping& mapping = Required(state.mapping);
  for (const std::string& path : RequiredEntries(policy)) {
    PrivateNames names({}, std::span(&path, 1));
    for (const auto& [column, field] : std::views::zip(mapping.columns, mapping.layout.columns)) {
      if (state.found_paths.contains(path) || !column.salt_id.empty() ||
          column.inside.hash.contains(path) || column.inside.block.contains(path) ||
          names.Column(column.source_name).inside.empty())
        continue;
      lake::StoredMembers stored =
          SearchMembers(lake, table, field, {.column = column.source_name, .names = names});
      if (stored.entries.contains(path)) state.found_paths.insert(path);
      if (stored.entries.contains(path) || !stored.has_values) continue;
      faults.push_back(MissingMember(path, column.source_name).Within(state.source));
      std::erase(policy.hash, path);
      std::erase(policy.block, path);
    }
  }
}

// Commits a rewrite together with the pending purge in `state`, so that a crash cannot leave
// private values in old files for good.
void CommitWithState(lake::Transaction& transaction, const state::Lease& lease,
                     const TableState& state) {
  state::Checkpoint entries;
  Store(state, entries);
  transaction.Commit(lease, entries);
  for (const Error& failure : transaction.FollowUp()) LogWarning(failure.Describe());
}

void CommitRemovalOfViewRows(lake::Lake& lake, const state::Lease& lease, const TableState& state) {
  lake.ClaimStorage();
  lake::Transaction transaction(lake);
  if (std::optional<lake::Table> table = state.mapping ? lake.Load(state.id) : std::nullopt) {
    lake::TableUpdate update(lake.files(), std::move(*table));
    RemoveViewRows(lake, state, update);
    transaction.Add(update);
  }
  CommitWithState(transaction, lease, state);
}

void CommitTightening(lake::Lake& lake, const state::Lease& lease, const Remapping& remapping,
                      std::optional<lake::Table> table, TableState& state) {
  lake.ClaimStorage();
  lake::Transaction transaction(lake);
  bool purges = remapping.reshaping.purge;
  if (table && purges) {
    // The constructor throws if the rewrite changes a column that identifies erased rows.
    std::ignore = lake::KeyFilter(lake.Erased(state.id), remapping.mapping.layout.StoredFields());
    lake::TableUpdate update(lake.files(), std::move(*table));
    lake::Reshape(update, remapping.reshaping);
    transaction.Add(update);
  }
  if (state.LastMapping())
    (state.mapping ? state.mapping : state.dropped_mapping) = remapping.mapping;
  state.DropCopy();
  state.cleanup.purge_values |= purges;
  CommitWithState(transaction, lease, state);
  if (purges) LogPurge(state);
}

PrivateTables SavedOriginals(const ConnectionOptions& options, const SavedState& saved) {
  PrivateTables originals(options);
  for (const TableState& state : saved.tables) {
    if (state.shape) originals.Add(*state.shape, state.inherited);
  }
  return originals;
}

// Plans the rewrite of the table's rows or, if it has none yet, those of its first copy. Returns
// nothing if no rule is new.
std::optional<Remapping> PlanTightening(lake::Lake& lake, const ConnectionOptions& options,
                                        const PrivateTables& originals, TableState& state,
                                        std::vector<Error>& faults) {
  if (!state.shape && !state.copy) return std::nullopt;
  database::Table shape = state.shape ? *state.shape : state.copy->shape;
  const Mapping mapping = state.shape ? Required(state.mapping) : Required(state.copy).mapping;
  InheritedPolicy before = state.inherited;
  // A stored shape does not say what a view reads. A view inherits even if it has an entry.
  if (state.view_inputs && !options.Table(state.source).states_policy) {
    for (const ViewInput& input : *state.view_inputs)
      shape.reads.push_back({.id = input.id, .name = input.name});
  }
  if (!options.tables.contains(state.source) || !before.empty() || !shape.reads.empty())
    state.inherited.Add(originals.Compare(shape, before).certain);
  TableOptions policy = OptionsWithPolicy(options, state.source, state.inherited);
  if (policy.hash.empty() && policy.block.empty()) return std::nullopt;
  auto tighten = [&](const MemberTest& has_members) {
    return Tighten(mapping, shape, options, policy, has_members);
  };
  if (tighten([](const auto&...) { return false; }).mapping.columns == mapping.columns)
    return std::nullopt;

  std::optional<lake::Table> table = state.mapping ? lake.Load(state.id) : std::nullopt;
  if (table) CheckStoredPaths(lake, *table, state, policy, faults);
  Remapping remapping = tighten([&](const iceberg::Field& field, const lake::Concealing& rules) {
    return !table || SearchMembers(lake, *table, field, rules).must_go;
  });
  if (remapping.mapping.columns == mapping.columns) return std::nullopt;
  return remapping;
}

void TightenTable(lake::Lake& lake, const state::Lease& lease, const ConnectionOptions& options,
                  const PrivateTables& originals, TableState& state, std::vector<Error>& faults) {
  InheritedPolicy before = state.inherited;
  std::optional<Remapping> remapping = PlanTightening(lake, options, originals, state, faults);
  if (!remapping) return;
  CommitTightening(lake, lease, *remapping, state.mapping ? lake.Load(state.id) : std::nullopt,
                   state);
  if (state.inherited != before)
    LogNotice(std::format("{}: {}", state.source, DescribeInheritance(state.inherited)));
}

}  // namespace

std::vector<Error> ConcealSyncedRows(lake::Lake& lake, const state::Lease& lease,
                                     const ConnectionOptions& options) {
  const SavedState saved = ReadSavedState(lake.catalog(), options.name);
  PrivateTables originals = SavedOriginals(options, saved);
  std::vector<Error> faults;
  for (TableState state : saved.tables) {
    try {
      if (PlanRemovalOfViewRows(options, originals, state))
        CommitRemovalOfViewRows(lake, lease, state);
      TightenTable(lake, lease, options, originals, state, faults);
      if (!state.cleanup.purge_values) continue;
      lake.ClaimStorage();
      RunCleanup(lake, lease, options, std::array{&state});
    } catch (const Error& error) {
      if (error.retryable()) throw;
      faults.push_back(error.Within(state.source));
    }
  }
  return faults;
}

std::vector<state::TableName> SyncedTablesToPurge(lake::Lake& lake,
                                                  const ConnectionOptions& options) {
  const SavedState saved = ReadSavedState(lake.catalog(), options.name);
  PrivateTables originals = SavedOriginals(options, saved);
  std::vector<state::TableName> names;
  std::vector<Error> faults;
  for (TableState state : saved.tables) {
    try {
      bool loses_rows = PlanRemovalOfViewRows(options, originals, state);
      std::optional<Remapping> remapping = PlanTightening(lake, options, originals, state, faults);
      if (state.mapping && (loses_rows || (remapping && remapping->reshaping.purge)))
        names.push_back(state.target);
    } catch (const Error& error) {
      if (error.retryable()) throw;  // A table with any other error is not purged.
    }
  }
  return names;
}

}  // namespace tarn::pipelines
