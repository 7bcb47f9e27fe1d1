#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "core/time.h"

namespace tarn::catalog {

// Holds a lock or a pin until its last copy is gone. May be dropped on any thread.
using Hold = std::shared_ptr<void>;

// What one holder at a time may do to a table.
enum class Duty : uint8_t {
  kCommit,  // Only spares its holder a lost race: the swap itself is what is safe.
  kMaintenance,
  kDeltaLog,
  kWaiting,    // Its writer has a commit ready, and lets another engine go first.
  kInsisting,  // Its writer keeps losing to other engines, which must now let it go first.
  kPublishing,
  kStatement,  // A SQL statement is changing its rows.
};

// Locks on tables among the processes of one machine, which death frees at once. They are byte
// ranges of one file, so any number cost one descriptor. Those of one object never exclude each
// other.
class TableLocks {
 public:
  explicit TableLocks(std::filesystem::path path) : path_(std::move(path)) {}

  // Null if another still has it after `patience`.
  Hold Take(const std::string& table_id, Duty duty, Duration patience,
            const std::stop_token& stop = {});

  // Says that the table is in use from now on: what is current now or later, and any file that is
  // written from now on, must stay.
  Hold Pin(const std::string& table_id);
  // The time of the oldest pin that anyone holds, in milliseconds. It may be too early.
  std::optional<int64_t> OldestPin(const std::string& table_id) const;

 private:
  struct File;

  const std::shared_ptr<File>& Opened();
  Hold Releaser(int64_t offset);

  std::filesystem::path path_;
  std::shared_ptr<File> file_;
};

}  // namespace tarn::catalog
