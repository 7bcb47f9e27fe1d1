#include "lake/maintenance/compaction.h"

#include <algorithm>
#include <format>
#include <thread>

#include "core/limits.h"
#include "core/thread_pool.h"
#include "core/threads.h"
#include "lake/commit/transaction.h"
#include "lake/index/key_index.h"
#include "lake/write/delete_files.h"

namespace tarn::lake {
namespace {

using Job = std::vector<TableFile>;

// The most rows and input files in one commit. They bound its memory, its time under the commit
// lock, and the work that a crash can waste.
constexpr int64_t kCommitRows = kDataFileRows / 2;
constexpr size_t kCommitFiles = 512;
// Rewrites whose inputs are this small in all mostly wait for the storage, so many run at once.
constexpr int64_t kWaitingBatchBytes = 16 * kMegabyte;
// The most other rewrites that one table has at once. Each may hold a full file in memory.
constexpr size_t kLargeRewrites = 2;
constexpr Duration kMeanwhileInterval{100};
// The wait for the maintenance lock is short, because an erasure that holds it waits for these
// outputs to be given up.
constexpr Duration kLockPollInterval{200};

// Compares only the properties that affect data files, since engines' commits change other
// properties all the time.
bool SameProperties(const iceberg::TableMetadata& planned, const iceberg::TableMetadata& now) {
  iceberg::TableMetadata expected;
  iceberg::Definition(expected) = iceberg::Definition(planned);
  expected.properties = now.properties;
  auto form = [](const iceberg::TableMetadata& table) {
    return std::tuple(DeletesOf(table), HasDeltaLog(table), RetentionOf(table), table.location,
                      table.properties.contains(iceberg::kNameMapping));
  };
  return iceberg::Definition(expected) == iceberg::Definition(now) && form(planned) == form(now);
}

// Whether work that was planned for one version suits a later one. It does not if an engine has
// rolled the table back, which brings back rows that were deleted.
bool Suits(const iceberg::TableMetadata& planned, const iceberg::TableMetadata& now) {
  auto rolls_back = [&](const iceberg::SnapshotLogEntry& entry) {
    return entry.timestamp_ms > planned.last_updated_ms &&
           entry.snapshot_id != planned.current_snapshot_id &&
           planned.FindSnapshot(entry.snapshot_id);
  };
  return SameProperties(planned, now) && std::ranges::none_of(now.snapshot_log, rolls_back);
}

// How many of `jobs` go into the next commit.
size_t NextBatch(std::span<const Job> jobs) {
  size_t count = 0;
  size_t files = 0;
  for (int64_t rows = 0; count < jobs.size(); ++count) {
    for (const TableFile& input : jobs[count]) rows += input.remaining_rows();
    files += jobs[count].size();
    if (count > 0 && (rows > kCommitRows || files > kCommitFiles)) break;
  }
  return count;
}

std::vector<Job> JobsOf(const Table& table, const CompactionPlan& plan) {
  std::vector<Job> jobs;
  for (const std::vector<size_t>& indexes : plan.rewrites) {
    Job& job = jobs.emplace_back();
    for (size_t index : indexes) job.push_back(table.files[index]);
  }
  return jobs;
}

void Count(CompactionCounts& counts, const Rewritten& rewritten) {
  counts.files_rewritten += std::ssize(rewritten.remapping);
  counts.files_written += std::ssize(rewritten.outputs);
}

bool HasTime(const iceberg::Field& field) {
  return field.type.id == iceberg::TypeId::kTime ||
         std::ranges::any_of(field.type.children, HasTime);
}

class Compaction {
 public:
  Compaction(Lake& lake, Table& table, std::optional<KeySpec> key, std::stop_token stop,
             Rewriting rewriting = nullptr)
      : lake_(lake),
        io_(lake.files()),
        table_(table),
        planned_(table.metadata),
        id_(table.entry.id),
        key_(std::move(key)),
        stop_(std::move(stop)),
        rewriting_(std::move(rewriting)) {}

  void SetMeanwhile(std::function<void()> meanwhile) { meanwhile_ = std::move(meanwhile); }

  // `same_rows` is false if the jobs' inputs have rows marked as deleted that the table still has.
  void Rewrite(std::span<const Job> jobs, bool same_rows,
               const std::function<void(const Rewritten&)>& on_committed) {
    while (!jobs.empty() && Suits(planned_, table_.metadata)) {
      std::vector<Rewritten> rewrites = Prepare(jobs.first(NextBatch(jobs)));
      jobs = jobs.subspan(rewrites.size());
      std::span<const Rewritten> used;
      auto change = [&](TableUpdate& update) {
        used = KeepUsable(update, rewrites);
        update.Replace(used, same_rows);
        if (!same_rows) update.MarkRetention();
      };
      CommitWithRetry(lake_, table_, change, stop_);
      std::ranges::for_each(used, on_committed);
      Discard(std::span(rewrites).subspan(used.size()));
    }
  }

