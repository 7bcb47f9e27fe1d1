// What CdcPipeline does in particular situations. random_histories_test.cc combines them.
#include <condition_variable>

#include "unit/pipelines/cdc/memory_sync.h"
#include "unit/sources/memory/memory_snapshot.h"

namespace tarn::pipelines {
namespace {

using lake::Mode;
using memory::Row;
using RowBag = std::multiset<Row>;
using Writes = memory::Transaction;

std::string Doubled(const std::string& value) { return std::to_string(2 * std::stoi(value)); }

// For Database::on_call. It holds up a copy at the `nth` call of `method`, and then fails it. The
// first of the two commits may have begun before the copy got that far.
std::function<void(std::string_view)> FailAfterTwoCommits(const std::string& method, int nth = 1) {
  struct Calls {
    std::mutex mutex;  // Guards `counts`.
    std::condition_variable changed;
    std::map<std::string, int> counts;
  };
  return [method, nth, calls = std::make_shared<Calls>()](std::string_view call) {
    std::unique_lock lock(calls->mutex);
    int count = ++calls->counts[std::string(call)];
    calls->changed.notify_all();
    if (call != method || count < nth) return;
    int commits = calls->counts["Acknowledge"] + 2;
    calls->changed.wait(lock, [&] { return calls->counts["Acknowledge"] >= commits; });
    throw Error(ErrorKind::kTransient, "the connection was lost");
  };
}

// Start makes the table `t` with three rows, and syncs it.
class SyncedItems : public MemorySync {
 protected:
  void Start(Mode mode, bool has_key = true) {
    options.mode = mode;
    source.CreateTable(
        {.name = "t", .columns = {{.name = "id"}, {.name = "v"}}, .has_key = has_key});
    source.Transact([](Writes& writes) {
      for (const Row& row : {Row{"1", "10"}, Row{"2", "20"}, Row{"3", "30"}})
        writes.Insert("t", row);
    });
    Sync();
  }

  void Insert(const Row& row, const std::string& table = "t") {
    source.Transact([&](Writes& writes) { writes.Insert(table, row); });
  }
  void Update(const Row& before, const Row& after) {
    source.Transact([&](Writes& writes) { writes.Update("t", before, after); });
  }
  void Delete(const Row& row) {
    source.Transact([&](Writes& writes) { writes.Delete("t", row); });
  }

  void SyncAndExpectCopied(int64_t rows, const std::string& table = "t") {
    Sync();
    ExpectEqualsSource(table);
    EXPECT_EQ(ReportOf(table).copied, rows);
  }

