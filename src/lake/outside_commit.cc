#include "lake/outside_commit.h"

#include <algorithm>

#include "core/threads.h"
#include "iceberg/avro.h"

namespace tarn::lake {
namespace {

using iceberg::FileContent;

size_t Checkers(const std::string& folder) { return IsRemote(folder) ? 16 : 1; }

Error Gone(const std::string& location) {
  return {ErrorKind::kConflict,
          location + " does not exist. An erasure or a clean-up may have removed it"};
}

// From the storage itself, since the cache may have what is gone.
std::string Read(const Storage& storage, const std::string& location) try {
  return storage.Read(location);
} catch (const Error& error) {
  if (error.kind() == ErrorKind::kNotFound) throw Gone(location);
  throw error.retryable() ? error : Error(ErrorKind::kInternal, error.what());
}

void RequireFitsSync(const Table& table, const iceberg::DataFile& file) {
  auto refuse = [&](const std::string& cause) {
    throw Error(ErrorKind::kInvalidInput, file.file_path + " " + cause);
  };
  if (!file.file_path.starts_with(table.metadata.location + "/data/"))
    refuse("is not in the table's data folder");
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
        if (status != iceberg::EntryStatus::kDeleted) bounds.Require(io, file);
        if (status == iceberg::EntryStatus::kAdded && IsInside(file, bounds.folder))
          added.push_back(file);
      }
    }
  }
  ParallelFor(added.size(), Checkers(bounds.folder), [&](size_t i) {
    if (!io.storage.Exists(added[i])) throw Gone(added[i]);
  });
}

void CheckRows(Lake& lake, const catalog::TableEntry& base, const catalog::TableEntry& next) {
  std::shared_ptr<const ErasedKeys> erased_keys = lake.Erased(base.id);
  if (base.owner.empty() && erased_keys->hashes.empty()) return;
  const Storage& storage = lake.files().storage;
  Table before = LoadTable(lake.files(), base);
  Table after = LoadTable(lake.files(), next, &before);
  std::set<std::string> known;
  ForEachLive(before.manifests,
              [&](const iceberg::ManifestEntry& entry) { known.insert(entry.data_file.Name()); });
  std::vector<const iceberg::DataFile*> added;
  ForEachLive(after.manifests, [&](const iceberg::ManifestEntry& entry) {
    if (!known.contains(entry.data_file.Name())) added.push_back(&entry.data_file);
  });

  KeyFilter erased(erased_keys, after.metadata.schema().fields);
  ParallelFor(added.size(), Checkers(next.location), [&](size_t i) {
    const iceberg::DataFile& file = *added[i];
    if (!base.owner.empty()) RequireFitsSync(after, file);
    if (!storage.Exists(file.file_path)) throw Gone(file.file_path);
    if (file.content != FileContent::kData) return;
    if (std::ranges::contains(std::views::values(ReadParquetColumns(storage, file.file_path)), -1))
      throw Error(ErrorKind::kInvalidInput, file.file_path + " has columns with no field id");
    if (!erased.FindIn(storage, file).isEmpty())
      throw Error(ErrorKind::kInvalidInput, file.file_path + " has rows that have been erased");
  });
}

}  // namespace tarn::lake
