#pragma once

#include <algorithm>
#include <deque>
#include <functional>

#include "core/thread_pool.h"

namespace tarn {

// Parses the chunks of a file side by side on the pool, and passes the results on in the file's
// order. All its functions, and `consume`, run on the thread that reads the file.
template <typename Parsed>
class ParseQueue {
 public:
  explicit ParseQueue(std::function<void(Parsed)> consume) : consume_(std::move(consume)) {}

  // Queues a chunk, and consumes the oldest one if the queue is then full. A file's only chunk is
  // parsed right here, which is faster than waking a thread.
  void Add(std::move_only_function<Parsed()> parse, bool is_last) {
    if (is_last && tasks_.empty()) return consume_(parse());
    tasks_.push_back(Async(Bound::kCpu, std::move(parse)));
    if (tasks_.size() > std::min(Width(Bound::kCpu), kMostChunks)) ConsumeOldest();
  }

  // Consumes all queued chunks. It does nothing after a chunk has failed, so a reader whose input
  // fails can call it in any case, to report the error that comes first in the file.
  void Drain() {
    while (!tasks_.empty()) ConsumeOldest();
  }

 private:
  // A chunk and its batches take about 15 MB, and up to 50 MB.
  static constexpr size_t kMostChunks = 4;

  void ConsumeOldest() try {
    Parsed parsed = tasks_.front().Get();
    tasks_.pop_front();
    consume_(std::move(parsed));
  } catch (...) {
    tasks_.clear();
    throw;
  }

  std::function<void(Parsed)> consume_;
  std::deque<Task<Parsed>> tasks_;
};

}  // namespace tarn
