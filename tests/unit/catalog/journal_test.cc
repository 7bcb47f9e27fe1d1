#include "catalog/journal.h"

#include <random>

#include "catalog/journal_rows.h"
#include "core/crypto.h"
#include "unit/temporary_folder.h"

namespace tarn::catalog {
namespace {

namespace fs = std::filesystem;

class JournalTest : public testing::Test {
 protected:
  JournalTest() {
    journal.Follow(catalog);
    journal.WriteImage(catalog);
  }

  Catalog Restored() {
    fs::path path = folder / std::format("restored-{}.db", ++restores);
    journal.Restore(Secret(catalog.Setting(kJournalKey)), {.path = path});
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

  TemporaryFolder folder;
  Catalog catalog{folder / "state.db", Access::kWrite};
  std::optional<Lease> lease = catalog.TryLease("shop");
  Journal journal{Storage(), (folder / "x").parent_path()};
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
  EXPECT_TRUE(Files(".log").empty());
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
  std::string middle = Files(".log").at(1);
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
  fs::resize_file(Files(".image").at(0), (1 << 20) + kSealBytes);
  fs::copy(folder / "before", folder / kJournalFolder,
           fs::copy_options::skip_existing | fs::copy_options::recursive);
  EXPECT_EQ(Restored().ReadCheckpointEntry("shop", "large").size(), 3'000'000U);
}

TEST_F(JournalTest, WantsAnImageOnlyAfterManyCommits) {
  Put("position", "1");
  EXPECT_FALSE(Journal::WantsImage(catalog));
  catalog.database().Run("UPDATE journal_state SET segments = 1000");
  EXPECT_TRUE(Journal::WantsImage(catalog));
  journal.WriteImage(catalog);
  EXPECT_FALSE(Journal::WantsImage(catalog));
}

}  // namespace
}  // namespace tarn::catalog
