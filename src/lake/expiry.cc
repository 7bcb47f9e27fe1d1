#include "lake/expiry.h"

#include <algorithm>
#include <format>

#include "core/error.h"
#include "delta/log_files.h"
#include "lake/delta_log.h"
#include "lake/transaction.h"
#include "storage/cached_file.h"

namespace tarn::lake {
namespace {

using iceberg::Snapshot;

constexpr int64_t kMillisPerHour = 3'600'000;
constexpr int64_t kMillisPerMinute = 60'000;

// How much earlier than this machine's clock a new file's time may be.
int64_t ClockMargin(const std::string& location) { return IsRemote(location) ? 5000 : 20; }

// A version has its time before it is committed. So whoever looked at some time saw either the last
// version from before then, or the one before that.
int64_t SeenAt(const iceberg::TableMetadata& table, int64_t millis) {
  const auto& log = table.metadata_log;
  if (table.last_updated_ms <= millis) return table.last_updated_ms - 1;
  auto after = std::ranges::upper_bound(log, millis, {}, &iceberg::MetadataLogEntry::timestamp_ms);
  return after == log.begin() ? millis : std::prev(after)->timestamp_ms - 1;
}

// What is derived from files that have left the table is of use only to writers from before that.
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

}  // namespace

std::set<int64_t> Expired(const iceberg::TableMetadata& table, const Keep& keep) {
  std::vector<const Snapshot*> snapshots;
  snapshots.reserve(table.snapshots.size());
  for (const Snapshot& snapshot : table.snapshots) snapshots.push_back(&snapshot);
  std::ranges::sort(snapshots, {}, &Snapshot::sequence_number);

  std::set<int64_t> expired;
  for (size_t i = 0; i + 1 < snapshots.size(); ++i) {
    const Snapshot& snapshot = *snapshots[i];
    int64_t replaced = snapshots[i + 1]->timestamp_ms;
    bool last_of_hour = replaced / kMillisPerHour != snapshot.timestamp_ms / kMillisPerHour;
    // Its successor has its time before it is committed, and so may not have been yet.
    bool pinned = keep.pinned_since && (i + 2 == snapshots.size() ||
                                        snapshots[i + 2]->timestamp_ms >= *keep.pinned_since);
    if (replaced <= (last_of_hour ? std::min(keep.all_since, keep.hourly_since) : keep.all_since) &&
        !pinned && snapshot.sequence_number < keep.from_sequence) {
      expired.insert(snapshot.snapshot_id);
    }
  }
  if (table.current_snapshot_id) expired.erase(*table.current_snapshot_id);
  for (const Json& reference : table.other.value("refs", Json::object()))
    expired.erase(reference.at("snapshot-id").get<int64_t>());
  return expired;
}

ExpiryCounts Expire(Lake& lake, Table& table, Reachability& reachability, bool orphans,
                    int64_t now_millis, const std::stop_token& stop) {
  const Storage& storage = lake.files().storage;
  const History& history = lake.history();
  // Whoever pins after this sees `table` or a later version, and writes files from after `now`.
  Keep keep{.all_since = now_millis - history.recent().count(),
            .hourly_since = now_millis - history.keep_history.count(),
            .pinned_since = lake.catalog().locks().OldestPin(table.entry.id)};
  keep.from_sequence = TrimDeltaLog(lake, table, keep.all_since * kMicrosPerMilli);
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
    Amend(lake, table, [&](Draft& draft) { draft.Expire(ids, log_since); }, stop);
  }
  TidyCache(lake.files().cache, table, keep.pinned_since, now_millis);
  if (ids.empty() && !orphans) return {};

  reachability.Mark(storage, table);
  std::vector<std::string> garbage = reachability.LeftBy(storage, table.metadata, expired);
  const std::string& folder = table.metadata.location;
  std::vector<StoredFile> files = storage.List(folder + "/metadata");
  if (orphans) std::ranges::move(storage.List(folder + "/data"), std::back_inserter(files));
  int64_t unused_since =
      std::min(now_millis, keep.pinned_since.value_or(now_millis)) - ClockMargin(folder);
  for (const StoredFile& file : files) {
    bool is_metadata = file.location.ends_with(".metadata.json");
    Duration age = is_metadata ? history.recent() : history.keep_orphans;
    if ((orphans || is_metadata) && !reachability.Has(file.location) &&
        file.modified_micros / kMicrosPerMilli < unused_since - age.count()) {
      garbage.push_back(file.location);
    }
  }
  std::ranges::sort(garbage);
  garbage.erase(std::ranges::unique(garbage).begin(), garbage.end());
  storage.RemoveAll(garbage);
  return {.snapshots_expired = std::ssize(ids), .files_removed = std::ssize(garbage)};
}

void PurgeTable(Lake& lake, const std::string& table_id) {
  const Files& io = lake.files();
  catalog::TableLocks& locks = lake.catalog().locks();
  catalog::Hold duty = locks.Take(table_id, catalog::Duty::kMaintenance, Duration::max());
  catalog::Hold log_duty = locks.Take(table_id, catalog::Duty::kDeltaLog, Duration::max());
  std::optional<Table> table = lake.Load(table_id);
  if (!table) return;
  UpdateDeltaLog(lake, *table);
  TrimDeltaLog(lake, *table, std::numeric_limits<int64_t>::max());

  Reachability reachability;
  reachability.Mark(io.storage, *table);
  std::string log = std::format("{}/{}/", table->metadata.location, delta::kLogFolder);
  std::vector<std::string> garbage;
  for (StoredFile& file : io.storage.List(table->metadata.location)) {
    bool in_log = file.location.starts_with(log) && !file.location.ends_with(".tmp");
    if (!in_log && !reachability.Has(file.location)) garbage.push_back(std::move(file.location));
  }
  io.storage.RemoveAll(garbage);
  io.cache.RemoveFolder(table_id);
  io.cache.RemoveFolder(kBlocksFolder);
}

}  // namespace tarn::lake
