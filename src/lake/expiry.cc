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

// How far the storage's clock is behind this machine's, beyond the margin.
int64_t ClockLag(const Storage& storage, const std::string& folder) {
  std::string probe = folder + "/metadata/clock";
  int64_t now = NowMillis();
  storage.WriteAtomically(probe, "-");
  std::optional<StoredFile> written = storage.Find(probe);
  storage.Remove(probe);
  return std::max<int64_t>(
      0, now - ClockMargin(folder) - (Required(written).modified_micros / kMicrosPerMilli));
}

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

// Old metadata files, and with `orphans` any other files, that the marked `table` does not lead to.
// Whatever was written since `unused_since` may be on its way into a commit.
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
    if (slack > 0 && !lag) lag = ClockLag(storage, folder);
    return slack > lag.value_or(0);
  };

  std::vector<std::string> unnamed;
  for (const StoredFile& file : files) {
    // By its number too, so that no clock can make the next version look old.
    bool replaced = file.location.ends_with(".metadata.json") &&
                    MetadataNumber(file.location) < MetadataNumber(table.entry.metadata_location);
    Duration age = replaced ? lake.history().recent() : lake.history().keep_orphans;
    if ((orphans || replaced) && !marked.Has(file.location) && is_older(file, age)) {
      unnamed.push_back(file.location);
    }
  }
  return unnamed;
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
  Json references = table.other.value("refs", Json::object());
  references.erase("main");  // It is as it was read, and `current_snapshot_id` has moved on.
  for (const Json& reference : references)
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
  try {
    keep.from_sequence = TrimDeltaLog(lake, table, keep.all_since * kMicrosPerMilli);
  } catch (const Error& error) {
    // A log that another writer has broken holds nothing back. Updating it says what is wrong.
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
    Amend(lake, table, [&](Draft& draft) { draft.Expire(ids, log_since); }, stop);
  }
  TidyCache(lake.files().cache, table, keep.pinned_since, now_millis);
  if (ids.empty() && !orphans) return {};

  reachability.Mark(storage, table);
  std::vector<std::string> garbage = reachability.LeftBy(storage, table.metadata, expired);
  int64_t unused_since = std::min(now_millis, keep.pinned_since.value_or(now_millis));
  std::ranges::move(FindUnnamed(lake, table, reachability, orphans, unused_since),
                    std::back_inserter(garbage));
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
  bool log_is_clean = true;
  try {
    UpdateDeltaLog(lake, *table);
    TrimDeltaLog(lake, *table, std::numeric_limits<int64_t>::max());
  } catch (const Error& error) {
    if (error.retryable()) throw;
    log_is_clean = false;
  }

  Reachability reachability;
  reachability.Mark(io.storage, *table);
  std::string log = std::format("{}/{}/", table->metadata.location, delta::kLogFolder);
  std::vector<std::string> garbage;
  for (StoredFile& file : io.storage.List(table->metadata.location)) {
    bool in_log =
        log_is_clean && file.location.starts_with(log) && !file.location.ends_with(".tmp");
    if (!in_log && !reachability.Has(file.location)) garbage.push_back(std::move(file.location));
  }
  io.storage.RemoveAll(garbage);
  io.cache.RemoveFolder(table_id);
  io.cache.RemoveFolder(kBlocksFolder);
}

}  // namespace tarn::lake
