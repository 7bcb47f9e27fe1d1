// What a connection keeps in its checkpoint: one entry for itself, and one for each table.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pipelines/table/table_state.h"
#include "sources/registry.h"
#include "state/catalog.h"

namespace tarn::pipelines {

struct ConnectionState {
  // Meaningful only if `selection` is set, which is so only for a database connection.
  std::string source_type = database::SourceTypes().front()->name();
  std::optional<database::Offset> offset;
  std::optional<Selection> selection;  // The `include` and `exclude` of the last sync.
  // The id of the last re-sync request that the connection has acted on.
  int64_t last_resync = 0;
  int64_t caught_up_at = 0;  // The lake has every change from before this time.
  bool disconnected = false;
};

struct SavedState {
  ConnectionState connection;
  std::vector<TableState> tables;
};

// The error for a connection whose checkpoint was written by another type of source.
Error NameOfAnotherType();

SavedState ParseCheckpoint(const state::Checkpoint& checkpoint);
// Reads the states of the connection and its tables. Skips the source's own entries, such as those
// of loaded files, which may be many.
SavedState ReadSavedState(state::Catalog& catalog, const std::string& connection);
// The entries that ReadSavedState parses.
state::Checkpoint ReadSavedEntries(state::Catalog& catalog, const std::string& connection);
// The state of every connection that has ever synced, by name, even if tarn.yaml no longer has it.
std::map<std::string, ConnectionState> ReadConnectionStates(state::Catalog& catalog);
std::optional<TableState> ReadTableState(state::Catalog& catalog, const std::string& connection,
                                         const std::string& id);
void Store(const ConnectionState& state, state::Checkpoint& checkpoint);
void Store(const TableState& state, state::Checkpoint& checkpoint);

}  // namespace tarn::pipelines
