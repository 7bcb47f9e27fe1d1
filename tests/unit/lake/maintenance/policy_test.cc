// What maintenance decides, over more time and rows than a test could really write.
#include <gtest/gtest.h>

#include "core/limits.h"
#include "lake/maintenance/compaction_plan.h"
#include "lake/maintenance/expire_snapshots.h"

namespace tarn::lake {
namespace {

constexpr int64_t kMinute = 60'000;
constexpr int64_t kHour = 60 * kMinute;

void AddSnapshot(iceberg::TableMetadata& table, int64_t millis) {
  int64_t number = table.last_sequence_number + 1;
  table.AddSnapshot({.snapshot_id = number, .sequence_number = number, .timestamp_ms = millis});
}

iceberg::TableMetadata SnapshotsAt(std::initializer_list<int64_t> times) {
  iceberg::TableMetadata table;
  for (int64_t millis : times) AddSnapshot(table, millis);
  return table;
}

TEST(Expiry, KeepsTenMinutesAndThenTheLastOfEachHour) {
  iceberg::TableMetadata table;
  int64_t now = 0;
  for (; now < 30 * kHour; now += kMinute) {
    AddSnapshot(table, now);
    auto ids =
        Expired(table, {.all_since = now - (10 * kMinute), .hourly_since = now - (5 * kHour)});
    table.RemoveSnapshots([&](int64_t id) { return ids.contains(id); });
  }
  std::vector<int64_t> minutes_ago;
  minutes_ago.reserve(table.snapshots.size());
  for (const auto& snapshot : table.snapshots)
    minutes_ago.push_back((now - snapshot.timestamp_ms) / kMinute);
  EXPECT_EQ(minutes_ago,
            (std::vector<int64_t>{301, 241, 181, 121, 61, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1}));
}

TEST(Expiry, AgeCountsFromWhenASnapshotWasReplaced) {
  EXPECT_EQ(Expired(SnapshotsAt({1, 2, 900}), {.all_since = 800, .hourly_since = 800}),
            std::set<int64_t>{1});
}

TEST(Expiry, SparesWhatAPinAReferenceOrADeltaLogNeeds) {
  iceberg::TableMetadata table = SnapshotsAt({10, 20, 30, 40, 50});
  Keep none{.all_since = 100, .hourly_since = 100};
  EXPECT_EQ(Expired(table, none), (std::set<int64_t>{1, 2, 3, 4}));
  Keep pinned = none;
  pinned.pinned_since = 35;  // The third snapshot may not have been committed by then.
  EXPECT_EQ(Expired(table, pinned), std::set<int64_t>{1});
  Keep logged = none;
  logged.from_sequence = 3;
  EXPECT_EQ(Expired(table, logged), (std::set<int64_t>{1, 2}));
  table.other["refs"]["audit"] = {{"snapshot-id", 2}, {"type", "tag"}};
  // A stale entry, which expiry must ignore.
  table.other["refs"]["main"] = {{"snapshot-id", 3}, {"type", "branch"}};
  EXPECT_EQ(Expired(table, none), (std::set<int64_t>{1, 3, 4}));
}

TEST(Expiry, SnapshotOffTheMainBranchReplacesNone) {
  iceberg::TableMetadata table = SnapshotsAt({10, 20, 900});
  table.snapshot_log.erase(table.snapshot_log.begin() + 1);
  EXPECT_EQ(Expired(table, {.all_since = 800, .hourly_since = 5}), std::set<int64_t>{});
  EXPECT_EQ(Expired(table, {.all_since = 800, .hourly_since = 800}), std::set<int64_t>{2});
}

TEST(Expiry, SnapshotThatWasRolledBackToCountsFromItsLastTime) {
  iceberg::TableMetadata table = SnapshotsAt({10, 20, 900});
  table.snapshot_log.insert(table.snapshot_log.begin() + 2, {.timestamp_ms = 30, .snapshot_id = 1});
  EXPECT_EQ(Expired(table, {.all_since = 800, .hourly_since = 800}), std::set<int64_t>{2});
}

TEST(Expiry, IdleTableIsNextDueWhenASnapshotComesOfAge) {
  History history;
  auto next = [&](const iceberg::TableMetadata& table, int64_t now, Keep keep = {}) {
    keep.all_since = now - history.recent().count();
    keep.hourly_since = now - history.keep_history.count();
    return NextExpiry(table, keep, history, now);
  };
  EXPECT_EQ(next(SnapshotsAt({kMinute}), 2 * kMinute), std::numeric_limits<int64_t>::max());
  EXPECT_EQ(next(SnapshotsAt({0, kMinute}), (10 * kMinute) + 1), 11 * kMinute);
  // The last snapshot of an hour stays for `keep_history`.
  EXPECT_EQ(next(SnapshotsAt({0, kHour}), 2 * kHour), history.keep_history.count());
  EXPECT_EQ(next(SnapshotsAt({0, kMinute}), kHour, {.pinned_since = 0}), kHour);
}

TableFile FileOf(int64_t rows, int64_t deleted = 0) {
  return {.data = {.record_count = rows, .file_size_in_bytes = rows * 50},
          .deleted = AllRows(deleted)};
}

TEST(CompactionPlan, TenThousandCommitsLeaveFewFilesAndRewriteEachRowAFewTimes) {
  constexpr int64_t kCommits = 10'000;
  constexpr int64_t kRows = 1000;
  Table table;
  int64_t rewritten = 0;
  size_t most_small_files = 0;
  for (int commit = 0; commit < kCommits; ++commit) {
    table.files.push_back(FileOf(kRows));
    for (const auto& inputs : PlanCompaction(table, Effort::kBackground, 0).rewrites) {
      int64_t rows = 0;
      for (size_t input : inputs) rows += std::exchange(table.files[input].data.record_count, 0);
      ASSERT_LE(rows, kDataFileRows);
      table.files.push_back(FileOf(rows));
      rewritten += rows;
    }
    std::erase_if(table.files, [](const TableFile& file) { return file.data.record_count == 0; });
    most_small_files = std::max<size_t>(
        most_small_files, std::ranges::count_if(table.files, [](const TableFile& file) {
          return file.data.record_count < kDataFileRows / 8;
        }));
  }
  EXPECT_LE(most_small_files, 21);
  EXPECT_LE(rewritten, 3 * kCommits * kRows);
}

// A table of many partitions, to which each commit adds one row for each partition.
class ManyPartitions : public testing::TestWithParam<std::tuple<Effort, int64_t>> {
 protected:
  static constexpr int64_t kPartitions = 200;
  static constexpr int64_t kFirstRows = 1000;

