#include "core/memory_budget.h"

#include <algorithm>
#include <utility>

#include "core/machine.h"
#include "core/threads.h"

namespace tarn {

MemoryReservation MemoryLimit::Reserve(int64_t bytes, const std::stop_token& stop) {
  bytes = std::min(bytes, limit_bytes_);
  MemoryReservation own = ReserveHere(bytes, stop);
  if (!parent_) return own;
  return std::make_shared<std::pair<MemoryReservation, MemoryReservation>>(
      own, parent_->Reserve(bytes, stop));
}

MemoryReservation MemoryLimit::ReserveHere(int64_t bytes, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  auto self = waiters_.emplace(waiters_.end());
  bool is_admitted = self->wait(lock, stop, [&] {
    return self == waiters_.begin() && reserved_bytes_ + bytes <= limit_bytes_;
  });
  waiters_.erase(self);
  if (!waiters_.empty()) waiters_.front().notify_one();
  if (!is_admitted) ThrowIfStopped(stop);
  reserved_bytes_ += bytes;
  lock.unlock();
  return {this, [bytes](MemoryLimit* limit) {
            std::scoped_lock releasing(limit->mutex_);
            limit->reserved_bytes_ -= bytes;
            if (!limit->waiters_.empty()) limit->waiters_.front().notify_one();
          }};
}

void BufferPool::Share::Set(int64_t bytes) {
  std::scoped_lock lock(pool_.mutex_);
  pool_.users_ += (bytes > 0 ? 1 : 0) - (bytes_ > 0 ? 1 : 0);
  pool_.used_bytes_ += bytes - std::exchange(bytes_, bytes);
}

int64_t BufferPool::Share::limit() const {
  std::scoped_lock lock(pool_.mutex_);
  int64_t left_by_others = pool_.limit_bytes_ - (pool_.used_bytes_ - bytes_);
  int64_t equal_part = pool_.limit_bytes_ / (pool_.users_ + (bytes_ > 0 ? 0 : 1));
  return std::min(std::max(left_by_others, equal_part), kConnectionBufferBytes);
}

MemoryBudget& ProcessBudget() {
  static MemoryBudget budget(ThisMachine().memory_bytes);
  return budget;
}

}  // namespace tarn
