#include "lake/maintenance/expire_snapshots.h"

#include <algorithm>
#include <format>
#include <mutex>

#include "core/error.h"
#include "core/log.h"
#include "delta/log_files.h"
#include "lake/commit/delta_log.h"
#include "lake/commit/transaction.h"
#include "lake/erasure/lineage.h"
#include "lake/maintenance/maintenance_lock.h"
#include "lake/maintenance/restore_points.h"
#include "lake/read/change_feed.h"
#include "lake/table/future_times.h"
#include "state/age_clock.h"
#include "state/dropped_tables.h"
#include "state/privacy/removals.h"

namespace tarn::lake {
namespace {

using iceberg::Snapshot;

constexpr int64_t kMillisPerHour = 3'600'000;
constexpr int64_t kMillisPerMinute = 60'000;
constexpr Duration kPurgeTimeout = std::chrono::seconds(30);
constexpr Duration kClockReadingLife = std::chrono::seconds(10);

// How much earlier than this machine's clock a new file's time may be.
int64_t ClockMargin(const std::string& location) { return IsRemote(location) ? 5000 : 20; }

// The time on the storage's clock, or a little less. Reading an object store's clock takes three
// requests, so the tables of a lake share a recent reading.
int64_t RecentStorageMillis(const Files& io, const std::string& folder) {
  if (!IsRemote(folder) || !IsInside(folder, io.root)) return StorageMillis(io.storage, folder);
  static std::mutex mutex;
  static std::map<std::string, std::pair<int64_t, SteadyClock::time_point>> readings;
  std::scoped_lock lock(mutex);
  auto& [millis, read_at] = readings[io.root];
  if (millis == 0 || SteadyClock::now() - read_at > kClockReadingLife) {
    millis = StorageMillis(io.storage, folder);
    read_at = SteadyClock::now();
  }
  return millis + std::chrono::floor<Duration>(SteadyClock::now() - read_at).count();
}

// How far the storage's clock is behind this machine's, beyond the margin.
int64_t ClockLag(const Files& io, const std::string& folder) {
  int64_t now = NowMillis();
  return std::max<int64_t>(0, now - ClockMargin(folder) - RecentStorageMillis(io, folder));
}

// A time just before the oldest version that a reader may have seen at `millis`. A version gets its
// timestamp before it is committed, so the reader saw either the last version dated before
// `millis`, or the one before that.
int64_t SeenAt(const iceberg::TableMetadata& table, int64_t millis) {
  const auto& log = table.metadata_log;
  if (table.last_updated_ms <= millis) return table.last_updated_ms - 1;
  auto after = std::ranges::upper_bound(log, millis, {}, &iceberg::MetadataLogEntry::timestamp_ms);
  return after == log.begin() ? millis : std::prev(after)->timestamp_ms - 1;
}

// The snapshots of the main branch, each with the time at which it became current. Expiring a
// snapshot truncates the snapshot log, so snapshots from before the log are ordered by sequence
// number.
std::vector<iceberg::SnapshotLogEntry> MainLine(const iceberg::TableMetadata& table) {
  const auto& log = table.snapshot_log;
  const Snapshot* first = log.empty() ? nullptr : table.FindSnapshot(log.front().snapshot_id);
  std::multimap<int64_t, iceberg::SnapshotLogEntry> earlier;
  for (const Snapshot& snapshot : table.snapshots) {
    if (!first || snapshot.sequence_number < first->sequence_number)
      earlier.insert(
          {snapshot.sequence_number,
           {.timestamp_ms = snapshot.timestamp_ms, .snapshot_id = snapshot.snapshot_id}});
  }
  auto line = std::views::values(earlier) | std::ranges::to<std::vector>();
  line.insert(line.end(), log.begin(), log.end());
  return line;
}

// Removes the cache entries of files that have left the table. Only writers that started before
// then can still need them.
void TidyCache(const Cache& cache, const Table& table, std::optional<int64_t> pinned_since,
               int64_t now_millis) {
  std::set<std::string> live;
  ForEachLive(table.manifests, [&](const iceberg::ManifestEntry& entry) {
    live.insert(Files::CacheName(table.entry.id, entry.data_file.file_path, ""));
  });
  int64_t before = pinned_since ? *pinned_since - kMillisPerMinute : now_millis;
  for (const StoredFile& entry : cache.List(table.entry.id)) {
    std::string of_file = entry.location.substr(0, entry.location.find('.') + 1);
    if (!of_file.ends_with("/.") && !live.contains(of_file) &&
        entry.modified_micros / kMicrosPerMilli < before - ClockMargin("")) {
      cache.Remove(entry.location);
    }
  }
}

// Finds old metadata files, and with `orphans` any other files, that are not reachable from
// `table`. A file written since `unused_since` is kept, because it may be part of a commit in
// progress.
std::vector<std::string> FindUnnamed(Lake& lake, const Table& table, const Reachability& marked,
                                     bool orphans, int64_t unused_since) {
  const Storage& storage = lake.files().storage;
  const std::string& folder = table.metadata.location;
  std::vector<StoredFile> files = storage.List(folder + "/metadata");
  if (orphans) std::ranges::move(storage.List(folder + "/data"), std::back_inserter(files));
  unused_since -= ClockMargin(folder);
  std::optional<int64_t> lag;
  auto is_older = [&](const StoredFile& file, Duration age) {
    int64_t slack = unused_since - age.count() - (file.modified_micros / kMicrosPerMilli);
    if (slack > 0 && !lag) lag = ClockLag(lake.files(), folder);
    return slack > lag.value_or(0);
  };

  std::vector<std::string> unnamed;
  for (const StoredFile& file : files) {
    // Compares the version number too, so that a wrong clock cannot make the next version look old.
    bool replaced = file.location.ends_with(".metadata.json") &&
                    MetadataNumber(file.location) < MetadataNumber(table.entry.metadata_location);
    Duration age = replaced ? lake.history().recent() : lake.history().keep_orphans;
    if ((orphans || replaced) && !marked.Has(file.location) && is_older(file, age)) {
      unnamed.push_back(file.location);
    }
  }
  return unnamed;
}

bool IsInUse(Lake& lake, const state::Leftover& leftover) {
  std::optional<int64_t> pinned_since = lake.catalog().locks().OldestPin(leftover.table_id);
  return pinned_since && *pinned_since <= leftover.dropped_millis;
}

}  // namespace

std::set<int64_t> Expired(const iceberg::TableMetadata& table, const Keep& keep) {
  std::vector<iceberg::SnapshotLogEntry> line = MainLine(table);
  std::map<int64_t, bool> needed;
  for (size_t i = 0; i + 1 < line.size(); ++i) {
    int64_t replaced = line[i + 1].timestamp_ms;
    bool last_of_hour = replaced / kMillisPerHour != line[i].timestamp_ms / kMillisPerHour;
    // A snapshot gets its timestamp before it is committed, so a reader may still have seen this
    // one after its successor's time.
    bool pinned = keep.pinned_since &&
                  (i + 2 == line.size() || line[i + 2].timestamp_ms >= *keep.pinned_since);
    needed[line[i].snapshot_id] |=
        pinned ||
        replaced > (last_of_hour ? std::min(keep.all_since, keep.hourly_since) : keep.all_since);
  }
  std::set<int64_t> expired;
  for (const Snapshot& snapshot : table.snapshots) {
    // A snapshot that is staged or on another branch stays for the whole history period.
    bool recent = snapshot.timestamp_ms > std::min(keep.all_since, keep.hourly_since);
    if (!needed.try_emplace(snapshot.snapshot_id, recent).first->second &&
        snapshot.sequence_number < keep.from_sequence)
      expired.insert(snapshot.snapshot_id);
  }
  if (table.current_snapshot_id) expired.erase(*table.current_snapshot_id);
  for (int64_t id : keep.restore_points) expired.erase(id);
  for (const state::ConsumerOffset& offset : keep.offsets) {
    for (int64_t id : NeededBy(offset, table, keep.changes_since)) expired.erase(id);
  }
  Json references = table.other.value("refs", Json::object());
  // This entry is stale: `current_snapshot_id` has moved on since it was read.
  references.erase("main");
  for (const Json& reference : references)
    expired.erase(reference.at("snapshot-id").get<int64_t>());
  return expired;
}

int64_t NextExpiry(const iceberg::TableMetadata& table, const Keep& keep, const History& history,
                   int64_t now_millis) {
  Keep by_age{.all_since = keep.all_since,
              .hourly_since = keep.hourly_since,
              .restore_points = keep.restore_points};
  if (!Expired(table, by_age).empty()) return now_millis;
  int64_t next = std::numeric_limits<int64_t>::max();
  if (table.snapshots.size() < 2) return next;
  auto consider = [&](int64_t millis) {
    for (Duration age : {history.recent(), history.keep_history}) {
      if (millis + age.count() >= now_millis) next = std::min(next, millis + age.count());
    }
  };
  for (const Snapshot& snapshot : table.snapshots) consider(snapshot.timestamp_ms);
  for (const iceberg::SnapshotLogEntry& entry : table.snapshot_log) consider(entry.timestamp_ms);
  return next;
}

ExpiryCounts Expire(Lake& lake, Table& table, Reachability& reachability, bool orphans,
                    int64_t now_millis, const std::stop_token& stop) {
  const Storage& storage = lake.files().storage;
  const History& history = lake.history();
  state::AgeClock clock(lake.catalog(), history.keep_history, now_millis);
  // Anyone who takes a pin after this sees `table` or a later version, and writes only files newer
  // than `now_millis`.
  Keep keep{.all_since = clock.Cutoff(history.recent()),
            .hourly_since = clock.Cutoff(history.keep_history),
            .pinned_since = lake.catalog().locks().OldestPin(table.entry.id),
            .changes_since = clock.Cutoff(history.keep_changes)};
  // A model's table has no restore points. It follows from its inputs, so users restore those.
  if (!table.entry.is_derived())
    keep.restore_points =
        RestorePoints(table.metadata, !table.entry.owner.empty(), keep.hourly_since);
  // Offsets are read after pins, because a consumer stores its offset before it releases its pin.
  keep.offsets = OffsetsOn(lake.catalog(), table.entry.id);
  try {
    keep.from_sequence = TrimDeltaLog(lake, table, keep.all_since * kMicrosPerMilli);
  } catch (const Error& error) {
    // A Delta log that another writer has broken keeps no snapshot. UpdateDeltaLog reports the
    // problem.
    if (error.kind() != ErrorKind::kInvalidInput) throw;
  }
  std::set<int64_t> ids = Expired(table.metadata, keep);
  auto expired = table.metadata.snapshots | std::views::filter([&](const Snapshot& snapshot) {
                   return ids.contains(snapshot.snapshot_id);
                 }) |
                 std::ranges::to<std::vector>();
  if (ids.empty()) {
    CatchUp(lake, table);
  } else {
    int64_t log_since = keep.all_since;
    if (keep.pinned_since)
      log_since = std::min(log_since, SeenAt(table.metadata, *keep.pinned_since));
    auto expire = [&](TableUpdate& update) {
      // An engine may have tagged one of the snapshots meanwhile, or rolled back to it.
      std::set<int64_t> still = Expired(update.table().metadata, keep);
      std::erase_if(ids, [&](int64_t id) { return !still.contains(id); });
      std::erase_if(expired,
                    [&](const Snapshot& snapshot) { return !ids.contains(snapshot.snapshot_id); });
      update.Expire(ids, log_since);
    };
    CommitWithRetry(lake, table, expire, stop);
  }
  TidyCache(lake.files().cache, table, keep.pinned_since, now_millis);
  ExpiryCounts counts{.snapshots_expired = std::ssize(ids),
                      .next_millis = NextExpiry(table.metadata, keep, history, now_millis)};
  if (ids.empty() && !orphans) return counts;

  reachability.Mark(storage, table);
  std::vector<std::string> garbage = reachability.LeftBy(storage, table.metadata, expired);
  int64_t unused_since = std::min(now_millis, keep.pinned_since.value_or(now_millis));
  std::ranges::move(FindUnnamed(lake, table, reachability, orphans, unused_since),
                    std::back_inserter(garbage));
  std::ranges::sort(garbage);
  garbage.erase(std::ranges::unique(garbage).begin(), garbage.end());
  if (garbage.empty()) return counts;
  lake.journal().CatchUp(lake.catalog());
  storage.RemoveAll(garbage);
  counts.files_removed = std::ssize(garbage);
  return counts;
}

int64_t RemoveUnneeded(Lake& lake, const std::string& table_id,
                       const std::vector<StoredFile>& candidates, bool trim_delta_log) {
  const Files& io = lake.files();
  state::Locks& locks = lake.catalog().locks();
  state::LockGuard log_lock = locks.Take(table_id, state::LockKind::kDeltaLog, kPurgeTimeout);
  // An engine's commit checks that its files exist while it holds the commit lock.
  state::LockGuard commit_lock = locks.Take(table_id, state::LockKind::kCommit, kPurgeTimeout);
  if (!log_lock || !commit_lock)
    throw Error(ErrorKind::kTransient,
                "timed out waiting for another process to finish its commit");
  std::optional<Table> table = lake.Load(table_id);
  if (!table) return 0;
  bool log_is_clean = HasDeltaLog(table->metadata);
  try {
    UpdateDeltaLog(lake, *table);
    if (trim_delta_log) TrimDeltaLog(lake, *table, std::numeric_limits<int64_t>::max());
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInvalidInput) throw;
    log_is_clean = false;
  }

