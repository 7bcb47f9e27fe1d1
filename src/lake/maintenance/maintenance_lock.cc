#include "lake/maintenance/maintenance_lock.h"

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

bool IsMaintenanceLockDemanded(state::Locks& locks, const std::string& table_id) {
  return !TakeDemand(locks, table_id, kDemandCheckTime);
}

}  // namespace tarn::lake