  // Commits position delete files for `rows`, and removes the ones named in `replaced`.
  // `also` makes further changes in the same commit. False if the table has been redefined.
  bool AddPositionDeletes(const DeletesByFile& rows, const std::set<std::string>& replaced,
                          const std::function<void(TableUpdate&)>& also) {
    std::vector<DeleteFile> written = WritePositionDeletes(io_, table_, rows);
    bool fits = false;
    auto change = [&](TableUpdate& update) {
      fits = Suits(planned_, update.table().metadata);
      if (!fits) return;
      update.AddDeleteFiles(written, replaced);
      also(update);
    };
    CommitWithRetry(lake_, table_, change, stop_);
    for (const DeleteFile& deletes : written) {
      if (!fits) io_.storage.Remove(deletes.file.file_path);
    }
    return fits;
  }

 private:
  // Uses neither `lake_` nor `table_`, which leaves them to `meanwhile_`.
  void RewriteAll(std::span<const Job> jobs, std::vector<Rewritten>& rewrites) const {
    std::jthread attendant;
    if (meanwhile_) {
      attendant = std::jthread([this](const std::stop_token& done) {
        do {
          meanwhile_();
        } while (Sleep(kMeanwhileInterval, done));
      });
    }
    int64_t bytes = 0;
    for (const TableFile& input : std::views::join(jobs)) bytes += input.data.file_size_in_bytes;
    size_t most = bytes > kWaitingBatchBytes ? kLargeRewrites
                  : IsRemote(io_.root)       ? jobs.size()
                                             : 2 * Width(Bound::kCpu);
    ParallelFor(jobs.size(), Bound::kIo, most, [&](size_t i) {
      rewrites[i] = rewriting_ ? rewriting_(jobs[i]) : RewriteFiles(io_, planned_, jobs[i], stop_);
      Index(jobs[i], rewrites[i]);
    });
  }

  std::vector<Rewritten> Prepare(std::span<const Job> jobs) const {
    std::vector<Rewritten> rewrites(jobs.size());
    try {
      RewriteAll(jobs, rewrites);
      ThrowIfStopped(stop_);
      std::set<std::string_view> live;
      for (const TableFile& file : table_.files) live.insert(file.data.file_path);
      for (const Rewritten& rewritten : rewrites) {
        for (const auto& [input, remapping] : rewritten.remapping) {
          // If another compaction has replaced the input meanwhile, writers must follow that one's
          // remapping.
          if (live.contains(input)) remapping.Save(io_, id_, input);
        }
      }
    } catch (...) {
      Discard(rewrites);  // They may be what has filled the disk.
      throw;
    }
    return rewrites;
  }

  void Index(const Job& inputs, const Rewritten& rewritten) const {
    if (!key_) return;
    const KeySpec& key = *key_;
    auto indexed = [&](const TableFile& input) {
      return KeyIndex::IsCached(io_, id_, input.data, key);
    };
    if (std::ranges::none_of(inputs, indexed)) return;
    for (const iceberg::DataFile& output : rewritten.outputs) KeyIndex::Open(io_, id_, output, key);
  }

  // Moves to the front, and returns, the rewrites that can be committed with `update` at little
  // cost.
  std::span<const Rewritten> KeepUsable(const TableUpdate& update,
                                        std::vector<Rewritten>& rewrites) const {
    // The outputs might not meet the table's new requirements for its files.
    if (!Suits(planned_, update.table().metadata)) return {};
    if (DeletesOf(planned_) != Deletes::kRewrite) return rewrites;
    // If an input has left the table, its outputs must be rewritten without its rows while the
    // commit lock is held. That is done for only a limited number of rows.
    std::set<std::string_view> live;
    for (const TableFile& file : update.files()) live.insert(file.data.file_path);
    int64_t affordable = kRowGroupRows;
    auto unusable = std::ranges::partition(rewrites, [&](const Rewritten& rewritten) {
      auto is_live = [&](const std::string& input) { return live.contains(input); };
      if (std::ranges::all_of(std::views::keys(rewritten.remapping), is_live)) return true;
      for (const iceberg::DataFile& output : rewritten.outputs) affordable -= output.record_count;
      return affordable >= 0;
    });
    return {rewrites.begin(), unusable.begin()};
  }

  void Discard(std::span<const Rewritten> rewrites) const {
    for (const Rewritten& rewritten : rewrites) {
      for (const iceberg::DataFile& output : rewritten.outputs)
        io_.storage.Remove(output.file_path);
    }
  }