  Reachability reachability;
  reachability.Mark(io.storage, *table);
  std::string log = std::format("{}/{}", table->entry.location, delta::kLogFolder);
  std::vector<std::string> garbage;
  for (const StoredFile& file : candidates) {
    bool in_log = log_is_clean && IsInside(file.location, log) && !file.location.ends_with(".tmp");
    if (IsInside(file.location, table->entry.location) && !in_log &&
        !reachability.Has(file.location))
      garbage.push_back(file.location);
  }
  lake.journal().CatchUp(lake.catalog());
  io.storage.RemoveAll(garbage);
  lake.PurgeCaches(table_id);
  return std::ssize(garbage);
}

void PurgeTable(Lake& lake, const std::string& table_id, bool lost_values) {
  state::LockGuard maintenance_lock =
      DemandMaintenanceLock(lake.catalog().locks(), table_id, Duration::max());
  std::optional<state::TableEntry> entry = lake.catalog().FindTable(table_id);
  if (entry)
    RemoveUnneeded(lake, table_id, lake.files().storage.List(entry->location),
                   /*trim_delta_log=*/true);
  if (!lost_values) return PurgeLeftovers(lake, table_id);
  CountPolicyChange(lake.catalog(), entry.value_or(state::TableEntry{.id = table_id}));
  PurgeRelatedDrops(lake, table_id);
}

