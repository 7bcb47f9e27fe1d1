#include "lake/commit/external_commit.h"

#include <algorithm>

#include "core/thread_pool.h"
#include "iceberg/avro.h"

namespace tarn::lake {
namespace {

using iceberg::FileContent;

constexpr int64_t kOutsideFileBytes = 64 * kMegabyte;

size_t Checkers(const std::string& folder) { return IsRemote(folder) ? 16 : 1; }

Error Gone(const std::string& location) {
  return {ErrorKind::kConflict,
          location + " does not exist. An erasure or a clean-up may have removed it"};
}

std::string Read(const Storage& storage, const std::string& location) {
  std::optional<std::string> bytes = ReadOutsideFile(storage, location);
  if (!bytes) throw Gone(location);
  return std::move(*bytes);
}

void RequireFitsSync(const Table& table, const iceberg::DataFile& file) {
  auto refuse = [&](const std::string& cause) {
    throw Error(ErrorKind::kInvalidInput, file.file_path + " " + cause);
  };
  if (!file.file_path.starts_with(table.metadata.location + "/data/"))
    refuse("is not in the table's data folder");
  if (file.file_format != (file.is_vector() ? iceberg::kPuffin : iceberg::kParquet))
    refuse("is not a Parquet file");
  if (file.content == FileContent::kEqualityDeletes)
    refuse(
        "has equality deletes, which a synced table never has, because many readers refuse them");
  if (file.content == FileContent::kData) return;
  if (DeletesOf(table.metadata) == Deletes::kRewrite)
    refuse("is a delete file, and the table has `deletes: rewrite`. Use copy-on-write");
  if (table.metadata.has_row_lineage() && !file.is_vector())
    refuse("is a position delete file, and the table takes deletion vectors");
}

}  // namespace

std::optional<std::string> ReadOutsideFile(const Storage& storage,
                                           const std::string& location) try {
  std::optional<StoredFile> file = storage.Find(location);
  if (!file) return std::nullopt;
  if (file->bytes > kOutsideFileBytes)
    throw Error(ErrorKind::kInvalidInput, location + " has over 64 MB");
  return storage.Read(location);
} catch (const Error& error) {
  if (error.kind() == ErrorKind::kNotFound) return std::nullopt;
  // The storage has refused Tarn, not the engine, so the engine must not be told that it is denied.
  if (error.kind() == ErrorKind::kDenied)
    throw Error(ErrorKind::kInternal, error.what(), error.hint());
  throw;
}

void Bounds::Require(const Files& io, const std::string& location) const {
  if (IsInside(location, folder) || (external && io.IsExternal(location))) return;
  throw Error(ErrorKind::kDenied, location + " lies outside the table's folder " + folder);
}

void CheckSnapshotFiles(const Files& io, const Bounds& bounds,
                        const std::vector<std::string>& manifest_lists, const std::string& known) {
  if (manifest_lists.empty()) return;
  for (const std::string& list : manifest_lists) bounds.Require(io, list);
  std::set<std::string> seen;
  if (IsInside(known, bounds.folder) && io.storage.Exists(known)) {
    for (const auto& manifest : iceberg::DecodeManifestList(Read(io.storage, known)))
      seen.insert(manifest.manifest_path);
  }
  std::vector<std::string> added;
  for (const std::string& list : manifest_lists) {
    for (const iceberg::ManifestFile& manifest :
         iceberg::DecodeManifestList(Read(io.storage, list))) {
      if (!seen.insert(manifest.manifest_path).second) continue;
      bounds.Require(io, manifest.manifest_path);
      for (const Json& entry : avro::Decode(Read(io.storage, manifest.manifest_path)).records) {
        auto status = entry.at("status").get<iceberg::EntryStatus>();
        std::string file = entry.at("data_file").at("file_path");
        // Files marked as deleted are checked too, since an engine's snapshot expiry removes them.
        bounds.Require(io, file);
        if (status == iceberg::EntryStatus::kAdded && IsInside(file, bounds.folder))
          added.push_back(file);
      }
    }
  }
  ParallelFor(added.size(), Bound::kIo, Checkers(bounds.folder), [&](size_t i) {
    if (!io.storage.Exists(added[i])) throw Gone(added[i]);
  });
}

void CheckRows(Lake& lake, const state::TableEntry& base, const state::TableEntry& next) {
  std::shared_ptr<const ErasedKeys> erased_keys = lake.Erased(base.id);
  if (base.owner.empty() && erased_keys->empty()) return;
  const Storage& storage = lake.files().storage;
  Table before = LoadTable(lake.files(), base);
  Table after = LoadTable(lake.files(), next, &before);
  std::set<std::string> known;
  ForEachLive(before.manifests,
              [&](const iceberg::ManifestEntry& entry) { known.insert(entry.data_file.Name()); });
  Manifests manifests = after.manifests;
  for (const iceberg::Snapshot& snapshot : after.metadata.snapshots) {
    if (before.metadata.FindSnapshot(snapshot.snapshot_id) ||
        snapshot.snapshot_id == after.metadata.current_snapshot_id)
      continue;
    std::ranges::move(
        ReadManifests(storage, after.metadata, ReadManifestList(storage, snapshot), manifests),
        std::back_inserter(manifests));
  }
  std::vector<const iceberg::DataFile*> added;
  ForEachLive(manifests, [&](const iceberg::ManifestEntry& entry) {
    if (known.insert(entry.data_file.Name()).second) added.push_back(&entry.data_file);
  });

  KeyFilter erased(erased_keys, after.metadata.schema().fields);
  ParallelFor(added.size(), Bound::kIo, Checkers(next.location), [&](size_t i) {
    const iceberg::DataFile& file = *added[i];
    Bounds{.folder = next.location, .external = true}.Require(lake.files(), file.file_path);
    if (!base.owner.empty()) RequireFitsSync(after, file);
    if (!storage.Exists(file.file_path)) throw Gone(file.file_path);
    if (file.content != FileContent::kData) return;
    if (std::ranges::contains(std::views::values(ReadParquetColumns(storage, file.file_path)), -1))
      throw Error(ErrorKind::kInvalidInput, file.file_path + " has columns with no field id");
    if (erased.FindIn(storage, file).isEmpty()) return;
    if (IsInside(file.file_path, next.location)) storage.Remove(file.file_path);
    throw Error(ErrorKind::kInvalidInput, file.file_path + " has rows that have been erased");
  });
}

}  // namespace tarn::lake
