#pragma once

#include <memory>
#include <string>
#include <vector>

#include "pipelines/checkpoint.h"

namespace tarn::service {

using TableStates = std::vector<std::shared_ptr<const pipelines::TableState>>;

struct SharedSavedState {
  pipelines::ConnectionState connection;
  TableStates tables;  // In order of their names in the lake.
};

// As ReadSavedState, for monitoring, which asks again and again. It reads every entry, but parses
// only those that differ from the process's last call. Safe to call from any thread.
SharedSavedState ReadSharedSavedState(state::Catalog& catalog, const std::string& connection);

}  // namespace tarn::service
