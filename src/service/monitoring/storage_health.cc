#include "service/monitoring/storage_health.h"

#include <format>
#include <mutex>

#include "core/thread_pool.h"

namespace tarn::service {
namespace {

constexpr Duration kMinProbeInterval{5000};
constexpr Duration kMinRemoteProbeInterval{60'000};
constexpr Duration kProbeIntervalPerTable{1000};

struct StorageProbe {
  SteadyClock::time_point valid_until;
  std::string refusal;
  std::vector<state::TableEntry> lost;
};

void ProbeMetadata(lake::Lake& lake, std::vector<state::TableEntry> entries, StorageProbe& probe) {
  lake.CheckStorage();
  std::erase_if(entries, [](const state::TableEntry& entry) { return !entry.managed; });
  ParallelFor(
      entries.size(), Bound::kIo, IsRemote(lake.files().root) ? entries.size() : 1, [&](size_t i) {
        std::optional<StoredFile> file = lake.files().storage.Find(entries[i].metadata_location);
        if (file && file->bytes > 0) entries[i].id.clear();
      });
  std::erase_if(entries, [](const state::TableEntry& entry) { return entry.id.empty(); });
  probe.lost = std::move(entries);
}

void ProbeMetadataBriefly(lake::LakeOptions options, std::vector<state::TableEntry> entries,
                          StorageProbe& probe) try {
  options.clouds.fails_fast = true;
  lake::Lake lake(options, state::Access::kRead);
  ProbeMetadata(lake, std::move(entries), probe);
} catch (const Error& error) {
  if (error.kind() == ErrorKind::kInvalidInput || error.kind() == ErrorKind::kNotFound)
    probe.refusal = error.Describe();
}

StorageProbe CachedProbe(const project::Project& project, lake::Lake& lake) {
  static std::mutex mutex;
  static std::map<std::string, StorageProbe> by_storage;
  std::unique_lock lock(mutex);
  StorageProbe& last = by_storage[project.lake.storage];
  if (SteadyClock::now() < last.valid_until) return last;
  std::vector<state::TableEntry> entries = lake.catalog().TablesAndViews();
  StorageProbe probe{
      .valid_until =
          SteadyClock::now() +
          std::max(IsRemote(project.lake.storage) ? kMinRemoteProbeInterval : kMinProbeInterval,
                   kProbeIntervalPerTable * std::ssize(entries))};
  last.valid_until = probe.valid_until;  // Other callers get the previous result meanwhile.
  lock.unlock();
  ProbeMetadataBriefly(project.lake, std::move(entries), probe);
  lock.lock();
  return last = probe;
}

StorageHealth HealthFrom(const StorageProbe& probe, lake::Lake& lake) {
  StorageHealth health{.refusal = lake.journal().KnownRefusal(lake.catalog())};
  if (health.refusal.empty()) health.refusal = probe.refusal;
  for (const state::TableEntry& entry : probe.lost) {
    // A commit may have replaced the metadata file since, which would explain its absence.
    std::optional<state::TableEntry> now = lake.catalog().FindTable(entry.id);
    if (!now || now->metadata_location != entry.metadata_location) continue;
    std::string remedy =
        entry.is_view ? "drop the view and create it again"
                      : std::format("run `tarn resync {}`",
                                    entry.owner.empty() ? entry.name.ToString() : entry.owner);
    health.lost_metadata[entry.name.ToString()] =
        std::format("its metadata file is lost: {}\n  Restore that file, or {}.",
                    entry.metadata_location, remedy);
  }
  return health;
}

}  // namespace

StorageHealth ReadStorageHealth(const project::Project& project, lake::Lake& lake) {
  return HealthFrom(CachedProbe(project, lake), lake);
}

std::map<std::string, std::string> FindLostMetadata(lake::Lake& lake) try {
  StorageProbe probe;
  ProbeMetadata(lake, lake.catalog().TablesAndViews(), probe);
  return HealthFrom(probe, lake).lost_metadata;
} catch (const Error&) {
  return {};
}

}  // namespace tarn::service
