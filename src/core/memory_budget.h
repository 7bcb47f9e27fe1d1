// The memory that all connections of the process share. Everything here is safe to share between
// threads, unless it says otherwise.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <stop_token>

#include "core/limits.h"

namespace tarn {

// The most that one connection takes from the budget, for buffered changes and for writing them.
inline constexpr int64_t kConnectionBufferBytes = 160 * kMegabyte;
inline constexpr int64_t kConnectionWriteBytes = 192 * kMegabyte;

// Holds reserved bytes until its last copy is destroyed.
using MemoryReservation = std::shared_ptr<void>;

// Admits work while the memory that it expects to use fits a limit, in order of arrival. It must
// outlive its reservations.
class MemoryLimit {
 public:
  // Each reservation also counts against `parent`, if there is one.
  explicit MemoryLimit(int64_t bytes, MemoryLimit* parent = nullptr)
      : limit_bytes_(bytes), parent_(parent) {}

  // Waits until `bytes` are free. Work that is larger than the limit waits until it is alone.
  // Throws after a stop request. To avoid a deadlock, whoever holds a reservation must neither ask
  // for another nor wait for work that does.
  [[nodiscard]] MemoryReservation Reserve(int64_t bytes, const std::stop_token& stop = {});

 private:
  MemoryReservation ReserveHere(int64_t bytes, const std::stop_token& stop);

  int64_t limit_bytes_;
  MemoryLimit* parent_;
  std::mutex mutex_;  // Guards the members below.
  int64_t reserved_bytes_ = 0;
  std::list<std::condition_variable_any> waiters_;
};

// Memory for changes that are waiting to be written. Nobody waits for it: a connection that has
// more than its limit writes some of its changes.
class BufferPool {
 public:
  explicit BufferPool(int64_t bytes) : limit_bytes_(bytes) {}

  // One connection's part of the pool. For one thread at a time.
  class Share {
   public:
    explicit Share(BufferPool& pool) : pool_(pool) {}
    Share(const Share&) = delete;
    ~Share() { Set(0); }

    // Records how much the connection has buffered.
    void Set(int64_t bytes);
    // How much it may have: what the others leave free, or an equal part if that is more.
    int64_t limit() const;

   private:
    BufferPool& pool_;
    int64_t bytes_ = 0;
  };

 private:
  int64_t limit_bytes_;
  std::mutex mutex_;  // Guards the members below.
  int64_t used_bytes_ = 0;
  int64_t users_ = 0;  // The shares that are not empty.
};

// Copies have a part of their own, because one can run for hours and must not hold up a commit.
struct MemoryBudget {
  explicit MemoryBudget(int64_t machine_bytes)
      : buffers(machine_bytes / 8), writes(machine_bytes / 4), copies(machine_bytes / 4) {}

  BufferPool buffers;
  MemoryLimit writes;  // For flushes and commits.
  MemoryLimit copies;
};

// Sized by the container: see core/machine.h.
MemoryBudget& ProcessBudget();

}  // namespace tarn
