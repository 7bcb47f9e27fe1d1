// Upserts, compaction, expiry, readers and crashes, interleaved at random. No history is kept, so
// that only pins stand between a file and its removal.
#include <future>

#include "lake/commit/transaction.h"
#include "lake/maintenance/maintenance_lock.h"
#include "lake/maintenance/table_maintainer.h"
#include "lake/write/schema_evolution.h"
#include "unit/lake/change_model.h"

namespace tarn::lake {
namespace {

class MaintenanceTest : public ChangeModel {
 protected:
  static constexpr const char* kId = "id";

  MaintenanceTest() {
    layout.properties = RandomProperties();
    writer.emplace(TableUpdate(lake.files(), NewTable(kId, {"ns", "t"}, folder / "lake/t")),
                   layout);
    Commit();
  }

  TableProperties RandomProperties() {
    TableProperties properties{.deletes = static_cast<Deletes>(Draw(3))};
    if (Draw(2) == 0) properties.partition_by = {{1 + Draw(2), "bucket[2]"}};
    if (Draw(2) == 0) properties.sort_by = {{2, Draw(2) == 0}};
    properties.delta = properties.deletes != Deletes::kPosition && Draw(2) == 0;
    return properties;
  }

  Table Current() { return Required(other.Load(kId)); }

  void Change() {
    if (!std::exchange(uncommitted, true)) lake.Refresh(writer->update());
    RandomTransaction();
    if (Draw(2) == 0) writer->Flush();
  }

  void Commit() {
    Transaction transaction(lake);
    try {
      transaction.Add(writer->Finish());
    } catch (const Error& error) {
      // A writer may fail to rebase only if the cache, which has the row remappings, was lost.
      ASSERT_TRUE(cache_lost && error.kind() == ErrorKind::kTransient) << error.what();
      return Restart();
    }
    transaction.Commit();
    committed = model;
    uncommitted = cache_lost = false;
    if (bool crashes = Draw(8) == 0; !crashes) transaction.FollowUp();
    ExpectRows(Current(), model);
  }

  void Restart() {
    model = committed;
    writer.emplace(TableUpdate(lake.files(), Current()), layout);
    writer->update().SetPin(nullptr);
    uncommitted = cache_lost = false;
  }

  void CrashInCommit() {
    writer->Finish().Write();
    Restart();
  }

  void ChangeProperties() {
    Restart();
    Reshaping reshaping{.from = layout, .to = layout, .origins = {{1, 1}, {2, 2}}};
    reshaping.to.properties = RandomProperties();
    layout = reshaping.to;
    TableUpdate update(lake.files(), Current());
    Reshape(update, reshaping);
    writer.emplace(std::move(update), layout);
    Commit();
  }

  // By row id: the row's key, and the sequence number of its last change.
  static std::map<int64_t, std::pair<int64_t, int64_t>> Lineage(const Table& table) {
    std::map<int64_t, std::pair<int64_t, int64_t>> rows;
    if (!table.metadata.has_row_lineage()) return rows;
    SchemaPtr schema = arrow::schema(
        {FieldWithId("k", arrow::int64(), 1), FieldWithId("id", arrow::int64(), iceberg::kRowIdId),
         FieldWithId("at", arrow::int64(), iceberg::kLastUpdatedSequenceNumberId)});
    for (const TableFile& file : table.files) {
      auto collect = [&](const BatchPtr& batch, std::span<const uint32_t> positions) {
        for (int64_t i = 0; i < batch->num_rows(); ++i) {
          auto cell = [&](int column, int64_t inherited) {
            const auto& values = As<arrow::Int64Array>(*batch->columns()[column]);
            return values.IsValid(i) ? values.Value(i) : inherited;
          };
          int64_t id = cell(1, Required(file.data.first_row_id) + positions[i]);
          EXPECT_TRUE(rows.try_emplace(id, cell(0, 0), cell(2, file.sequence_number)).second);
        }
      };
      ReadParquetRows(Storage(), file.data.file_path, schema, file.Remaining(), collect);
    }
    return rows;
  }

  void ExpectNoChangeBy(const std::function<void()>& maintain) {
    auto before = Lineage(Current());
    maintain();
    ExpectRows(Current(), committed);
    EXPECT_EQ(Lineage(Current()), before);
  }

  void Maintain() {
    compacting.reset();  // The maintenance lock has one holder at a time.

    ExpectNoChangeBy([&] {
      maintainer.Run(other, static_cast<Effort>(Draw(3)), {.key = KeySpec::Identity(layout)});
    });
  }

  // The compaction reads one version, and later commits on top of whatever has come since.
  void StartOrFinishCompaction() {
    if (!compacting) {
      compacting = Current();
      return;
    }
    Table table = Required(std::exchange(compacting, std::nullopt));
    CompactionPlan plan = PlanCompaction(table, Effort::kFull, NowMillis());
    if (Draw(2) == 0) {
      for (const auto& [name, deletes] : table.deletes) plan.delete_files.insert(name);
      plan.rewrites.resize(plan.rewrites.size() / 2);
    }
    // Only the compaction's pin keeps its inputs from this expiry.
    state::LockGuard pin = table.pin;
    auto expire = [&] {
      Reachability reachability;
      CatchUp(other, table);
      Expire(other, table, reachability, /*orphans=*/false, NowMillis(), {});
    };
    ExpectNoChangeBy([&] { Compact(other, table, plan, std::nullopt, {}, expire); });
  }