  int FieldIdOf(size_t place) { return LakeOf("t").columns.at(place).id; }
  std::string MetadataLocation() {
    return Required(lake->catalog().FindTable(IdOf("t"))).metadata_location;
  }
};

TEST_F(SyncedItems, LiveModeLeavesNoTraceOfADeletedRow) {
  Start(Mode::kLive);
  Delete({"2", "20"});
  SyncAndExpectCopied(0);
  EXPECT_EQ(LakeOf("t").Past(), RowBag());
}

TEST_F(SyncedItems, SoftDeletedRowsKeepTheirLastValuesUntilTheirKeysReturn) {
  Start(Mode::kSoftDelete);
  source.Transact([](Writes& writes) {
    writes.Update("t", {"1", "10"}, {"1", "11"});
    writes.Delete("t", {"1", "11"});
    writes.Update("t", {"2", "20"}, {"4", "40"});
  });
  SyncAndExpectCopied(0);
  EXPECT_EQ(LakeOf("t").Past(), (RowBag{Row{"1", "11"}, Row{"2", "20"}}));
  source.Transact([](Writes& writes) {
    writes.Truncate("t");
    writes.Insert("t", {"1", "12"});
  });
  SyncAndExpectCopied(0);
  EXPECT_EQ(LakeOf("t").Past(), (RowBag{Row{"2", "20"}, Row{"3", "30"}, Row{"4", "40"}}));
}

TEST_F(SyncedItems, UpdateWithNoKeyEndsOneOfTheIdenticalRows) {
  Start(Mode::kHistory, /*has_key=*/false);
  Insert({"1", "10"});
  Update({"1", "10"}, {"1", "11"});
  SyncAndExpectCopied(0);
  EXPECT_EQ(LakeOf("t").Past(), RowBag{Row({"1", "10"})});
}

TEST_F(SyncedItems, SyncWithNoChangesWritesNoMetadata) {
  Start(Mode::kSoftDelete);
  std::string before = MetadataLocation();
  SyncAndExpectCopied(0);
  EXPECT_EQ(MetadataLocation(), before);
}

TEST_F(SyncedItems, RenamedColumnsKeepTheirFieldIdsWithOrWithoutACopy) {
  Start(Mode::kLive);
  std::vector<int> before = {FieldIdOf(0), FieldIdOf(1)};
  source.RenameColumn("t", 0, "code");
  Insert({"4", "40"});
  SyncAndExpectCopied(0);
  source.RenameColumn("t", 1, "w");
  source.RetypeColumn("t", 1, "long", Doubled);
  SyncAndExpectCopied(4);
  EXPECT_EQ((std::vector{FieldIdOf(0), FieldIdOf(1)}), before);
}

TEST_F(SyncedItems, ColumnOfAnotherTypeGetsANewFieldIdAndKeepsDeletedValues) {
  Start(Mode::kSoftDelete);
  int before = FieldIdOf(1);
  Delete({"2", "20"});
  Sync();
  source.RetypeColumn("t", 1, "text", Doubled);
  SyncAndExpectCopied(2);
  EXPECT_NE(FieldIdOf(1), before);
  EXPECT_EQ(LakeOf("t").Past(), RowBag{Row({"2", "20"})});
}

TEST_F(SyncedItems, RenamedTableTakesItsLakeTableAlong) {
  Start(Mode::kLive);
  std::string id = IdOf("t");
  source.RenameTable("t", "u");
  Insert({"4", "40"}, "u");
  SyncAndExpectCopied(0, "u");
  EXPECT_EQ(Required(lake->catalog().FindTable(id)).name.ToString(), "shop_main.u");
}

TEST_F(SyncedItems, DroppedTableGetsItsLastChangesAndIsMergedWhenMadeAgain) {
  Start(Mode::kSoftDelete);
  Update({"1", "10"}, {"1", "11"});
  source.DropTable("t");
  Sync();
  EXPECT_EQ(ReportOf("t").status, Status::kDropped);
  EXPECT_EQ(LakeOf("t").Current(), (RowBag{Row{"1", "11"}, Row{"2", "20"}, Row{"3", "30"}}));
  source.CreateTable({.name = "t", .columns = {{.name = "id"}, {.name = "v"}}});
  Insert({"2", "21"});
  SyncAndExpectCopied(1);
  EXPECT_EQ(LakeOf("t").Past(), (RowBag{Row{"1", "11"}, Row{"3", "30"}}));
}

TEST_F(SyncedItems, ResyncHappensOnceAndChangesNoEqualRow) {
  Start(Mode::kHistory);
  Update({"1", "10"}, {"1", "11"});
  control().RequestResync({.source_table = "main.t"});
  SyncAndExpectCopied(3);
  EXPECT_EQ(LakeOf("t").Past(), RowBag{Row({"1", "10"})});
  SyncAndExpectCopied(0);
}

TEST_F(SyncedItems, CopyWaitsForAStreamThatLagsAndSoKeepsEveryVersion) {
  Start(Mode::kHistory);
  Update({"1", "10"}, {"1", "11"});
  Update({"1", "11"}, {"1", "12"});
  control().RequestResync({.source_table = "main.t"});
  // The stream gives nothing until the pipeline has seen that the copy is read.
  source.changes_per_read = 0;
  int positions = 0;
  source.on_call = [&](std::string_view call) {
    if (call == "OpenSnapshot") Insert({"4", "40"});
    if (call == "CurrentPosition" && ++positions == 2) source.changes_per_read = 1;
  };
  SyncAndExpectCopied(4);
  EXPECT_EQ(LakeOf("t").Past(), (RowBag{Row{"1", "10"}, Row{"1", "11"}}));
}

TEST_F(SyncedItems, CopyThatStartsOverKeepsTheVersionsThatItHadLogged) {
  options.commit_every = Duration(0);
  Start(Mode::kHistory);
  Update({"1", "10"}, {"1", "11"});
  Update({"1", "11"}, {"1", "12"});
  control().RequestResync({.source_table = "main.t"});
  source.on_call = FailAfterTwoCommits("OpenSnapshot");
  EXPECT_EQ(KindThrownBy([&] { Sync(); }), ErrorKind::kTransient);
  source.on_call = [](std::string_view) {};
  source.AddColumn("t", {.name = "extra"});
  SyncAndExpectCopied(3);
  EXPECT_EQ(LakeOf("t").Past(),
            (RowBag{Row{"1", "10", std::nullopt}, Row{"1", "11", std::nullopt}}));
}

TEST_F(SyncedItems, ResyncCanDiscardHistory) {
  Start(Mode::kHistory);
  Delete({"1", "10"});
  Sync();
  Delete({"2", "20"});
  control().RequestResync({.discard_history = true});
  SyncAndExpectCopied(1);
  EXPECT_EQ(LakeOf("t").Past(), RowBag());
}

TEST_F(SyncedItems, PausedTableStandsStillAndIsMergedWhenResumed) {
  Start(Mode::kSoftDelete);
  control().SetPaused("main.t", true);
  Delete({"1", "10"});
  Sync();
  EXPECT_EQ(ReportOf("t").status, Status::kPaused);
  EXPECT_EQ(LakeOf("t").Past(), RowBag());
  control().SetPaused("main.t", false);
  SyncAndExpectCopied(2);
  EXPECT_EQ(LakeOf("t").Past(), RowBag{Row({"1", "10"})});
}

TEST_F(SyncedItems, PollReadsOnlyTheRowsThatWereWrittenAndFindsDeletes) {
  options.source.streams = false;
  Start(Mode::kHistory);
  Update({"1", "10"}, {"1", "11"});
  Delete({"2", "20"});
  SyncAndExpectCopied(1);
  EXPECT_EQ(LakeOf("t").Past(), (RowBag{Row{"1", "10"}, Row{"2", "20"}}));
}

// The stream is read on during a commit, which waits here until that has happened. It must store
// and acknowledge only what came before, because the source purges the rest of its log at once.
TEST_F(SyncedItems, ChangesThatAreReadDuringACommitBelongToTheNextOne) {
  options.commit_every = Duration(0);
  Start(Mode::kHistory);
  source.CreateTable({.name = "other", .columns = {{.name = "id"}}});
  source.DropTable("other");  // So that each commit calls Describe.
  Update({"1", "10"}, {"1", "11"});
  Update({"1", "11"}, {"1", "12"});
  Update({"1", "12"}, {"1", "13"});
  source.changes_per_read = 1;

  std::mutex mutex;  // Guards the counts.
  std::condition_variable has_read;
  int reads = 0;
  int descriptions = 0;
  source.on_call = [&](std::string_view call) {
    std::unique_lock lock(mutex);
    if (call == "Read") ++reads;
    has_read.notify_all();
    if (call != "Describe") return;
    if (++descriptions == 2) throw Error(ErrorKind::kTransient, "the connection was lost");
    int enough = reads + 5;
    EXPECT_TRUE(has_read.wait_for(lock, std::chrono::minutes(1), [&] { return reads >= enough; }));
  };
  EXPECT_EQ(KindThrownBy([&] { Sync(); }), ErrorKind::kTransient);
  source.on_call = [](std::string_view) {};
  EXPECT_EQ(LakeOf("t").Past(), RowBag{Row({"1", "10"})});
  SyncAndExpectCopied(0);
  EXPECT_EQ(LakeOf("t").Past(), (RowBag{Row{"1", "10"}, Row{"1", "11"}, Row{"1", "12"}}));
}

// The parameters are the old mode and the new one.
class ModeChange : public SyncedItems,
                   public testing::WithParamInterface<std::tuple<Mode, Mode>> {};

TEST_P(ModeChange, AppliesToTheRowsThatAreThere) {
  auto [from, to] = GetParam();
  Start(from);
  Update({"2", "20"}, {"2", "21"});
  Delete({"2", "21"});
  Sync();
  options.mode = to;
  Restart();
  SyncAndExpectCopied(0);
  RowBag past;
  if (from != Mode::kLive && to != Mode::kLive) past.insert(Row{"2", "21"});
  if (from == Mode::kHistory && to == Mode::kHistory) past.insert(Row{"2", "20"});
  EXPECT_EQ(LakeOf("t").Past(), past);
  Delete({"3", "30"});
  SyncAndExpectCopied(0);
  EXPECT_EQ(LakeOf("t").Past().contains(Row{"3", "30"}), to != Mode::kLive);
}

INSTANTIATE_TEST_SUITE_P(Each, ModeChange, testing::Combine(EveryMode(), EveryMode()));

// The first copy of `big` has failed halfway, after a commit that stored its finished chunks.
class InterruptedCopy : public MemorySync, public testing::WithParamInterface<Mode> {
 protected:
  static constexpr int kRows = 40;
  static constexpr int kChunkRows = 10;

