#include "service/monitoring/table_states.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>

namespace tarn::service {

SharedSavedState ReadSharedSavedState(state::Catalog& catalog, const std::string& connection) {
  using StatesByText = std::unordered_map<std::string, TableStates::value_type>;
  static std::mutex mutex;
  static std::map<std::string, StatesByText> by_connection;

  state::Checkpoint entries = pipelines::ReadSavedEntries(catalog, connection);
  SharedSavedState saved;
  std::scoped_lock lock(mutex);
  StatesByText& known = by_connection[connection];
  StatesByText before = std::exchange(known, {});
  for (auto& [key, text] : entries) {
    if (auto unchanged = before.extract(text)) {
      saved.tables.push_back(unchanged.mapped());
      known.insert(std::move(unchanged));
      continue;
    }
    pipelines::SavedState parsed = pipelines::ParseCheckpoint({{key, text}});
    if (parsed.tables.empty()) {
      saved.connection = std::move(parsed.connection);
      continue;
    }
    saved.tables.push_back(std::make_shared<pipelines::TableState>(std::move(parsed.tables[0])));
    known.emplace(std::move(text), saved.tables.back());
  }
  std::ranges::sort(saved.tables, {}, [](const auto& table) -> auto& { return table->target; });
  return saved;
}

}  // namespace tarn::service
