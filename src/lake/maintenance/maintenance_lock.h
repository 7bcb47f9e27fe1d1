// Lets erasures and purges have a table's maintenance lock without waiting for a compaction to end.
#pragma once

#include <string>

#include "state/locks/locks.h"

namespace tarn::lake {

// Long enough for a compaction to notice a demand and to stop.
inline constexpr Duration kCompactionStopTime{1000};

// Takes the table's maintenance lock. A compaction that holds it, in any process, gives up its
// uncommitted work. Returns null if another holder still has the lock after `longest_wait`.
state::LockGuard DemandMaintenanceLock(state::Locks& locks, const std::string& table_id,
                                       Duration longest_wait = kCompactionStopTime);

// For work that is retried until it succeeds. It demands a table's lock only once in five minutes,
// and otherwise takes it if it is free, so that work that keeps failing lets compactions finish.
state::LockGuard DemandMaintenanceLockSparingly(state::Locks& locks, const std::string& table_id);

// Whether anyone else is waiting in DemandMaintenanceLock.
bool IsMaintenanceLockDemanded(state::Locks& locks, const std::string& table_id);

}  // namespace tarn::lake