  void Interrupt(bool has_key = true) {
    options.mode = GetParam();
    options.copy_workers = 1;
    options.commit_every = Duration(0);
    options.source.chunk_bytes = kChunkRows * memory::kRowBytes;
    source.CreateTable(
        {.name = "big", .columns = {{.name = "id"}, {.name = "v"}}, .has_key = has_key});
    source.Transact([](Writes& writes) {
      for (int id = 0; id < kRows; ++id) writes.Insert("big", {std::to_string(id), "1"});
    });
    source.on_call = has_key ? FailAfterTwoCommits("ReadRows", 3) : FailAfterTwoCommits("Finish");
    EXPECT_EQ(KindThrownBy([&] { Sync(); }), ErrorKind::kTransient);
    source.on_call = [](std::string_view) {};
    EXPECT_TRUE(lake->catalog().Tables().empty());
    Restart();
    source.Transact([](Writes& writes) {
      writes.Update("big", {"1", "1"}, {"1", "2"});
      writes.Delete("big", {"2", "1"});
      writes.Update("big", {"35", "1"}, {"-35", "1"});
    });
  }

  int64_t FinishCopy(const std::string& table = "big") {
    Sync();
    ExpectEqualsSource(table);
    return ReportOf(table).copied;
  }
};

TEST_P(InterruptedCopy, ReadsOnlyWhatItLacks) {
  Interrupt();
  // Two rows were written into the finished chunks, and one has left the others.
  EXPECT_EQ(FinishCopy(), 2 + kRows - (2 * kChunkRows) - 1);
}

TEST_P(InterruptedCopy, OfATableWithNoKeyDoublesNothing) {
  Interrupt(/*has_key=*/false);
  EXPECT_EQ(FinishCopy(), kRows - 1);
}

TEST_P(InterruptedCopy, FollowsATruncate) {
  Interrupt();
  source.Transact([](Writes& writes) { writes.Truncate("big"); });
  EXPECT_EQ(FinishCopy(), 0);
}

TEST_P(InterruptedCopy, StartsOverAfterAChangeOfColumns) {
  Interrupt();
  source.AddColumn("big", {.name = "extra", .default_value = "7"});
  source.DropColumn("big", 1);
  EXPECT_EQ(FinishCopy(), kRows - 1);
}

TEST_P(InterruptedCopy, FollowsARenamedTable) {
  Interrupt();
  source.RenameTable("big", "large");
  EXPECT_EQ(FinishCopy("large"), kRows - 1);
}

INSTANTIATE_TEST_SUITE_P(Each, InterruptedCopy, EveryMode());

}  // namespace
}  // namespace tarn::pipelines
