#include "state/journal/journal.h"

#include <random>

#include "core/crypto.h"
#include "core/thread_pool.h"
#include "state/journal/restore.h"
#include "state/runs/seen_ids.h"
#include "unit/temporary_folder.h"

namespace tarn::state {
namespace {

namespace fs = std::filesystem;

class JournalTest : public testing::Test {
 protected:
  JournalTest() {
    catalog.SetSetting(kStorageSetting, root);
    journal.Follow(catalog);
    journal.Claim(catalog);
  }

  Catalog Restored(const RestoreKeys& keys) {
    fs::path path = folder / std::format("restored-{}.db", ++restores);
    RestoreState(Storage(), root, keys, {.path = path});
    return {path, Access::kWrite};
  }
  Catalog Restored() { return Restored({.lake_key = key}); }

  // A copy of the state, as if it were on an identical machine.
  Catalog Clone() {
    fs::path path = folder / std::format("clone-{}.db", ++restores);
    catalog.database().SaveAs(path);
    sqlite::Database(path).Run("UPDATE journal_state SET home = ''");
    return {path, Access::kWrite};
  }

  void Put(const std::string& key, const std::string& value) {
    catalog.Commit(*lease, {}, {{key, value}});
  }

  std::vector<std::string> Files(std::string_view ending) {
    std::set<std::string> files;
    for (const StoredFile& file : Storage().List(folder / kJournalFolder)) {
      if (file.location.ends_with(ending)) files.insert(file.location);
    }
    return {files.begin(), files.end()};
  }

  // Stores connectors' states under the numbered keys of state version 10: some in an image, and
  // some in the entries after it. Returns what they must be after the migration.
  Checkpoint StoreAsVersion10() {
    for (const char* number : {"0", "1", "2"}) Put(std::string("connector/") + number, "old");
    catalog.database().RunScript("PRAGMA user_version = 10");
    journal.WriteImage(catalog);
    Put("connector/1", "r");
    Put("connector/3", "a");
    Put("connector/4", "p");
    Put("file/connector/1", "f");
    return {{"connector/function", "old"}, {"connector/rest", "r"},   {"connector/singer", "old"},
            {"connector/airbyte", "a"},    {"connector/python", "p"}, {"file/connector/1", "f"}};
  }

