#include "sql/worker/budget.h"

#include <gtest/gtest.h>

#include <random>

namespace tarn::sql {
namespace {

using std::chrono::seconds;

// Simulates workers that grow by 4 MB at each check for as long as the budget lets them.
class SqlBudget : public testing::Test {
 protected:
  static constexpr int64_t kTotal = 2000 * kMegabyte;
  static constexpr int64_t kHardLimit = 1000 * kMegabyte;

  static constexpr seconds kLongestWait{120};

  SqlBudget() { budget.SetLimits(kTotal, kHardLimit, kLongestWait); }

  Claim& Start(const std::string& user, int64_t megabytes, Priority priority = Priority::kClient) {
    now += Duration(1);
    Claim& claim = budget.Add({.user = user,
                               .priority = priority,
                               .hard_limit = kHardLimit,
                               .busy = true,
                               .began = now,
                               .in_call = true,
                               .last_call = now});
    needs[&claim] = megabytes * kMegabyte;
    budget.Decide(now);
    return claim;
  }

  Claim& AddIdle(int64_t megabytes, bool disposable) {
    now += Duration(1);
    return budget.Add({.user = "idle",
                       .hard_limit = kHardLimit,
                       .measured = megabytes * kMegabyte,
                       .last_call = now,
                       .disposable = disposable});
  }

  void Finish(Claim& claim) {
    needs.erase(&claim);
    budget.Remove(claim);
  }

  void Leave(Claim& claim) const {
    claim.in_call = false;
    claim.last_call = now;
  }

  void Pass(Duration time) {
    for (Claim::Time end = now + time; now < end; now += Duration(20)) {
      int64_t used = 0;
      for (auto [claim, need] : needs) {
        if (claim->ending != Ending::kNone) continue;
        if (!claim->waiting) claim->measured = std::min(claim->measured + (4 * kMegabyte), need);
        used += claim->measured;
      }
      ASSERT_LE(used, kTotal);
      budget.Decide(now);
    }
  }

  bool HasAll(Claim& claim) { return claim.measured == needs.at(&claim); }

