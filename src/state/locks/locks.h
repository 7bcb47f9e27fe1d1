// Table locks, pins and named locks among the processes that share a state database.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "core/time.h"

namespace tarn::state {

// Holds a lock or a pin until its last copy is destroyed, which may happen on any thread.
using LockGuard = std::shared_ptr<void>;

// The locks of a table. Each has one holder at a time.
enum class LockKind : uint8_t {
  // The commit lock. It only saves its holder from losing a race: safety comes from the atomic swap
  // of the metadata pointer.
  kCommit,
  kMaintenance,
  kDeltaLog,
  // The table's writer has a commit ready, and is letting another engine go first.
  kWaiting,
  // The table's writer keeps losing to other engines, which must now let it go first.
  kWriterPriority,
  kPublishing,
  // A SQL statement is changing the table's rows.
  kStatement,
};

// A process's locks are freed at once if it dies. For one thread at a time.
class Locks {
 public:
  Locks() = default;
  Locks(const Locks&) = delete;
  virtual ~Locks() = default;

  // Takes one of a table's locks. Returns null if another holder still has it after `longest_wait`.
  // Locks taken through the same object never exclude each other.
  LockGuard Take(const std::string& table_id, LockKind lock_kind, Duration longest_wait,
                 const std::stop_token& stop = {});

  // Marks the table as in use from now on. Maintenance must then keep the current version, all
  // later ones, and any file that is written from now on.
  LockGuard Pin(const std::string& table_id);
  // Pins every table, with one lock.
  LockGuard PinAll();
  // The time of the oldest pin that anyone holds, in milliseconds. It may err on the early side.
  std::optional<int64_t> OldestPin(const std::string& table_id);
  // Whether anyone has called Pin with this id, which may be a folder. PinAll does not count.
  bool HasOwnPin(const std::string& id);

  // Takes a named lock. Returns null if anyone holds it, this object included. `name` must be valid
  // as a file name.
  virtual LockGuard TryLock(const std::string& name) = 0;
  LockGuard Lock(const std::string& name);
  virtual bool IsLocked(const std::string& name) = 0;

 private:
  std::optional<int64_t> OldestPinFrom(int64_t first_key);

  // Keys are below 3 << 60.
  virtual LockGuard TryExclusive(int64_t key) = 0;
  virtual LockGuard Share(int64_t key) = 0;
  virtual std::optional<int64_t> LowestShared(int64_t first, int64_t count) = 0;
  // How far apart the holders' clocks may be.
  virtual Duration clock_spread() const = 0;
};

// A hash of `name` that fits in `bits` bits.
int64_t HashBits(const std::string& name, int bits);

}  // namespace tarn::state
