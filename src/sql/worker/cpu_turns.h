// Shares the cores between long statements. The kernel shares them by thread, so 50 statements of
// one user would leave almost nothing to another user's one, or to ingestion.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "core/time.h"

namespace tarn::sql {

struct CpuDemand {
  std::string_view user;
  int threads = 0;  // How many of its threads wanted a core when it last ran.
  Duration ran{0};  // For how long the statement has been allowed to run.
  SteadyClock::time_point last_ran;
};

// Returns, for each statement, whether it runs in the next time slice. About two threads run for
// each core. Users take turns, and of one user's statements the one that has run least comes first.
// A statement that wants no core, such as one that waits for storage, always runs.
std::vector<bool> ChooseRunning(std::span<const CpuDemand> statements, int cores);

}  // namespace tarn::sql
