// The process's threads for work that ends. Whoever waits for a piece of work runs it, unless a
// pool thread has already started it. So work may start more work, and a full pool blocks nobody.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <type_traits>
#include <utility>

namespace tarn {

// What a piece of work mostly does, which decides how many pieces run at once.
enum class Bound : uint8_t {
  kCpu,  // Computes. One for each of the container's cores.
  kIo,   // Waits for a store or a server. Many.
};

// The most calls of one ParallelFor that run at once.
size_t Width(Bound bound);

// Calls `work` with each index below `count`, on this thread and on free ones of the pool. After
// the first failure no new call starts, and the failure is thrown once the running calls have
// ended. No call may wait for another, since they may run one after the other.
void ParallelFor(size_t count, Bound bound, const std::function<void(size_t)>& work);

// The same, with at most `most` calls at once, for when memory or a server sets a lower limit.
void ParallelFor(size_t count, Bound bound, size_t most, const std::function<void(size_t)>& work);

// A queued function that runs at most once. Destroying it drops the function, or waits for it if it
// has started. It is the untyped part of Task.
class PoolJob {
 public:
  PoolJob(Bound bound, std::move_only_function<void()> run);
  PoolJob(const PoolJob&) = delete;
  ~PoolJob();

  // Runs the function here if it has not started, and otherwise waits for it.
  void Finish();

  struct State;

 private:
  Bound bound_;
  std::unique_ptr<State> state_;
};

// A result that is computed beside the caller. Destroying a task drops its work, or waits for it if
// it has started.
template <typename T>
class Task {
 public:
  Task() = default;
  Task(Bound bound, std::packaged_task<T()> work)
      : result_(work.get_future()), job_(std::make_unique<PoolJob>(bound, std::move(work))) {}

  // Whether there is a result to get.
  bool valid() const { return result_.valid(); }

  // Whether Get would return at once. While the pool is full that may never happen, so work that is
  // only ever polled needs a thread of its own.
  bool ready() const {
    return result_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }

  // Returns the result or throws the failure, once.
  T Get() {
    std::exchange(job_, nullptr)->Finish();
    return result_.get();
  }

 private:
  std::future<T> result_;
  std::unique_ptr<PoolJob> job_;
};

template <typename Work, typename T = std::invoke_result_t<Work&>>
Task<T> Async(Bound bound, Work work) {
  return {bound, std::packaged_task<T()>(std::move(work))};
}

}  // namespace tarn
