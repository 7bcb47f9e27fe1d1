#include "lake/maintenance/compaction_plan.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "core/limits.h"

namespace tarn::lake {
namespace {

// A file's weight is its rows, or more if they are wide, so that a full file weighs kDataFileRows.
constexpr int64_t kBytesPerWeight = kDataFileBytes / kDataFileRows;
// Only lighter files are merged. The limit is well below the files of a first copy, which would
// otherwise all be written twice.
constexpr int64_t kSmall = kDataFileRows / 8;
// Up to this, a file costs about the same to rewrite whatever its size.
constexpr int64_t kTiny = 4096;
// Before a partition is at rest, a merge must take at least this many files. Merges then write at
// most one file for every three that commits write.
constexpr size_t kFewestInputs = 4;
// Files are merged once a size tier has this many. Each tier's files are this many times as large
// as those below, and a row is rewritten once for each tier.
constexpr size_t kFilesPerTier = 8;
// A file is rewritten once 1 / kDeletedShare of its rows are deleted. At a deleted fraction f, a
// rewrite writes (1 - f) / f rows for each deleted one.
constexpr int64_t kDeletedShare = 4;
constexpr int64_t kRestMillis = 10L * 60 * 1000;
constexpr size_t kSpareFiles = 64;
constexpr int64_t kCheapBytes = 2 * kMegabyte;

int TierOf(int64_t weight) {
  return (std::bit_width(static_cast<uint64_t>(weight / kTiny)) + 2) / 3;
}

struct Candidate {
  size_t file = 0;
  int64_t weight = 0;
  int64_t sequence_number = 0;
  bool faulty = false;  // Worth rewriting even alone.
  bool picked = false;
};

Candidate Assess(const Table& table, size_t index, Effort effort) {
  const TableFile& file = table.files[index];
  int64_t rows = file.remaining_rows();
  int64_t deleted = file.data.record_count - rows;
  int64_t bytes =
      file.data.file_size_in_bytes / std::max<int64_t>(1, file.data.record_count) * rows;
  Candidate candidate{.file = index,
                      .weight = std::max(rows, bytes / kBytesPerWeight),
                      .sequence_number = file.sequence_number};
  int order = table.metadata.default_sort_order_id;
  bool unsorted = order != 0 && file.data.sort_order_id != order;
  if (effort == Effort::kFull) {
    candidate.faulty =
        deleted > 0 || unsorted || file.data.partition.spec_id != table.metadata.default_spec_id;
  } else {
    // Sorting a file of one row group would not let readers skip anything.
    candidate.faulty = (deleted >= kTiny && deleted * kDeletedShare >= file.data.record_count) ||
                       (unsorted && candidate.weight > kRowGroupRows);
  }
  candidate.picked = candidate.faulty;
  return candidate;
}

// The weight up to which a file is merged even with much smaller ones. A table's partitions share
// kTiny. If each had all of it, a row for each partition would rewrite a table of small partitions.
int64_t FreeWeight(size_t partitions) {
  return kTiny / static_cast<int64_t>(std::max<size_t>(partitions, 1));
}

// Picks the smallest files, up to the last one that weighs at most `free_weight` or twice as much
// as those before it. A row's file then grows by at least half each time that it is rewritten.
// Picks none if that gives fewer than `fewest` files.
void PickBalanced(std::span<Candidate> small, int64_t free_weight, size_t fewest) {
  size_t count = 0;
  int64_t before = 0;
  for (size_t i = 0; i < small.size(); before += small[i++].weight) {
    if (small[i].weight <= std::max({free_weight, 2 * before, int64_t{1}})) count = i + 1;
  }
  if (count < fewest) return;
  for (Candidate& candidate : small.first(count)) candidate.picked = true;
}

void PickFullTiers(std::span<Candidate> small, int64_t free_weight) {
  auto same_tier = [](const Candidate& a, const Candidate& b) {
    return TierOf(a.weight) == TierOf(b.weight);
  };
  for (auto tier : small | std::views::chunk_by(same_tier)) {
    if (tier.size() < kFilesPerTier) continue;
    // The files of the lowest tier are not of a similar size: they weigh from 1 to kTiny.
    bool is_lowest = TierOf(tier.front().weight) == 0;
    PickBalanced(tier, is_lowest ? free_weight : tier.back().weight, kFewestInputs);
  }
}

// Packs the picked files into rewrites in order of age, so that rows that arrived together stay
// together.
void Pack(std::vector<Candidate> candidates, CompactionPlan& plan) {
  std::erase_if(candidates, [](const Candidate& candidate) { return !candidate.picked; });
  std::ranges::stable_sort(candidates, {}, &Candidate::sequence_number);
  struct Bin {
    std::vector<size_t> files;
    int64_t weight = 0;
    bool faulty = false;
  };
  std::vector<Bin> bins;
  for (const Candidate& candidate : candidates) {
    auto bin = std::ranges::find_if(
        bins, [&](const Bin& open) { return open.weight + candidate.weight <= kDataFileRows; });
    if (bin == bins.end()) bin = bins.emplace(bin);
    bin->files.push_back(candidate.file);
    bin->weight += candidate.weight;
    bin->faulty |= candidate.faulty;
  }
  for (Bin& bin : bins) {
    if (bin.faulty || bin.files.size() > 1) plan.rewrites.push_back(std::move(bin.files));
  }
}

// The last sequence number that is known to be from before `millis`.
int64_t SequenceAt(const iceberg::TableMetadata& table, int64_t millis) {
  int64_t sequence = -1;
  for (const iceberg::Snapshot& snapshot : table.snapshots) {
    if (snapshot.timestamp_ms < millis) sequence = std::max(sequence, snapshot.sequence_number);
  }
  return sequence;
}

void PlanRewrites(const Table& table, Effort effort, int64_t now_millis, Share share,
                  CompactionPlan& plan) {
  // Files of old partition specs form one group, since their rows are partitioned again.
  std::map<std::optional<iceberg::Partition>, std::vector<Candidate>> groups;
  for (size_t i = 0; i < table.files.size(); ++i) {
    const iceberg::Partition& partition = table.files[i].data.partition;
    bool current = partition.spec_id == table.metadata.default_spec_id;
    Candidate candidate = Assess(table, i, effort);
    bool heavy = table.files[i].data.record_count > kRowGroupRows &&
                 (candidate.faulty || effort == Effort::kFull);
    if (share == (heavy ? Share::kLight : Share::kHeavy)) continue;
    groups[current ? std::optional(partition) : std::nullopt].push_back(candidate);
  }
  int64_t limit = effort == Effort::kFull ? kDataFileRows / 2 : kSmall;
  auto small_of = [&](std::vector<Candidate>& group) {
    return std::span(group.begin(), std::ranges::lower_bound(group, limit, {}, &Candidate::weight));
  };
  size_t spare = 0;
  for (std::vector<Candidate>& group : std::views::values(groups)) {
    std::ranges::sort(group, {}, &Candidate::weight);
    spare += std::max<size_t>(small_of(group).size(), 1) - 1;
  }

  int64_t free_weight = FreeWeight(groups.size());
  int64_t rested = SequenceAt(table.metadata, now_millis - kRestMillis);
  for (std::vector<Candidate>& group : std::views::values(groups)) {
    std::span<Candidate> small = small_of(group);
    PickFullTiers(small, free_weight);
    if (effort == Effort::kFull) {
      for (Candidate& candidate : small) candidate.picked = true;
    } else if (std::ranges::max(group, {}, &Candidate::sequence_number).sequence_number <= rested) {
      PickBalanced(small, free_weight, /*fewest=*/2);
    } else if (effort == Effort::kClosing && spare > kSpareFiles) {
      PickBalanced(small, free_weight, kFewestInputs);
    }
    Pack(group, plan);
  }
}

// Puts small rewrites first and keeps only one large one, so that hours of large rewrites block
// nothing else.
void LimitLargeRewrites(const Table& table, CompactionPlan& plan) {
  auto large = std::ranges::stable_partition(plan.rewrites, [&](const std::vector<size_t>& files) {
    int64_t rows = 0;
    for (size_t file : files) rows += table.files[file].remaining_rows();
    return rows <= kRowGroupRows;
  });
  if (!large.empty()) plan.rewrites.erase(large.begin() + 1, large.end());
}

void PlanDeleteMerges(const Table& table, CompactionPlan& plan) {
  std::set<std::string_view> live;
  for (const TableFile& file : table.files) live.insert(file.data.file_path);
  std::vector<std::string> names;
  std::map<iceberg::Partition, std::vector<Candidate>> groups;
  for (const auto& [name, deletes] : table.deletes) {
    const iceberg::DataFile& file = deletes->file;
    if (file.is_vector() || file.content != iceberg::FileContent::kPositionDeletes) continue;
    int64_t useful = 0;
    for (const auto& [path, rows] : deletes->rows)
      useful += live.contains(path) ? static_cast<int64_t>(rows.cardinality()) : 0;
    groups[file.partition].push_back(
        {.file = names.size(),
         .weight = useful,
         .picked = file.record_count - useful >= std::max(kTiny, useful)});
    names.push_back(name);
  }
  for (std::vector<Candidate>& group : std::views::values(groups)) {
    std::ranges::sort(group, {}, &Candidate::weight);
    PickFullTiers(group, FreeWeight(groups.size()));
    for (const Candidate& candidate : group) {
      if (candidate.picked) plan.delete_files.insert(names[candidate.file]);
    }
  }
}

}  // namespace

CompactionPlan PlanCompaction(const Table& table, Effort effort, int64_t now_millis, Share share) {
  CompactionPlan plan;
  PlanRewrites(table, effort, now_millis, share, plan);
  if (share == Share::kHeavy) return plan;
  if (effort == Effort::kBackground) LimitLargeRewrites(table, plan);
  PlanDeleteMerges(table, plan);
  return plan;
}

int64_t NextRest(const Table& table, int64_t now_millis) {
  int64_t next = std::numeric_limits<int64_t>::max();
  if (table.files.size() < 2) return next;
  for (const iceberg::Snapshot& snapshot : table.metadata.snapshots) {
    int64_t rests = snapshot.timestamp_ms + kRestMillis + 1;
    if (rests > now_millis) next = std::min(next, rests);
  }
  return next;
}

size_t CountCheapRewrites(const Table& table, const CompactionPlan& plan) {
  size_t count = 0;
  for (int64_t rows = 0, bytes = 0; count < plan.rewrites.size(); ++count) {
    for (size_t file : plan.rewrites[count]) {
      rows += table.files[file].remaining_rows();
      bytes += table.files[file].data.file_size_in_bytes;
    }
    if (rows > kRowGroupRows || bytes > kCheapBytes) break;
  }
  return count;
}

}  // namespace tarn::lake
