#pragma once

#include <chrono>
#include <functional>

#include "state/catalog.h"

namespace tarn::service {

// Paces a loop whose passes read much of the state database, so that a lake of thousands of tables
// costs little while nothing happens. A cheap pass runs at every call. For one thread at a time.
class ChangePoll {
 public:
  // Runs `pass` if the journaled part of the state has changed, and also now and then for work that
  // time makes due. A change waits for at most 5 s, and other work for at most 30 s. After `pass`
  // has thrown, the next call runs it again.
  void RunIfDue(state::Catalog& catalog, const std::function<void()>& pass);

 private:
  int64_t journal_id_ = -1;
  SteadyClock::time_point earliest_;
  SteadyClock::time_point latest_;
  std::chrono::nanoseconds last_cost_{0};
};

}  // namespace tarn::service
