#include "core/thread_pool.h"

#include <gtest/gtest.h>

#include <atomic>
#include <latch>
#include <thread>

#include "unit/temporary_folder.h"

namespace tarn {
namespace {

// Keeps every thread for Bound::kCpu busy during its lifetime.
class FullPool {
 public:
  FullPool() : started_(static_cast<ptrdiff_t>(Width(Bound::kCpu))) {
    for (size_t i = 0; i < Width(Bound::kCpu); ++i) {
      tasks_.push_back(Async(Bound::kCpu, [this] {
        started_.count_down();
        released_.wait();
      }));
    }
    started_.wait();
  }
  FullPool(const FullPool&) = delete;
  ~FullPool() { released_.count_down(); }

 private:
  std::latch started_;
  std::latch released_{1};
  std::vector<Task<void>> tasks_;
};

TEST(ThreadPool, RunsNestedLoopsToTheirEnd) {
  std::atomic<size_t> sum = 0;
  ParallelFor(100, Bound::kIo, [&](size_t outer) {
    ParallelFor(100, outer % 2 == 0 ? Bound::kIo : Bound::kCpu,
                [&](size_t inner) { sum += (outer * 100) + inner; });
  });
  EXPECT_EQ(sum, 9999 * 10000 / 2);
}

TEST(ThreadPool, OverlapsWaits) {
  std::latch all(static_cast<ptrdiff_t>(Width(Bound::kIo)));
  ParallelFor(Width(Bound::kIo), Bound::kIo, [&](size_t) { all.arrive_and_wait(); });
  EXPECT_TRUE(all.try_wait());
}

TEST(ThreadPool, StartsNothingAfterAFailure) {
  int calls = 0;
  auto fail = [&](size_t) {
    ++calls;
    throw Error(ErrorKind::kConflict, "lost");
  };
  EXPECT_EQ(KindThrownBy([&] { ParallelFor(64, Bound::kIo, 1, fail); }), ErrorKind::kConflict);
  EXPECT_EQ(calls, 1);
}

TEST(ThreadPool, ThrowsATasksFailureToWhoeverGetsIt) {
  Task<int> task = Async(Bound::kIo, []() -> int { throw Error(ErrorKind::kConflict, "lost"); });
  EXPECT_EQ(KindThrownBy([&] { task.Get(); }), ErrorKind::kConflict);
  EXPECT_FALSE(task.valid());
}

TEST(ThreadPool, LetsTheCallerRunATaskWhileItIsFull) {
  FullPool full;
  Task<std::thread::id> task = Async(Bound::kCpu, [] { return std::this_thread::get_id(); });
  EXPECT_FALSE(task.ready());
  EXPECT_EQ(task.Get(), std::this_thread::get_id());
}

TEST(ThreadPool, DropsATaskThatNobodyWants) {
  std::atomic<bool> ran = false;
  {
    FullPool full;
    Async(Bound::kCpu, [&] { ran = true; });
  }
  FullPool drained;
  EXPECT_FALSE(ran);
}

}  // namespace
}  // namespace tarn