  Budget budget;
  Claim::Time now{std::chrono::hours(1)};
  std::map<Claim*, int64_t> needs;
};

TEST_F(SqlBudget, ManySmallStatementsRunAtOnce) {
  for (int i = 0; i < 20; ++i) EXPECT_FALSE(Start("ann", 20).waiting);
  Pass(seconds(1));
  for (auto [claim, need] : needs) EXPECT_TRUE(HasAll(*claim));
}

TEST_F(SqlBudget, SmallStatementDoesNotWaitBehindLargeOnesOfTheSameUser) {
  for (int i = 0; i < 4; ++i) Start("ann", 900);
  Pass(seconds(30));
  Claim& small = Start("ann", 40);
  Pass(Duration(250));
  EXPECT_TRUE(HasAll(small));
}

TEST_F(SqlBudget, UserWithFiftySessionsLeavesRoomAndGivesUpTheNextTurn) {
  for (int i = 0; i < 50; ++i) Start("many", 900);
  Pass(seconds(30));
  Claim& small = Start("bob", 40);
  Pass(Duration(250));
  EXPECT_TRUE(HasAll(small));
  Finish(small);

  Claim& large = Start("bob", 900);
  Pass(seconds(10));
  EXPECT_TRUE(large.waiting);
  for (auto [claim, need] : std::map(needs)) {
    if (HasAll(*claim)) Finish(*claim);
  }
  Pass(seconds(10));
  EXPECT_TRUE(HasAll(large));
}

TEST_F(SqlBudget, EveryStatementOfARandomLoadEnds) {
  for (unsigned seed = 0; seed < 3; ++seed) {
    std::mt19937 random(seed);
    for (int round = 0; round < 40 || !needs.empty(); ++round) {
      ASSERT_LT(round, 1000) << "seed " << seed;
      if (round < 40) Start(std::to_string(random() % 3), static_cast<int64_t>(random() % 1000));
      Pass(Duration(500));
      for (auto [claim, need] : std::map(needs)) {
        ASSERT_EQ(claim->ending, Ending::kNone) << "seed " << seed;
        if (HasAll(*claim)) Finish(*claim);
      }
    }
  }
}

TEST_F(SqlBudget, IdleWorkersAreEvictedOldestFirstAndOnlyWhenTheirMemoryIsNeeded) {
  Claim& older = AddIdle(700, /*disposable=*/true);
  Claim& newer = AddIdle(700, /*disposable=*/true);
  Start("ann", 400);
  Pass(seconds(5));
  EXPECT_EQ(older.ending, Ending::kNone);
  Claim& second = Start("bob", 400);
  Pass(seconds(5));
  EXPECT_TRUE(HasAll(second));
  EXPECT_EQ(older.ending, Ending::kEvicted);
  EXPECT_EQ(newer.ending, Ending::kNone);
}

TEST_F(SqlBudget, IdleWorkersThatWakeCannotPassTheirUsersShare) {
  Start("ann", 900);
  Pass(seconds(10));
  std::vector<Claim*> idle(50);
  for (Claim*& claim : idle) claim = &AddIdle(20, /*disposable=*/true);
  for (Claim* claim : idle) budget.Wake(*claim);
  EXPECT_EQ(idle.front()->ending, Ending::kNone);
  EXPECT_EQ(idle.back()->ending, Ending::kEvicted);
  Claim& small = Start("bob", 40);
  Pass(Duration(250));
  EXPECT_TRUE(HasAll(small));
}

TEST_F(SqlBudget, IdleWorkerWithTemporaryTablesIsAskedToShrinkBeforeItIsEnded) {
  Claim& first = AddIdle(800, /*disposable=*/false);
  Claim& second = AddIdle(700, /*disposable=*/false);
  Claim& large = Start("ann", 900);
  Pass(seconds(5));
  EXPECT_TRUE(large.waiting);
  EXPECT_TRUE(first.should_shrink);
  EXPECT_EQ(first.ending, Ending::kNone);
  Pass(seconds(10));
  EXPECT_TRUE(HasAll(large));
  EXPECT_EQ(first.ending, Ending::kStalled);
  EXPECT_EQ(second.ending, Ending::kNone);
}

TEST_F(SqlBudget, UnreadResultIsEndedOnlyOnceItBlocksAnother) {
  Claim& unread = Start("ann", 950);
  Pass(seconds(10));
  Leave(unread);
  Start("bob", 100);
  Pass(seconds(60));
  EXPECT_EQ(unread.ending, Ending::kNone);
  Claim& large = Start("bob", 900);
  Pass(seconds(10));
  EXPECT_EQ(unread.ending, Ending::kStalled);
  EXPECT_TRUE(HasAll(large));
}

TEST_F(SqlBudget, StatementThatWaitsForALockGivesUpTheReserve) {
  Claim& locked_out = Start("ann", 600);
  Pass(seconds(10));
  ASSERT_EQ(budget.reserve_holder(), &locked_out);
  locked_out.measured = needs[&locked_out] = 100 * kMegabyte;
  Leave(locked_out);
  Claim& has_lock = Start("ann", 900);
  Pass(seconds(8));
  EXPECT_TRUE(HasAll(has_lock));
  EXPECT_EQ(locked_out.ending, Ending::kNone);
}

TEST_F(SqlBudget, IngestionNeverWaits) {
  Claim& largest = Start("ann", 990);
  for (int i = 0; i < 50; ++i) Start("bob", 900);
  Pass(seconds(30));
  Claim& check = Start("ingestion", 900, Priority::kIngestion);
  while (!HasAll(check)) {
    ASSERT_FALSE(check.waiting);
    Pass(Duration(20));
  }
  EXPECT_EQ(largest.ending, Ending::kDisplaced);
}

TEST_F(SqlBudget, WorkerIsEndedPastItsLimitOrLongAfterItWasCancelled) {
  Claim& huge = Start("ann", 1500);
  Claim& stubborn = Start("bob", 10);
  stubborn.cancelled = true;
  stubborn.cancelled_at = now;
  Pass(seconds(4));
  EXPECT_EQ(stubborn.ending, Ending::kNone);
  Pass(seconds(4));
  EXPECT_EQ(stubborn.ending, Ending::kUnresponsive);
  EXPECT_EQ(huge.ending, Ending::kTooLarge);
}

TEST_F(SqlBudget, LoweredTotalBindsAStatementThatIsRunning) {
  Claim& large = Start("ann", 900);
  Pass(Duration(200));
  budget.SetLimits(400 * kMegabyte, 300 * kMegabyte, kLongestWait);
  Pass(seconds(3));
  EXPECT_EQ(large.ending, Ending::kTooLarge);
  EXPECT_LT(large.measured, 400 * kMegabyte);
}

TEST_F(SqlBudget, IdleWorkersGetAMomentToFitALoweredTotal) {
  Claim& disposable = AddIdle(100, /*disposable=*/true);
  Claim& shrinks = AddIdle(600, /*disposable=*/false);
  Claim& cannot = AddIdle(500, /*disposable=*/false);
  budget.SetLimits(400 * kMegabyte, 300 * kMegabyte, kLongestWait);
  Pass(seconds(1));
  EXPECT_EQ(disposable.ending, Ending::kEvicted);
  EXPECT_TRUE(shrinks.should_shrink);
  shrinks.measured = 20 * kMegabyte;
  Pass(seconds(2));
  EXPECT_EQ(shrinks.ending, Ending::kNone);
  EXPECT_EQ(cannot.ending, Ending::kDisplaced);
}

TEST_F(SqlBudget, EndlessStatementIsEndedOnlyForAnotherUserWhoHasWaited) {
  Claim& endless = Start("ann", 900);
  Pass(seconds(10));
  Claim& own = Start("ann", 900);
  Pass(3 * kLongestWait);
  ASSERT_TRUE(own.waiting);
  Claim& model = Start("pipelines", 900, Priority::kPipeline);
  Pass(kLongestWait);
  EXPECT_EQ(endless.ending, Ending::kNone);
  Pass(seconds(10));
  EXPECT_EQ(endless.ending, Ending::kOverstayed);
  EXPECT_TRUE(HasAll(model));
}

TEST_F(SqlBudget, NoStatementIsEndedForOneThatWasCancelled) {
  Claim& endless = Start("ann", 900);
  Pass(seconds(10));
  Claim& impatient = Start("bob", 900);
  Pass(kLongestWait);
  impatient.cancelled = true;
  impatient.cancelled_at = now;
  impatient.measured += 2 * kGrantStep;  // It has used up the step that it gets to finish.
  Pass(seconds(10));
  EXPECT_EQ(endless.ending, Ending::kNone);
}

TEST_F(SqlBudget, UserWhoseStatementWasEndedWaitsTwiceAsLong) {
  Claim& first = Start("ann", 900);
  Pass(seconds(10));
  Claim& other = Start("bob", 900);
  Pass(kLongestWait + seconds(10));
  ASSERT_EQ(first.ending, Ending::kOverstayed);
  Finish(first);
  Start("ann", 900);
  Pass(2 * kLongestWait);
  EXPECT_EQ(other.ending, Ending::kNone);
  Pass(seconds(10));
  EXPECT_EQ(other.ending, Ending::kOverstayed);
}

TEST_F(SqlBudget, TrivialStatementsPassTheirUsersQueueOneAtATime) {
  for (int i = 0; i < 50; ++i) Start("ann", 900);
  Pass(seconds(30));
  Claim& first = Start("ann", 40);
  Claim& second = Start("ann", 40);
  Pass(seconds(1));
  ASSERT_TRUE(first.waiting);
  first.trivial = second.trivial = true;
  Pass(Duration(300));
  EXPECT_TRUE(HasAll(first));
  EXPECT_TRUE(second.waiting);
  Finish(first);
  Pass(Duration(300));
  EXPECT_TRUE(HasAll(second));
}

}  // namespace
}  // namespace tarn::sql