  TemporaryFolder folder;
  Catalog catalog{folder / "state.db", Access::kWrite};
  std::optional<Lease> lease = catalog.TryLease("shop");
  std::string root = (folder / "x").parent_path();
  LakeKey key{.value = Secret(RandomHex(64))};
  Journal journal{Storage(), root, key};
  int restores = 0;
};

TEST_F(JournalTest, RestoresWhatAnyMixOfCommitsAndImagesHasLeft) {
  const std::vector<std::string> texts = {
      "", "1", "{\"a\": 1}", "it's\n\"so\"", "\xc3\xa9", std::string("a\0b", 3), "\xfe"};
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed)
  Catalog unfollowed(catalog.path(), Access::kWrite);
  for (int step = 0; step < 200; ++step) {
    Checkpoint entry = {{"k" + texts[random() % texts.size()], texts[random() % texts.size()]}};
    (random() % 4 == 0 ? unfollowed : catalog).Commit(*lease, {}, entry);
    if (random() % 80 == 0) journal.WriteImage(catalog);
  }
  catalog.Commit(*lease, {}, {});
  EXPECT_EQ(Restored().ReadCheckpoint("shop"), catalog.ReadCheckpoint("shop"));
  EXPECT_EQ(Files(".image").size(), 1U);
  EXPECT_EQ(Files(".log").size(), 1U);
}

TEST_F(JournalTest, RestoresTheIdsOfEventsInTheLakeWhetherLoggedOrIndexed) {
  SeenIds seen(catalog, /*log_ids=*/64);
  std::vector<std::string> ids;
  for (int64_t micros = 1; micros <= 30; ++micros) {
    ids.push_back(RandomHex(kEventIdLength));
    catalog.database().Transact([&] {
      seen.Find("clicks", {&ids.back(), 1}, 0);
      seen.Record("clicks", {&ids.back(), 1}, micros);
      seen.IndexSome();
    });
    if (micros == 10) journal.WriteImage(catalog);
  }
  catalog.SetSetting("drained/clicks", "25");
  Catalog restored = Restored();
  EXPECT_EQ(SeenIds(restored).Find("clicks", ids, 0),
            std::unordered_set<std::string>(ids.begin(), ids.begin() + 25));
}

TEST_F(JournalTest, TheOldStateCanCommitNothingAfterARestore) {
  Put("position", "1");
  Catalog restored = Restored();
  EXPECT_EQ(KindThrownBy([&] { Put("position", "2"); }), ErrorKind::kUnknownOutcome);
  EXPECT_EQ(KindThrownBy([&] { catalog.Commit(*lease, {}, {}); }), ErrorKind::kUnknownOutcome);
  EXPECT_EQ(KindThrownBy([&] { journal.WriteImage(catalog); }), ErrorKind::kInvalidInput);
  EXPECT_GT(restored.TryLease("shop")->fence, lease->fence + 1'000'000);
  EXPECT_EQ(Restored().ReadCheckpointEntry("shop", "position"), "1");
}

TEST_F(JournalTest, AGapOrDamageIsRefusedAndFencesNobody) {
  for (const char* value : {"1", "2", "3"}) Put("position", value);
  std::string middle = Files(".log").at(2);
  std::string bytes = Storage().Read(middle);
  fs::remove(middle);
  EXPECT_EQ(KindThrownBy([&] { Restored(); }), ErrorKind::kInvalidInput);
  Storage().Write(middle, bytes + "x");
  EXPECT_EQ(KindThrownBy([&] { Restored(); }), ErrorKind::kInvalidInput);
  Storage().Write(middle, bytes);
  Put("position", "4");
  EXPECT_EQ(Restored().ReadCheckpointEntry("shop", "position"), "4");
}

TEST_F(JournalTest, AnImageThatWasCutShortIsPassedOver) {
  Put("large", std::string(3'000'000, 'x'));
  fs::copy(folder / kJournalFolder, folder / "before");
  journal.WriteImage(catalog);
  fs::remove(Files(".image").at(0));
  fs::resize_file(Files(".sealed").at(0), (1 << 20) + kSealBytes);
  fs::copy(folder / "before", folder / kJournalFolder,
           fs::copy_options::skip_existing | fs::copy_options::recursive);
  EXPECT_EQ(Restored().ReadCheckpointEntry("shop", "large").size(), 3'000'000U);
}

TEST_F(JournalTest, WantsAnImageOnlyAfterManyCommits) {
  Put("position", "1");
  EXPECT_FALSE(Journal::WantsImage(catalog));
  catalog.database().Run("UPDATE journal_state SET head = head + 1000");
  EXPECT_TRUE(Journal::WantsImage(catalog));
}

TEST_F(JournalTest, OfTwoClonesTheFirstToClaimGoesOn) {
  Catalog clone = Clone();
  journal.Claim(clone);
  EXPECT_EQ(KindThrownBy([&] { journal.RequireCurrent(catalog); }), ErrorKind::kInvalidInput);
  EXPECT_EQ(KindThrownBy([&] { Put("position", "1"); }), ErrorKind::kUnknownOutcome);
  journal.RequireCurrent(clone);
}

TEST_F(JournalTest, AnOldStateIsRefusedAlsoOnceTheEntriesAfterItAreRemoved) {
  Catalog old = Clone();
  Put("position", "1");
  journal.WriteImage(catalog);
  journal.Follow(old);
  EXPECT_EQ(KindThrownBy([&] { journal.Claim(old); }), ErrorKind::kInvalidInput);
  EXPECT_EQ(KindThrownBy([&] { old.SetSetting("a", "b"); }), ErrorKind::kUnknownOutcome);
  EXPECT_EQ(Restored().ReadCheckpointEntry("shop", "position"), "1");
}

TEST_F(JournalTest, AnEntryThatWasWrittenJustBeforeACrashIsTheStatesOwn) {
  Catalog(catalog.path(), Access::kWrite).SetSetting("a", "1");
  Catalog before_the_flush = Clone();
  journal.CatchUp(catalog);
  journal.Follow(before_the_flush);
  before_the_flush.SetSetting("b", "2");
  Catalog restored = Restored();
  EXPECT_EQ(restored.Setting("a") + restored.Setting("b"), "12");
}

TEST_F(JournalTest, ProcessesOfOneStateWriteItSideBySide) {
  constexpr int kWriters = 4;
  constexpr int kCommits = 20;
  auto write = [&](int writer) {
    // With a different spelling of the root, this journal shares nothing in memory with the others.
    Journal own_journal(Storage(), root + std::string(writer + 1, '/'), key);
    Catalog own(catalog.path(), Access::kWrite);
    own_journal.Follow(own);
    for (int i = 1; i <= kCommits; ++i) {
      own.SetSetting(std::to_string(writer), std::to_string(i));
      if (i % 7 == writer) own_journal.WriteImage(own);
    }
  };
  ParallelFor(kWriters, Bound::kIo, [&](size_t writer) { write(static_cast<int>(writer)); });
  Catalog restored = Restored();
  for (int writer = 0; writer < kWriters; ++writer)
    EXPECT_EQ(restored.Setting(std::to_string(writer)), std::to_string(kCommits));
}

TEST_F(JournalTest, WhatIsNotKnownToBeHarmlessWaitsForTheKey) {
  catalog.SetSetting(kHashSalt, "in-the-image");
  journal.WriteImage(catalog);
  Put("connector/rest", "in-an-entry");
  Put("table/1", "position");
  Put("table/2", R"({"note":"cannot read in-an-entry","status":"failed"})");
  Put("materialization", R"({"tables":{"t":{"error":"cannot write in-an-entry"}}})");
  for (const std::string& file : Files("")) {
    std::string bytes = Storage().Read(file);
    EXPECT_FALSE(bytes.contains("in-the-image") || bytes.contains("in-an-entry")) << file;
  }

  Catalog restored = Restored({});
  EXPECT_EQ(restored.ReadCheckpointEntry("shop", "table/1"), "position");
  EXPECT_EQ(KindThrownBy([&] { restored.Setting(kHashSalt); }), ErrorKind::kInvalidInput);
  EXPECT_EQ(KindThrownBy([&] { restored.ReadCheckpoint("shop"); }), ErrorKind::kInvalidInput);

  Catalog with_the_key = Restored();
  EXPECT_EQ(with_the_key.Setting(kHashSalt), "in-the-image");
  EXPECT_EQ(with_the_key.ReadCheckpointEntry("shop", "connector/rest"), "in-an-entry");
}

TEST_F(JournalTest, NumberedConnectorKeysGetNamesInTheStateAndInARestore) {
  Checkpoint expected = StoreAsVersion10();
  EXPECT_EQ(Clone().ReadCheckpoint("shop"), expected);
  EXPECT_EQ(Restored().ReadCheckpoint("shop"), expected);
}

TEST_F(JournalTest, NumberedConnectorKeysAreUnsealedUnderTheirNames) {
  Checkpoint expected = StoreAsVersion10();
  Catalog keyless = Restored({});
  EXPECT_EQ(KindThrownBy([&] { keyless.ReadCheckpoint("shop"); }), ErrorKind::kInvalidInput);
  EXPECT_EQ(Restored().ReadCheckpoint("shop"), expected);
}

TEST_F(JournalTest, EntriesFromBeforeAndAfterTheRenamingReplayInOrder) {
  Checkpoint expected = StoreAsVersion10();
  catalog.database().Run("DELETE FROM checkpoints WHERE key = 'connector/2'");
  Catalog upgraded(catalog.path(), Access::kWrite);
  journal.Follow(upgraded);
  upgraded.Commit(*lease, {}, {{"connector/rest", "newer"}});
  expected.erase("connector/singer");
  expected["connector/rest"] = "newer";
  EXPECT_EQ(Restored().ReadCheckpoint("shop"), expected);
}

}  // namespace
}  // namespace tarn::state