  void CrashInCompaction() {
    Table table = Current();
    Rewritten rewritten = RewriteFiles(other.files(), table.metadata, table.files);
    for (const auto& [input, remapping] : rewritten.remapping)
      remapping.Save(other.files(), kId, input);
  }

  void StartOrFinishReading() {
    if (reading) ExpectRows(reading->first, reading->second);
    reading = reading ? std::nullopt : std::optional(std::pair(Current(), committed));
  }

  void LoseCache() {
    lake.files().cache.RemoveFolder(kId);
    cache_lost = true;
  }

  void ExpectExactlyTheFilesInUse() {
    Table table = Current();
    std::set<std::string> needed;
    for (const iceberg::Snapshot& snapshot : table.metadata.snapshots) {
      ForEachLive(ReadManifests(Storage(), table.metadata, ReadManifestList(Storage(), snapshot)),
                  [&](const auto& entry) { needed.insert(entry.data_file.file_path); });
    }
    std::set<std::string> stored;
    for (const StoredFile& file : Storage().List(table.metadata.location + "/data")) {
      if (!file.location.ends_with(".bin")) stored.insert(file.location);
    }
    EXPECT_EQ(table.metadata.snapshots.size(), 1);
    EXPECT_EQ(stored, needed);
  }

  LakeOptions options{.storage = folder / "lake",
                      .state = {.path = folder / "state.db"},
                      .cache = folder / "cache",
                      .history = {.keep_history = Duration(0), .keep_orphans = Duration(0)}};
  Lake lake{options, state::Access::kWrite};
  Lake other{options, state::Access::kWrite};
  TableMaintainer maintainer{other, kId};
  std::vector<Version> committed;
  bool uncommitted = false;
  bool cache_lost = false;
  std::optional<Table> compacting;
  std::optional<std::pair<Table, std::vector<Version>>> reading;
};

class LockDemandTest : public MaintenanceTest {};
INSTANTIATE_TEST_SUITE_P(Seeded, LockDemandTest,
                         testing::Combine(testing::Values(Mode::kLive), testing::Values(false),
                                          testing::Range(0, 3)));

TEST_P(LockDemandTest, ACompactionGivesWay) {
  for (int i = 0; i < 20 && PlanCompaction(Current(), Effort::kClosing, 0).rewrites.empty(); ++i) {
    Change();
    Commit();
  }
  ASSERT_FALSE(PlanCompaction(Current(), Effort::kClosing, 0).rewrites.empty());
  // The maintainer uses the same Locks, so this only keeps the demand waiting.
  state::Locks& locks = other.catalog().locks();
  state::LockGuard held = locks.Take(kId, state::LockKind::kMaintenance, Duration(0));
  auto demand = std::async(std::launch::async, [&] {
    return DemandMaintenanceLock(lake.catalog().locks(), kId, Duration::max()) != nullptr;
  });
  while (!IsMaintenanceLockDemanded(locks, kId)) std::this_thread::yield();
  size_t files = Storage().List(folder / "lake/t/data").size();
  EXPECT_EQ(maintainer.Run(other, Effort::kClosing, {}).compaction.files_written, 0);
  EXPECT_EQ(Storage().List(folder / "lake/t/data").size(), files);
  held.reset();
  EXPECT_TRUE(demand.get());
  EXPECT_GT(maintainer.Run(other, Effort::kClosing, {}).compaction.files_rewritten, 0);
}

TEST_P(MaintenanceTest, NeverLosesARowOrBringsOneBack) {
  const std::vector<std::pair<int, std::function<void()>>> steps = {
      {16, [&] { Change(); }},
      {10, [&] { Commit(); }},
      {5, [&] { Maintain(); }},
      {8, [&] { StartOrFinishCompaction(); }},
      {3, [&] { StartOrFinishReading(); }},
      {1, [&] { Restart(); }},
      {1, [&] { CrashInCommit(); }},
      {1, [&] { CrashInCompaction(); }},
      {1, [&] { LoseCache(); }},
      {1, [&] { ChangeProperties(); }}};
  auto weights = steps | std::views::keys;
  std::discrete_distribution<size_t> choose(weights.begin(), weights.end());
  for (int step = 0; step < 150 && !HasFailure(); ++step) steps[choose(random)].second();
  Commit();

  compacting.reset();
  reading.reset();
  // Expires as if an hour had passed, so that no file is too new to be an orphan.
  Table table = Current();
  table.pin.reset();
  Reachability reachability;
  Expire(other, table, reachability, /*orphans=*/true, NowMillis() + 3'600'000, {});
  if (HasDeltaLog(table.metadata)) {
    maintainer.Run(other, Effort::kClosing, {});
    CatchUp(other, table);
    Expire(other, table, reachability, /*orphans=*/true, NowMillis() + 3'600'000, {});
  }
  ExpectRows(Current(), model);
  ExpectExactlyTheFilesInUse();
}

INSTANTIATE_TEST_SUITE_P(Seeded, MaintenanceTest, ModesKeysAndSeeds(3));
// `make test-full` runs these.
INSTANTIATE_TEST_SUITE_P(DISABLED_Long, MaintenanceTest, ModesKeysAndSeeds(20));

}  // namespace
}  // namespace tarn::lake
