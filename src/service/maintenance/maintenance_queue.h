#pragma once

#include <atomic>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <stop_token>

#include "core/thread_pool.h"
#include "lake/maintenance/table_maintainer.h"
#include "lake/table/lake_pool.h"
#include "service/scheduler/assignment.h"
#include "service/scheduler/change_poll.h"

namespace tarn::service {

// How long background maintenance waits after a failure.
inline constexpr std::chrono::seconds kMaintenanceBackOff{10};

// Maintains this node's tables in the background, side by side on the pool. For one thread at a
// time, which also owns `lake`. The constructor's arguments must outlive the queue.
class MaintenanceQueue {
 public:
  MaintenanceQueue(const project::Project& project, lake::Lake& lake,
                   NodeAssignment& node_assignment);
  MaintenanceQueue(const MaintenanceQueue&) = delete;
  // Stops the running jobs, and waits for them.
  ~MaintenanceQueue() { stop_.request_stop(); }

  // Queues the tables that are due, and waits for none of them.
  void Dispatch();

 private:
  // While `is_queued`, only the job uses `maintainer`, `look_at` and `has_failed`.
  struct Slot {
    state::TableEntry listed;  // As of the last listing.
    state::TableEntry entry;   // The same, or newer.
    bool has_changed = true;
    std::unique_ptr<lake::TableMaintainer> maintainer;  // Null for another node's table.
    SteadyClock::time_point look_at;
    bool has_failed = false;  // Then not even a change brings `look_at` forward.
    std::atomic<bool> is_queued = false;
  };
  struct Job {
    std::shared_ptr<Slot> slot;
    state::TableEntry entry;
  };

  void List();
  void QueueDueTables();
  bool IsDue(Slot& slot);
  void RunJobs();
  void Run(const Job& job);

  const project::Project& project_;
  lake::Lake& lake_;
  NodeAssignment& node_assignment_;
  lake::LakePool lakes_;
  ChangePoll listing_;
  std::map<std::string, std::shared_ptr<Slot>> slots_;  // By table id.
  SteadyClock::time_point scan_at_;                     // No slot needs a look before this.
  std::stop_source stop_;
  std::mutex mutex_;
  std::deque<Job> jobs_;  // Guarded by `mutex_`.
  std::list<Task<void>> runners_;
};

}  // namespace tarn::service
