#include "pipelines/checkpoint.h"

#include <algorithm>

namespace tarn::pipelines {
namespace {

constexpr const char* kConnectionKey = "connection";
constexpr const char* kTablePrefix = "table/";
constexpr auto kOffsetKey = std::to_array<StoredKey>({{"offset", "cursor"}});

}  // namespace

TARN_DEFINE_JSON_WITH_KEYS(ConnectionState, kOffsetKey, source_type, offset, selection, last_resync,
                           caught_up_at, disconnected)

Error NameOfAnotherType() {
  return {ErrorKind::kInvalidInput, "this name was used before by a connection of another type",
          "Give the connection a new name."};
}

SavedState ParseCheckpoint(const state::Checkpoint& checkpoint) {
  SavedState state;
  for (const auto& [key, value] : checkpoint) {
    if (key == kConnectionKey) state.connection = Json::parse(value);
    if (key.starts_with(kTablePrefix)) state.tables.push_back(Json::parse(value));
  }
  std::ranges::sort(state.tables, {}, &TableState::target);
  return state;
}

state::Checkpoint ReadSavedEntries(state::Catalog& catalog, const std::string& connection) {
  state::Checkpoint entries = catalog.ReadCheckpoint(connection, kConnectionKey);
  entries.merge(catalog.ReadCheckpoint(connection, kTablePrefix));
  return entries;
}

SavedState ReadSavedState(state::Catalog& catalog, const std::string& connection) {
  return ParseCheckpoint(ReadSavedEntries(catalog, connection));
}

std::map<std::string, ConnectionState> ReadConnectionStates(state::Catalog& catalog) {
  std::map<std::string, ConnectionState> states;
  for (const std::string& name : catalog.PipelinesWith(kConnectionKey))
    states[name] = ParseCheckpoint(catalog.ReadCheckpoint(name, kConnectionKey)).connection;
  return states;
}

std::optional<TableState> ReadTableState(state::Catalog& catalog, const std::string& connection,
                                         const std::string& id) {
  std::string entry = catalog.ReadCheckpointEntry(connection, kTablePrefix + id);
  return entry.empty() ? std::nullopt : std::optional(Json::parse(entry).get<TableState>());
}

void Store(const ConnectionState& state, state::Checkpoint& checkpoint) {
  checkpoint[kConnectionKey] = Json(state).dump();
}

void Store(const TableState& state, state::Checkpoint& checkpoint) {
  checkpoint[kTablePrefix + state.id] = Json(state).dump();
}

}  // namespace tarn::pipelines
