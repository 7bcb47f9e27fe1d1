#include "state/runs/seen_ids.h"

#include <random>

#include "core/crypto.h"
#include "core/text.h"
#include "unit/temporary_folder.h"

namespace tarn::state {
namespace {

class SeenIdsTest : public testing::Test {
 protected:
  static constexpr size_t kLogIds = 256;

  static std::string IdOf(uint64_t number) {
    return ToHex(Sha256(std::to_string(number))).substr(0, kEventIdLength);
  }

  int64_t Count(const std::string& query) {
    return catalog.database().Run("SELECT " + query).front().Integer(0);
  }

  void Record(SeenIds& node, const std::vector<std::string>& ids, int64_t micros) {
    node.Find("a", ids, 0);
    node.Record("a", ids, micros);
    node.IndexSome();
  }

  TemporaryFolder folder;
  Catalog catalog{folder / "state.db", Access::kWrite};
  SeenIds seen{catalog, kLogIds};
};

TEST_F(SeenIdsTest, AgreesWithAMapAcrossNodesRestartsFailedCommitsAndSweeps) {
  constexpr Duration kKeep{400};
  catalog.database().RunScript("PRAGMA synchronous = OFF");
  std::mt19937 random(3);  // NOLINT(bugprone-random-generator-seed)
  std::vector<SeenIds> nodes(3, seen);
  std::map<std::pair<std::string, std::string>, int64_t> model;
  for (int64_t now = 1000; now < 1'500'000; now += 1000) {
    SeenIds& node = nodes[std::min(random() % 3, random() % 3)];
    std::string pipeline = random() % 4 == 0 ? "a" : "b";
    int64_t since = now - (kKeep.count() * kMicrosPerMilli);
    std::set<std::string> drawn;
    for (size_t count = random() % 20; count > 0; --count) drawn.insert(IdOf(random() % 5000));
    std::vector<std::string> ids(drawn.begin(), drawn.end());
    std::unordered_set<std::string> expected;
    std::vector<std::string> fresh;
    for (const std::string& id : ids) {
      auto known = model.find({pipeline, id});
      bool is_seen = known != model.end() && known->second >= since;
      is_seen ? void(expected.insert(id)) : fresh.push_back(id);
    }
    try {
      catalog.database().Transact([&] {
        EXPECT_EQ(node.Find(pipeline, ids, since), expected);
        node.Record(pipeline, fresh, now);
        node.IndexSome();
        if (random() % 50 == 0) throw Error(ErrorKind::kTransient, "the disk is full");
      });
      for (const std::string& id : fresh) model[{pipeline, id}] = now;
    } catch (const Error&) {
      node.Reset();
    }
    if (random() % 50 == 0) node.Reset();
    if (random() % 10 == 0) SweepIds(catalog, pipeline, kKeep, now);
    ASSERT_FALSE(HasFailure());
    ASSERT_LE(node.ids_in_memory(), 2 * kLogIds);
  }
  EXPECT_GT(Count("count(*) FROM inbox_ids"), 1000);
}

TEST_F(SeenIdsTest, ACommitWritesOneRowHoweverManyIdsItHas) {
  int64_t before = Count("total_changes()");
  Record(seen, {IdOf(1), IdOf(2), IdOf(3)}, 1);
  EXPECT_EQ(Count("total_changes()") - before, 1);
}

TEST_F(SeenIdsTest, KnowsIdsThatAnotherNodeHasLoggedAndMovedBetweenTwoLookUps) {
  Record(seen, {IdOf(0)}, 1);
  SeenIds other(catalog, kLogIds);
  for (int number = 1; number < 40; ++number) Record(other, {IdOf(number)}, 1 + number);
  ASSERT_GT(Count("count(*) FROM inbox_ids"), 10);
  EXPECT_EQ(seen.Find("a", std::vector{IdOf(5)}, 0).size(), 1);
}

TEST_F(SeenIdsTest, ANewIdIsNotLookedUpInTheIndex) {
  for (int number = 0; number < 40; ++number) Record(seen, {IdOf(number)}, 1 + number);
  catalog.database().RunScript("DROP TABLE inbox_ids");
  EXPECT_TRUE(seen.Find("a", std::vector{IdOf(40)}, 0).empty());
}

TEST_F(SeenIdsTest, ForgetsIdsThatARestoreHasTakenAway) {
  std::vector<std::string> lost = {IdOf(1)};
  Record(seen, lost, 1);
  catalog.database().Run("UPDATE inbox_id_log SET seen_at = 2, hashes = ?", {IdOf(2)});
  EXPECT_TRUE(seen.Find("a", lost, 0).empty());
}

TEST_F(SeenIdsTest, SweepsRemoveEveryOldIdWithinAnEighthOfItsTime) {
  constexpr Duration kKeep = std::chrono::hours(8);
  constexpr int64_t kMinuteMicros = 60 * kMicrosPerSecond;
  std::vector<std::string> ids;
  ids.reserve(1000);
  for (int number = 0; number < 1000; ++number) ids.push_back(IdOf(number));
  Record(seen, ids, 1);
  Record(seen, {IdOf(1000)}, 1);
  SweepIds(catalog, "a", kKeep, 479 * kMinuteMicros);
  EXPECT_EQ(Count("count(*) FROM inbox_ids"), 1000);
  for (int64_t minute = 481; minute <= 544; minute += 7)
    SweepIds(catalog, "a", kKeep, minute * kMinuteMicros);
  EXPECT_EQ(Count("(SELECT count(*) FROM inbox_ids) + (SELECT count(*) FROM inbox_id_log)"), 0);
}

TEST_F(SeenIdsTest, IdsFromBeforeTheLogAreStillKnown) {
  catalog.database().RunScript(R"sql(
    DROP TABLE inbox_id_log;
    CREATE INDEX inbox_ids_by_age ON inbox_ids (pipeline, seen_at);
    PRAGMA user_version = 11)sql");
  catalog.database().Run("INSERT INTO inbox_ids VALUES ('a', ?, 5)", {IdOf(1)});
  Catalog migrated(catalog.path(), Access::kWrite);
  SeenIds after(migrated);
  Record(after, {IdOf(2)}, 6);
  EXPECT_EQ(after.Find("a", std::vector{IdOf(1), IdOf(2), IdOf(3)}, 5),
            (std::unordered_set{IdOf(1), IdOf(2)}));
}

}  // namespace
}  // namespace tarn::state
