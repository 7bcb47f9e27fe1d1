#include "lake/snapshot_writer.h"

#include <algorithm>
#include <format>

#include "core/crypto.h"

namespace tarn::lake {
namespace {

using iceberg::EntryStatus;
using iceberg::ManifestContent;
using iceberg::ManifestEntry;

// One manifest is written for each partition spec and content.
using NewManifests = std::map<std::pair<int, ManifestContent>, std::vector<ManifestEntry>>;

void Place(NewManifests& manifests, ManifestEntry entry) {
  const iceberg::DataFile& file = entry.data_file;
  auto content = file.content == iceberg::FileContent::kData ? ManifestContent::kData
                                                             : ManifestContent::kDeletes;
  manifests[{file.partition.spec_id, content}].push_back(std::move(entry));
}

// Moves the live entries of every manifest that loses a file into `fresh`, and drops the manifest.
// One with no live entries has served its snapshot, and goes too.
void TakeApart(Table& table, const std::set<std::string>& removed, int64_t snapshot_id,
               NewManifests& fresh) {
  std::erase_if(table.manifests, [&](const std::shared_ptr<const Manifest>& manifest) {
    auto live = manifest->entries | std::views::filter([](const ManifestEntry& entry) {
                  return entry.status != EntryStatus::kDeleted;
                });
    auto is_removed = [&](const ManifestEntry& entry) {
      return removed.contains(entry.data_file.file_path);
    };
    if (!live.empty() && std::ranges::none_of(live, is_removed)) return false;
    for (ManifestEntry entry : live) {
      entry.status = is_removed(entry) ? EntryStatus::kDeleted : EntryStatus::kExisting;
      if (is_removed(entry)) entry.snapshot_id = snapshot_id;
      Place(fresh, std::move(entry));
    }
    return true;
  });
}

std::map<std::string, std::string> Summarize(const NewManifests& fresh, const Table& table) {
  std::map<std::string, int64_t> counts;
  for (const auto& [group, entries] : fresh) {
    bool data = group.second == ManifestContent::kData;
    for (const ManifestEntry& entry : entries) {
      if (entry.status == EntryStatus::kExisting) continue;
      bool added = entry.status == EntryStatus::kAdded;
      std::string verb = added ? "added" : "removed";
      counts[verb + "-files-size"] += entry.data_file.file_size_in_bytes;
      if (data && !added) verb = "deleted";
      counts[verb + (data ? "-data-files" : "-delete-files")] += 1;
      counts[verb + (data ? "-records" : "-position-deletes")] += entry.data_file.record_count;
    }
  }
  std::map<std::string, std::string> summary = {{"operation", "append"}};
  if (counts.contains("deleted-data-files") || counts.contains("added-delete-files")) {
    summary["operation"] = counts.contains("added-data-files") ? "overwrite" : "delete";
  }
  TableTotals totals = Totals(table);
  counts.insert({{"total-data-files", totals.data_files},
                 {"total-delete-files", totals.delete_files},
                 {"total-records", totals.records},
                 {"total-files-size", totals.bytes},
                 {"total-position-deletes", totals.position_deletes},
                 {"total-equality-deletes", 0}});
  for (const auto& [name, count] : counts) summary[name] = std::to_string(count);
  return summary;
}

iceberg::TableMetadata FileListTable() { return {.schemas = {iceberg::Schema{}}}; }

}  // namespace

void WriteSnapshot(const Storage& storage, const FileChanges& changes, Table& table) {
  iceberg::TableMetadata& metadata = table.metadata;
  iceberg::Snapshot snapshot{.snapshot_id = RandomPositiveInt64(),
                             .parent_snapshot_id = metadata.current_snapshot_id,
                             .sequence_number = metadata.last_sequence_number + 1,
                             .timestamp_ms = metadata.last_updated_ms,
                             .schema_id = metadata.current_schema_id};
  NewManifests fresh;
  TakeApart(table, changes.removed, snapshot.snapshot_id, fresh);
  for (const iceberg::DataFile& file : changes.added) {
    Place(fresh, {.snapshot_id = snapshot.snapshot_id,
                  .sequence_number = snapshot.sequence_number,
                  .file_sequence_number = snapshot.sequence_number,
                  .data_file = file});
  }

  std::string commit = RandomUuid();
  for (int number = 0; const auto& [group, entries] : fresh) {
    iceberg::ManifestFile file{.manifest_path = std::format("{}/metadata/{}-m{}.avro",
                                                            metadata.location, commit, number++),
                               .partition_spec_id = group.first,
                               .content = group.second,
                               .sequence_number = snapshot.sequence_number,
                               .added_snapshot_id = snapshot.snapshot_id};
    storage.Write(file.manifest_path, iceberg::EncodeManifest(metadata, entries, file));
    table.manifests.push_back(std::make_shared<Manifest>(file, entries));
  }

  std::vector<iceberg::ManifestFile> list;
  list.reserve(table.manifests.size());
  for (const auto& manifest : table.manifests) list.push_back(manifest->file);
  snapshot.manifest_list =
      std::format("{}/metadata/snap-{}-{}.avro", metadata.location, snapshot.snapshot_id, commit);
  snapshot.summary = Summarize(fresh, table);
  storage.Write(snapshot.manifest_list, iceberg::EncodeManifestList(snapshot, list));
  metadata.AddSnapshot(std::move(snapshot));
}

void WriteFileList(const Storage& storage, const std::string& location,
                   const std::vector<iceberg::DataFile>& files) {
  std::vector<ManifestEntry> entries;
  entries.reserve(files.size());
  for (const iceberg::DataFile& file : files) entries.push_back({.data_file = file});
  iceberg::ManifestFile manifest;
  storage.Write(location, iceberg::EncodeManifest(FileListTable(), entries, manifest));
}

std::vector<iceberg::DataFile> ReadFileList(const Storage& storage, const std::string& location) {
  std::vector<iceberg::DataFile> files;
  for (ManifestEntry& entry :
       iceberg::DecodeManifest(FileListTable(), {}, storage.Read(location))) {
    files.push_back(std::move(entry.data_file));
  }
  return files;
}

}  // namespace tarn::lake
