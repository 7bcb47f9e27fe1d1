#include "lake/maintenance/maintenance_lock.h"

#include <map>
#include <mutex>

namespace tarn::lake {
namespace {

// A check takes the demand's lock for a moment, which another check must not mistake for a demand.
constexpr Duration kDemandCheckTime{50};

state::LockGuard TakeDemand(state::Locks& locks, const std::string& table_id, Duration wait) {
  return locks.Take("demand for " + table_id, state::LockKind::kMaintenance, wait);
}

}  // namespace

state::LockGuard DemandMaintenanceLock(state::Locks& locks, const std::string& table_id,
                                       Duration longest_wait) {
  if (auto lock = locks.Take(table_id, state::LockKind::kMaintenance, Duration(0))) return lock;
  state::LockGuard demand = TakeDemand(locks, table_id, longest_wait);
  return locks.Take(table_id, state::LockKind::kMaintenance, demand ? longest_wait : Duration(0));
}

state::LockGuard DemandMaintenanceLockSparingly(state::Locks& locks, const std::string& table_id) {
  if (auto lock = locks.Take(table_id, state::LockKind::kMaintenance, Duration(0))) return lock;
  static std::mutex mutex;
  static std::map<std::string, SteadyClock::time_point> granted;  // Guarded by `mutex`.
  std::unique_lock guard(mutex);
  std::erase_if(granted, [](const auto& demand) {
    return SteadyClock::now() - demand.second > std::chrono::minutes(5);
  });
  if (granted.contains(table_id)) return nullptr;
  guard.unlock();
  state::LockGuard lock = DemandMaintenanceLock(locks, table_id);
  guard.lock();
  if (lock) granted[table_id] = SteadyClock::now();
  return lock;
}

bool IsMaintenanceLockDemanded(state::Locks& locks, const std::string& table_id) {
  return !TakeDemand(locks, table_id, kDemandCheckTime);
}

}  // namespace tarn::lake
