#include "lake/maintenance/reachability.h"

#include <set>

#include "core/thread_pool.h"
#include "lake/commit/delta_log.h"

namespace tarn::lake {
namespace {

using iceberg::ManifestFile;

// Limits how many manifests have their entries in memory together.
constexpr size_t kManifestsAtOnce = 32;

uint64_t Hash(const std::string& location) { return std::hash<std::string>()(Canonical(location)); }

std::vector<std::vector<ManifestFile>> ReadLists(const Storage& storage,
                                                 std::span<const iceberg::Snapshot> snapshots) {
  std::vector<std::vector<ManifestFile>> lists(snapshots.size());
  if (snapshots.empty()) return lists;
  ParallelFor(snapshots.size(), Bound::kIo,
              IsRemote(snapshots.front().manifest_list) ? snapshots.size() : 1,
              [&](size_t i) { lists[i] = ReadManifestList(storage, snapshots[i]); });
  return lists;
}

// Calls `visit` with the path of each manifest, and each file that is live in it.
void ForEachFile(const Storage& storage, const iceberg::TableMetadata& table,
                 const std::map<std::string, ManifestFile>& manifests, const Manifests& known,
                 bool delta, const auto& visit) {
  for (auto chunk : std::views::values(manifests) | std::views::chunk(kManifestsAtOnce)) {
    for (const auto& manifest :
         ReadManifests(storage, table, chunk | std::ranges::to<std::vector>(), known)) {
      const std::string& path = manifest->file.manifest_path;
      ForEachLive({manifest}, [&](const iceberg::ManifestEntry& entry) {
        const iceberg::DataFile& file = entry.data_file;
        visit(path, file.file_path);
        if (delta && file.is_vector()) visit(path, DeltaVectorFile(table, file.file_path));
      });
    }
  }
}

}  // namespace

void Reachability::Mark(const Storage& storage, const Table& table) {
  const iceberg::TableMetadata& metadata = table.metadata;
  // `*this` is replaced only at the end, so that a failure leaves no partial result.
  Reachability next;
  next.delta_ = HasDeltaLog(metadata);
  if (next.delta_ != delta_) *this = {};

  std::vector<iceberg::Snapshot> unread;
  for (const iceberg::Snapshot& snapshot : metadata.snapshots) {
    if (auto known = manifests_of_list_.find(snapshot.manifest_list);
        known != manifests_of_list_.end()) {
      next.manifests_of_list_.insert(*known);
    } else {
      unread.push_back(snapshot);
    }
  }
  std::map<std::string, ManifestFile> new_manifests;
  for (size_t i = 0; const auto& list : ReadLists(storage, unread)) {
    Hashes& hashes = next.manifests_of_list_[unread[i++].manifest_list];
    for (const ManifestFile& manifest : list) {
      hashes.push_back(Hash(manifest.manifest_path));
      if (!files_of_manifest_.contains(hashes.back()))
        new_manifests[manifest.manifest_path] = manifest;
    }
  }
  ForEachFile(storage, metadata, new_manifests, table.manifests, next.delta_,
              [&](const std::string& manifest, const std::string& file) {
                next.files_of_manifest_[Hash(manifest)].push_back(Hash(file));
              });

  next.marked_.insert(Hash(table.entry.metadata_location));
  for (const auto& entry : metadata.metadata_log) next.marked_.insert(Hash(entry.metadata_file));
  for (const std::string& file : metadata.StatisticsFiles()) next.marked_.insert(Hash(file));
  for (const auto& [list, manifests] : next.manifests_of_list_) {
    next.marked_.insert(Hash(list));
    for (uint64_t manifest : manifests) {
      if (!next.marked_.insert(manifest).second) continue;
      next.files_of_manifest_.insert(files_of_manifest_.extract(manifest));
      const Hashes& files = next.files_of_manifest_[manifest];
      next.marked_.insert(files.begin(), files.end());
    }
  }
  *this = std::move(next);
}

bool Reachability::Has(const std::string& location) const {
  return marked_.contains(Hash(location));
}

std::vector<std::string> Reachability::LeftBy(const Storage& storage,
                                              const iceberg::TableMetadata& table,
                                              std::span<const iceberg::Snapshot> snapshots) const {
  std::set<std::string> left;
  std::map<std::string, ManifestFile> manifests;
  for (size_t i = 0; const auto& list : ReadLists(storage, snapshots)) {
    left.insert(snapshots[i++].manifest_list);
    for (const ManifestFile& manifest : list) {
      if (Has(manifest.manifest_path)) continue;
      manifests[manifest.manifest_path] = manifest;
      left.insert(manifest.manifest_path);
    }
  }
  ForEachFile(storage, table, manifests, {}, delta_,
              [&](const std::string&, const std::string& file) { left.insert(file); });
  std::erase_if(left, [&](const std::string& location) {
    return Has(location) || !IsInside(location, table.location);
  });
  return {left.begin(), left.end()};
}

}  // namespace tarn::lake