void PurgeLeftovers(Lake& lake, const std::string& table_id) {
  MarkLeftoversForPurge(lake.catalog(), table_id);
  for (const state::Leftover& leftover : Leftovers(lake.catalog())) {
    // Other tables' leftovers count too, because a rebuilt table has a different id from the one
    // that it replaced.
    if (leftover.table_id != table_id &&
        (leftover.can_undrop || !leftover.purge || IsInUse(lake, leftover)))
      continue;
    if (leftover.purge) {
      SweepLeftover(lake, leftover);
    } else if (auto taker = lake.catalog().FindOverlapping(leftover.location, table_id)) {
      LogWarning(
          std::format("{} has the files of the table from before it was dropped, and keeps them",
                      taker->name.ToString()));
    }
  }
}

void SweepLeftovers(Lake& lake) {
  const History& history = lake.history();
  state::AgeClock clock(lake.catalog(), history.keep_history);
  RedateLeftovers(lake.catalog(), NowMillis() + state::kLongestTrustedJump.count());
  ReleaseDroppedTables(lake.catalog(), clock.Cutoff(history.keep_history));
  for (const state::Leftover& leftover : Leftovers(lake.catalog())) {
    if (!leftover.purge || leftover.can_undrop) continue;
    bool may_be_read =
        leftover.patient &&
        (leftover.dropped_millis > clock.Cutoff(history.recent()) || IsInUse(lake, leftover));
    if (!may_be_read) SweepLeftover(lake, leftover);
  }
}