  void AddToEach(int64_t rows) {
    for (int64_t number = 0; number < kPartitions; ++number) {
      table.files.push_back(FileOf(rows));
      table.files.back().data.partition.values = {std::to_string(number)};
    }
  }

  void Compact() {
    auto [effort, now] = GetParam();
    CompactionPlan plan = PlanCompaction(table, effort, now);
    for (const auto& inputs : plan.rewrites) {
      TableFile output = table.files[inputs.front()];
      int64_t rows = 0;
      for (size_t input : inputs) rows += std::exchange(table.files[input].data.record_count, 0);
      output.data.record_count = rows;
      table.files.push_back(output);
      rows_written += rows;
      ++files_written;
    }
    std::erase_if(table.files, [](const TableFile& file) { return file.data.record_count == 0; });
  }

  Table table{.metadata = SnapshotsAt({0})};
  int64_t rows_written = 0;
  int64_t files_written = 0;
};

TEST_P(ManyPartitions, RewritesFollowWhatWasAddedAndNotTheTablesSize) {
  constexpr int64_t kCommits = 100;
  AddToEach(kFirstRows);
  for (int commit = 0; commit < kCommits; ++commit) {
    AddToEach(1);
    Compact();
    ASSERT_LE(std::ssize(table.files), 8 * kPartitions);
  }
  bool is_at_rest = std::get<1>(GetParam()) > 0;
  EXPECT_LE(rows_written, (is_at_rest ? 15 : 7) * kCommits * kPartitions);
  EXPECT_LE(files_written, kCommits * kPartitions / (is_at_rest ? 1 : 3));
}

INSTANTIATE_TEST_SUITE_P(CompactionPlan, ManyPartitions,
                         testing::Values(std::tuple(Effort::kBackground, 0),
                                         std::tuple(Effort::kClosing, 0),
                                         std::tuple(Effort::kClosing, kHour)));

TEST(CompactionPlan, SmallDeleteFilesOfManyPartitionsAreMergedWithoutTheLargerOne) {
  Table table;
  for (int partition = 0; partition < 200; ++partition) {
    TableFile& data = table.files.emplace_back(FileOf(1'000'000));
    data.data.file_path = std::to_string(partition);
    data.data.partition.values = {data.data.file_path};
    for (int number = 0; number < 8; ++number) {
      int64_t rows = number == 0 ? 1000 : 1;
      DeleteFile deletes{.rows = {{data.data.file_path, AllRows(rows)}}};
      deletes.file.content = iceberg::FileContent::kPositionDeletes;
      deletes.file.partition = data.data.partition;
      deletes.file.record_count = rows;
      table.deletes[std::format("{}/{}", partition, number)] =
          std::make_shared<DeleteFile>(deletes);
    }
  }
  std::set<std::string> merged = PlanCompaction(table, Effort::kBackground, 0).delete_files;
  EXPECT_EQ(merged.size(), 7 * 200);
  EXPECT_FALSE(merged.contains("5/0"));
}

TEST(CompactionPlan, FilesOfAFirstCopyAreLeftAlone) {
  EXPECT_TRUE(
      PlanCompaction({.files = std::vector(20, FileOf(600'000))}, Effort::kClosing, 0).empty());
}

TEST(CompactionPlan, FileIsRewrittenAtAQuarterDeletedOrWhenAskedTo) {
  Table table{.files = {FileOf(2'000'000, 499'999), FileOf(2'000'000, 500'000), FileOf(2'000'000)}};
  using Rewrites = std::vector<std::vector<size_t>>;
  EXPECT_EQ(PlanCompaction(table, Effort::kBackground, 0).rewrites, Rewrites{{1}});
  EXPECT_EQ(PlanCompaction(table, Effort::kFull, 0).rewrites, (Rewrites{{1}, {0}}));
}

TEST(CompactionPlan, PartitionAtRestLosesItsTinyFilesButKeepsItsLargeOne) {
  Table table{.metadata = SnapshotsAt({0}), .files = {FileOf(10), FileOf(20), FileOf(500'000)}};
  EXPECT_TRUE(PlanCompaction(table, Effort::kBackground, 9 * kMinute).empty());
  EXPECT_EQ(PlanCompaction(table, Effort::kBackground, 11 * kMinute).rewrites,
            (std::vector<std::vector<size_t>>{{0, 1}}));
}

}  // namespace
}  // namespace tarn::lake
