#include "pipelines/table/reconcile.h"

#include <algorithm>

#include "core/crypto.h"
#include "core/text.h"
#include "pipelines/naming.h"

namespace tarn::pipelines {
namespace {

// The state with which a dropped table starts again. It gets a new folder, since the old one may be
// purged, or registered as another table.
TableState AfterDrop(const TableState& state) {
  return {.id = state.id,
          .source = state.source,
          .source_id = state.source_id,
          .target = state.target,
          .location = state.location.substr(0, state.location.rfind('-') + 1) + RandomHex(8),
          .dropped_mapping = state.mapping,
          .erasure_epoch = state.erasure_epoch,
          .private_as = state.private_as,
          .view_inputs = state.view_inputs,
          .cleanup = {.purge_values = state.cleanup.purge_values,
                      .purge_history = state.cleanup.purge_history}};
}

// After an erasure, the copied rows are read again. A log that continues the lake table is kept and
// filtered, because the source no longer has the row versions in it.
void RestartCopy(TableState& state) {
  if (!state.copy || !state.copy->log_continues) return state.DropCopy();
  state.copy->id = RandomHex(8);
  state.copy->chunks.clear();
  state.copy->log_predates_erasure = true;
}

void KeepNameFree(TableState& state, std::span<const TableState> states,
                  std::span<const state::TableEntry> entries) {
  NameSet names;
  auto reserve = [&](const state::TableName& name) {
    if (AsciiLower(name.name_space) == AsciiLower(state.target.name_space))
      names.Reserve(name.name);
  };
  for (const state::TableEntry& entry : entries) reserve(entry.name);
  if (names.Claim(state.target.name) == state.target.name) return;
  for (const TableState& other : states) reserve(other.target);
  std::string free = state.target.name;
  state.target.name = names.Claim(free);
}

}  // namespace

void Reconcile(std::span<TableState> states, std::span<const state::TableEntry> entries,
               const std::map<std::string, int64_t>& erasure_epochs) {
  auto ids = entries | std::views::transform(&state::TableEntry::id) | std::ranges::to<std::set>();
  for (TableState& state : states) {
    if (state.mapping && !ids.contains(state.id)) state = AfterDrop(state);
    if (!state.mapping) KeepNameFree(state, states, entries);
    auto epoch = erasure_epochs.find(state.id);
    if (epoch != erasure_epochs.end() &&
        std::exchange(state.erasure_epoch, epoch->second) != epoch->second)
      RestartCopy(state);
  }
}

}  // namespace tarn::pipelines
