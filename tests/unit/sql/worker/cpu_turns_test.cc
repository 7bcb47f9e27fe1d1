#include "sql/worker/cpu_turns.h"

#include <gtest/gtest.h>

namespace tarn::sql {
namespace {

// Returns each statement's number of slices, of 600.
std::vector<int64_t> SlicesOf(std::vector<CpuDemand> statements, int cores) {
  std::vector<int64_t> slices(statements.size());
  for (int slice = 1; slice <= 600; ++slice) {
    std::vector<bool> runs = ChooseRunning(statements, cores);
    for (size_t at = 0; at < runs.size(); ++at) {
      if (!runs[at]) continue;
      ++slices[at];
      ++statements[at].ran;
      statements[at].last_ran = SteadyClock::time_point(Duration(slice));
    }
  }
  return slices;
}

TEST(CpuTurns, UserWithOneStatementGetsAsMuchAsUserWithFifty) {
  std::vector<CpuDemand> statements(50, {.user = "many", .threads = 4});
  statements.push_back({.user = "one", .threads = 4});
  std::vector<int64_t> expected(50, 12);
  expected.push_back(600);
  EXPECT_EQ(SlicesOf(statements, 4), expected);
}

TEST(CpuTurns, MoreUsersThanFitTakeTurns) {
  for (int64_t slices : SlicesOf({{"a", 2}, {"b", 2}, {"c", 2}, {"d", 2}}, 2))
    EXPECT_EQ(slices, 300);
}

TEST(CpuTurns, NewStatementComesFirstAndOneThatWaitsForStorageAlwaysRuns) {
  std::vector<CpuDemand> statements(3, {.user = "a", .threads = 1, .ran = Duration(9000)});
  statements.push_back({.user = "a", .threads = 1, .ran = Duration(100)});
  statements.push_back({.user = "a", .threads = 0, .ran = Duration(99'000)});
  EXPECT_EQ(ChooseRunning(statements, 1), std::vector({true, false, false, true, true}));
}

}  // namespace
}  // namespace tarn::sql
