// What WorkerPool and its leases share about one worker process.
#pragma once

#include <condition_variable>
#include <optional>

#include "sql/worker/process_usage.h"
#include "sql/worker/worker_pool.h"

namespace tarn::sql {

// Guarded by the pool's mutex.
struct WorkerPool::Worker {
  explicit Worker(Claim& own) : claim(own) {}

  // Updates the claim, and notices if the process has died.
  void Measure();
  void Signal(int number) const;
  // Makes the process do what its claim and `has_turn` say.
  void Obey();

  Claim& claim;
  std::condition_variable_any granted;
  pid_t id = 0;  // 0 before it has started.
  std::optional<ProcessUsage> usage;
  int64_t inherited_bytes = 0;
  bool gone = false;     // It has died, or has been sent SIGKILL.
  bool counted = false;  // Its end is in the statistics, or is not to be.
  bool stopped = false;  // By SIGSTOP.
  bool shrunk = false;   // Since its last statement.
  uint32_t request = 0;
  uint32_t interrupted_request = 0;

  // The statement's use of the cores.
  bool has_turn = true;
  int runnable_threads = 0;
  Duration ran{0};
  SteadyClock::time_point last_ran;
};

}  // namespace tarn::sql
