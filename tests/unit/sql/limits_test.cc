#include "sql/limits.h"

#include <gtest/gtest.h>

#include "core/limits.h"

namespace tarn::sql {
namespace {

constexpr Machine kServer{.memory_bytes = 16'384 * kMegabyte, .cores = 8};

TEST(SqlLimits, DefaultsAreAHalfAndAQuarterOfTheMachine) {
  EXPECT_EQ(ForWorkers({}, kServer),
            (Limits{4096 * kMegabyte, 8192 * kMegabyte, 8, Duration(0), std::chrono::minutes(2)}));
  EXPECT_EQ(ForWorkers({.total_memory_bytes = 4096 * kMegabyte}, kServer).memory_bytes,
            2048 * kMegabyte);
  EXPECT_EQ(ForWorkers({.memory_bytes = 128 * kMegabyte}, kServer).threads, 2);
}

TEST(SqlLimits, OnlyAWorkersLimitIsLoweredToFitTheTotal) {
  Limits asked{.memory_bytes = 8192 * kMegabyte, .total_memory_bytes = 1024 * kMegabyte};
  EXPECT_EQ(WithDefaults(asked, kServer).memory_bytes, asked.memory_bytes);
  Limits fitted = ForWorkers(asked, kServer);
  EXPECT_EQ(fitted.total_memory_bytes, asked.total_memory_bytes);
  EXPECT_LE(HardLimit(fitted), 768 * kMegabyte);
  EXPECT_GT(HardLimit(fitted), 700 * kMegabyte);
}

TEST(SqlLimits, OneStatementFitsOnAnyMachine) {
  for (int64_t megabytes = 16; megabytes < 1'000'000; megabytes *= 2) {
    for (int cores : {1, 4, 128}) {
      Limits fitted = ForWorkers({}, {megabytes * kMegabyte, cores});
      EXPECT_GE(fitted.memory_bytes, 32 * kMegabyte);
      EXPECT_LT(HardLimit(fitted), fitted.total_memory_bytes);
      EXPECT_EQ(fitted.total_memory_bytes, std::max<int64_t>(megabytes / 2, 160) * kMegabyte);
    }
  }
}

}  // namespace
}  // namespace tarn::sql
