#include <gtest/gtest.h>

#include <format>
#include <set>

#include "sql/pg_compat/bounded_cache.h"
#include "sql/pg_compat/listing_rows.h"
#include "sql/pg_compat/shapes.h"

namespace tarn::sql {
namespace {

TEST(WithoutHistory, EmptiesOnlyTheOutermostListsOfHistory) {
  EXPECT_EQ(WithoutHistory(R"({"a":"snapshots","b":[1],"snapshots" : [{"s":"]\"}","t":[]}],)"
                           R"("p":{"snapshots":[2]},"metadata-log":[],"snapshot-log":[3]})"),
            R"({"a":"snapshots","b":[1],"snapshots" : [],)"
            R"("p":{"snapshots":[2]},"metadata-log":[],"snapshot-log":[]})");
}

TEST(WithoutHistory, LeavesATruncatedFileInvalid) {
  std::string whole = R"({"snapshots":[{"s":"a\\"}],"x":1})";
  for (size_t size = 0; size < whole.size(); ++size)
    EXPECT_FALSE(Json::accept(WithoutHistory(whole.substr(0, size)))) << size;
}

TEST(DeclarationOf, KeepsADefaultOnlyIfItStaysInItsBrackets) {
  EXPECT_EQ(DeclarationOf("int", "f(');') -- c"), "int DEFAULT (f(');'))");
  for (const char* wrong : {"", "1), x int DEFAULT (2", "(1", "1; SELECT 2", "'a", "1 /*"})
    EXPECT_EQ(DeclarationOf("int", wrong), "int") << wrong;
}

TEST(OidsOf, AreDistinctEvenWhereHashesCollide) {
  // This many keys have about five collisions in 30 bits.
  std::vector<std::string> keys(100'000);
  for (int i = 0; std::string& key : keys) key = std::to_string(i++);
  std::vector<int64_t> oids = OidsOf(keys);
  std::set<int64_t> distinct(oids.begin(), oids.end());
  EXPECT_EQ(distinct.size(), keys.size());
  EXPECT_LT(*distinct.rbegin() + 16'384, int64_t{1} << 31);
  EXPECT_EQ(OidsOf(std::span(keys).subspan(7, 1)).front(), oids[7]);
}

TEST(BoundedCache, StaysWithinItsSizeAndStillServesAScanThatIsTooLarge) {
  BoundedCache<int> cache(1000);
  auto key = [](int i) { return std::format("{:03}", i % 120); };
  int hits = 0;
  for (int i = 0; i < 240; ++i) {
    if (cache.Find(key(i))) {
      ++hits;
    } else {
      cache.Put(key(i), std::make_shared<int>(i), 7);
    }
  }
  int kept = 0;
  for (int i = 0; i < 120; ++i) kept += cache.Find(key(i)) ? 1 : 0;
  EXPECT_EQ(kept, 100);
  EXPECT_GT(hits, 50);
}

}  // namespace
}  // namespace tarn::sql
