#include "core/memory_budget.h"

#include <gtest/gtest.h>

#include <atomic>

#include "core/thread_pool.h"
#include "unit/temporary_folder.h"

namespace tarn {
namespace {

// Whether the bytes are free now. A stopped wait gives up at once.
bool HasRoom(MemoryLimit& limit, int64_t bytes) try {
  std::stop_source stopped;
  stopped.request_stop();
  return limit.Reserve(bytes, stopped.get_token()) != nullptr;
} catch (const Error&) {
  return false;
}

TEST(MemoryLimit, AdmitsWhatFitsAndLargerWorkAlone) {
  MemoryLimit limit(100);
  MemoryReservation held = limit.Reserve(60);
  EXPECT_TRUE(HasRoom(limit, 40));
  EXPECT_FALSE(HasRoom(limit, 41));
  EXPECT_FALSE(HasRoom(limit, 1000));
  held.reset();
  held = limit.Reserve(1000);
  EXPECT_FALSE(HasRoom(limit, 1));
}

TEST(MemoryLimit, CountsAgainstItsParentAndKeepsNothingAfterAStop) {
  MemoryLimit process(100);
  MemoryLimit first(80, &process);
  MemoryLimit second(80, &process);
  MemoryReservation held = first.Reserve(70);
  EXPECT_FALSE(HasRoom(second, 31));
  held.reset();
  EXPECT_TRUE(HasRoom(second, 80));
}

TEST(MemoryLimit, IsNeverExceededByManyThreads) {
  MemoryLimit limit(100);
  std::atomic<int64_t> in_use = 0;
  ParallelFor(400, Bound::kIo, 8, [&](size_t i) {
    auto bytes = static_cast<int64_t>(1 + (i * 37 % 100));
    MemoryReservation held = limit.Reserve(bytes);
    EXPECT_LE(in_use += bytes, 100);
    std::this_thread::yield();
    in_use -= bytes;
  });
  EXPECT_TRUE(HasRoom(limit, 100));
}

TEST(BufferPool, GivesWhatOthersLeaveOrAnEqualPart) {
  BufferPool pool(100);
  BufferPool::Share first(pool);
  EXPECT_EQ(first.limit(), 100);
  first.Set(90);
  {
    BufferPool::Share second(pool);
    EXPECT_EQ(second.limit(), 50);
    second.Set(30);
    EXPECT_EQ(first.limit(), 70);
  }
  EXPECT_EQ(first.limit(), 100);
}

TEST(BufferPool, LimitsOneConnectionOnALargeMachine) {
  BufferPool pool(100 * kConnectionBufferBytes);
  EXPECT_EQ(BufferPool::Share(pool).limit(), kConnectionBufferBytes);
}

}  // namespace
}  // namespace tarn