void SweepLeftover(Lake& lake, const state::Leftover& leftover) {
  state::Catalog& catalog = lake.catalog();
  // Holds the folder's lock, because a new table may take the folder once it is off the list.
  state::LockGuard maintenance_lock =
      catalog.locks().Take(leftover.location, state::LockKind::kMaintenance, kPurgeTimeout);
  if (!maintenance_lock)
    throw Error(ErrorKind::kTransient, "another process is purging " + leftover.location);
  // Releases the table first, so that UNDROP either has already taken it off the list, or no longer
  // can.
  ReleaseDroppedTable(catalog, leftover.location);
  if (!std::ranges::contains(Leftovers(catalog), leftover.location, &state::Leftover::location))
    return;
  // Anyone who was working on the table when it was dropped may still add files.
  bool at_rest =
      !catalog.locks().HasOwnPin(leftover.location) && !IsInUse(lake, leftover) &&
      catalog.locks().Take(leftover.table_id, state::LockKind::kMaintenance, Duration(0));
  lake.journal().CatchUp(catalog);
  lake.RemoveFolder(leftover.location);
  if (!catalog.FindTable(leftover.table_id)) lake.files().cache.RemoveFolder(leftover.table_id);
  if (at_rest) RemoveLeftover(catalog, leftover.location);
}

}  // namespace tarn::lake
