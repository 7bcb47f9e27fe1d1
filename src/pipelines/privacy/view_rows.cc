#include "pipelines/privacy/view_rows.h"

#include <algorithm>

#include "core/log.h"
#include "state/privacy/removals.h"

namespace tarn::pipelines {
namespace {

// A table keeps its id when it is renamed, and its name when it is recreated.
ViewInput& ViewInputFor(TableState& state, const database::ViewSource& source) {
  if (!state.view_inputs) state.view_inputs.emplace();
  std::vector<ViewInput>& inputs = *state.view_inputs;
  auto known = std::ranges::find(inputs, source.id, &ViewInput::id);
  if (known == inputs.end()) known = std::ranges::find(inputs, source.name, &ViewInput::name);
  ViewInput& input = known == inputs.end() ? inputs.emplace_back() : *known;
  input.id = source.id;
  input.name = source.name;
  return input;
}

}  // namespace

void RecordViewInputs(TableState& state, const database::Table& view) {
  if (!view.derives_columns) return;
  for (const database::ViewSource& source : view.reads)
    ViewInputFor(state, source).derived_from.insert(source.columns.begin(), source.columns.end());
}

void RefreshViewInputs(TableState& state, const database::Table& view) {
  bool is_unrecorded = !state.view_inputs && (state.LastMapping() || state.copy);
  bool has_lost_column = false;
  for (const database::ViewSource& source : view.reads) {
    auto is_gone = [&](const auto& column) {
      return view.derives_columns && !std::ranges::contains(source.all_columns, column.first);
    };
    has_lost_column |= std::erase_if(ViewInputFor(state, source).derived_from, is_gone) > 0;
  }
  if (is_unrecorded || has_lost_column) RecordViewInputs(state, view);
}

bool PlanRemovalOfViewRows(const ConnectionOptions& options, const PrivateTables& originals,
                           TableState& state) {
  if (!state.view_inputs || options.Table(state.source).states_policy) return false;
  auto is_private = [&](const ViewInput& input) { return originals.HasPrivateColumn(input); };
  if (std::ranges::none_of(*state.view_inputs, is_private)) return false;
  for (ViewInput& input : *state.view_inputs) input.derived_from.clear();
  state.DropCopy();
  if (!state.LastMapping()) return true;
  state.cleanup.purge_values = true;
  if (state.status == Status::kPolled)
    state.Enter(Status::kFailed, "its rows were removed, since they may show a private column");
  return true;
}

void RemoveViewRows(lake::Lake& lake, const TableState& state, lake::TableUpdate& update) {
  // This takes effect with the commit, which gives the table a new erasure mark.
  UpdateRemovals(lake.catalog(), state.id, [](state::Removals& removals) {
    removals.purged_for_origin = true;
    removals.marks_since_purge.clear();
  });
  update.ForgetHistory();
  update.MarkDestructive(lake::kCauseResync);
  for (size_t file = 0; file < update.files().size(); ++file)
    update.Delete(file, update.files()[file].Remaining());
  LogNotice(state.target.ToString() +
            ": the view may show a column that has become private, so its rows are removed, with "
            "its earlier snapshots");
}

}  // namespace tarn::pipelines