  Lake& lake_;
  const Files& io_;
  Table& table_;
  iceberg::TableMetadata planned_;
  std::string id_;
  std::optional<KeySpec> key_;
  std::stop_token stop_;
  Rewriting rewriting_;  // Set if another engine writes the files.
  std::function<void()> meanwhile_;
};

}  // namespace

CompactionCounts Compact(Lake& lake, Table& table, const CompactionPlan& plan,
                         const std::optional<KeySpec>& key, const std::stop_token& stop,
                         const std::function<void()>& meanwhile) {
  CompactionCounts counts;
  Compaction compaction(lake, table, key, stop);
  compaction.SetMeanwhile(meanwhile);
  compaction.Rewrite(JobsOf(table, plan), /*same_rows=*/true,
                     std::bind_front(Count, std::ref(counts)));

  // Delete files are merged last, because the rewrites have made some of their rows unnecessary.
  DeletesByFile merged;
  std::set<std::string> replaced;
  for (const std::string& name : plan.delete_files) {
    if (!table.deletes.contains(name) || table.deletes.at(name)->file.is_vector()) continue;
    replaced.insert(name);
    for (const auto& [path, rows] : table.deletes.at(name)->rows) merged[path] |= rows;
  }
  if (!replaced.empty()) compaction.AddPositionDeletes(merged, replaced, [](TableUpdate&) {});
  return counts;
}

CompactionCounts CommitRewrites(Lake& lake, const Table& planned, const CompactionPlan& plan,
                                const Rewriting& rewriting, const std::optional<KeySpec>& key,
                                const std::stop_token& stop) {
  std::vector<Job> jobs = JobsOf(planned, plan);
  Table table = planned;
  CompactionCounts counts;
  Compaction compaction(lake, table, key, stop, rewriting);
  for (std::span<const Job> rest = jobs; !rest.empty();) {
    state::LockGuard maintenance_lock = lake.catalog().locks().Take(
        table.entry.id, state::LockKind::kMaintenance, kLockPollInterval, stop);
    ThrowIfStopped(stop);
    CatchUp(lake, table);
    // After an erasure, carrying its deletes over would only hide the erased rows, and leave them
    // in the outputs.
    if (table.entry.erasure_epoch != planned.entry.erasure_epoch ||
        LastErasure(table.metadata) != LastErasure(planned.metadata))
      throw CommitConflict(table.entry);
    if (!maintenance_lock) continue;
    std::span<const Job> batch = rest.first(NextBatch(rest));
    rest = rest.subspan(batch.size());
    compaction.Rewrite(batch, /*same_rows=*/true, std::bind_front(Count, std::ref(counts)));
  }
  return counts;
}

std::optional<std::string> ObstacleToSpark(const iceberg::TableMetadata& table) {
  const std::vector<iceberg::Field>& fields = table.schema().fields;
  auto found = std::ranges::find_if(fields, HasTime);
  if (found == fields.end()) return std::nullopt;
  return std::format("column {} is of type {}, which Spark cannot read", found->name,
                     TypeName(found->type));
}

int64_t DeleteInBackground(Lake& lake, Table& table, const DeletesByFile& rows,
                           const std::stop_token& stop) {
  Deletes form = DeletesOf(table.metadata);
  // Deletes that need no position delete file: whole files, and deletion vectors.
  DeletesByFile direct;
  DeletesByFile partial;
  std::vector<Job> jobs;
  for (const TableFile& file : table.files) {
    auto found = rows.find(file.data.file_path);
    if (found == rows.end()) continue;
    bool whole = file.Remaining().isSubset(found->second);
    (whole || form == Deletes::kVectors ? direct : partial).insert(*found);
    if (!whole && form == Deletes::kRewrite)
      jobs.emplace_back(1, file).front().deleted |= found->second;
  }

  int64_t count = 0;
  Compaction compaction(lake, table, std::nullopt, stop);
  compaction.Rewrite(jobs, /*same_rows=*/false, [&](const Rewritten& rewritten) {
    count += static_cast<int64_t>(partial.at(rewritten.remapping.begin()->first).cardinality());
  });
  if (form == Deletes::kRewrite) partial.clear();
  int64_t in_commit = 0;
  auto delete_directly = [&](TableUpdate& update) {
    in_commit = 0;
    update.MarkRetention();
    for (size_t i = 0; i < update.files().size(); ++i) {
      const TableFile& file = update.files()[i];
      const std::string& path = file.data.file_path;
      if (!direct.contains(path) && !partial.contains(path)) continue;
      in_commit += static_cast<int64_t>(rows.at(path).cardinality());
      update.Delete(i, rows.at(path));
      // An empty remapping tells writers that the file's rows are gone, and have not moved.
      if (file.remaining_rows() == 0)
        RowRemapping().Save(lake.files(), update.table().entry.id, path);
    }
  };
  return count + (compaction.AddPositionDeletes(partial, {}, delete_directly) ? in_commit : 0);
}

}  // namespace tarn::lake
