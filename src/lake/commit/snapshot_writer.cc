#include "lake/commit/snapshot_writer.h"

#include <algorithm>
#include <bit>
#include <format>

#include "core/crypto.h"
#include "core/thread_pool.h"
#include "lake/maintenance/restore_points.h"
#include "lake/read/change_feed.h"
#include "lake/table/shared_manifests.h"

namespace tarn::lake {
namespace {

using iceberg::EntryStatus;
using iceberg::ManifestContent;
using iceberg::ManifestEntry;

// Limits the size of a manifest, because the whole manifest is rewritten when it loses one file.
constexpr size_t kManifestEntries = 1024;
constexpr size_t kManifestsPerTier = 8;

// A manifest has one partition spec and one content.
using Kind = std::pair<int, ManifestContent>;
using NewEntries = std::map<Kind, std::vector<ManifestEntry>>;

bool IsLive(const ManifestEntry& entry) { return entry.status != EntryStatus::kDeleted; }

void Place(NewEntries& entries, ManifestEntry entry) {
  const iceberg::DataFile& file = entry.data_file;
  auto content = file.content == iceberg::FileContent::kData ? ManifestContent::kData
                                                             : ManifestContent::kDeletes;
  entries[{file.partition.spec_id, content}].push_back(std::move(entry));
}

// The manifests to rewrite or drop: those that lose a file, those with no live entry, those with
// traces that must go, and those in a full size tier.
std::set<const Manifest*> Outdated(const Manifests& manifests, const FileChanges& changes) {
  const std::set<std::string>& removed = changes.removed;
  std::set<const Manifest*> outdated;
  std::map<std::pair<Kind, int>, std::vector<const Manifest*>> tiers;
  for (const auto& manifest : manifests) {
    TableTotals totals = TotalsOf(*manifest);
    auto live = static_cast<size_t>(totals.data_files + totals.delete_files);
    auto goes = [&](const ManifestEntry& entry) {
      return IsLive(entry) && removed.contains(entry.data_file.Name());
    };
    // Every manifest is searched, because another engine may have listed a file twice.
    bool loses_file = !removed.empty() && std::ranges::any_of(manifest->entries, goes);
    bool has_traces = changes.leave_no_trace && live < manifest->entries.size();
    if (live == 0 || has_traces || loses_file) {
      outdated.insert(manifest.get());
    } else if (live < kManifestEntries / 2) {
      Kind kind{manifest->file.partition_spec_id, manifest->file.content};
      tiers[{kind, (std::bit_width(live) - 1) / 3}].push_back(manifest.get());
    }
  }
  for (const auto& tier : std::views::values(tiers)) {
    if (tier.size() >= kManifestsPerTier) outdated.insert(tier.begin(), tier.end());
  }
  return outdated;
}

// Moves the live entries of the outdated manifests into `fresh`, and drops those manifests.
void TakeApart(Table& table, const FileChanges& changes, int64_t snapshot_id, NewEntries& fresh) {
  std::set<const Manifest*> outdated = Outdated(table.manifests, changes);
  std::erase_if(table.manifests, [&](const std::shared_ptr<const Manifest>& manifest) {
    if (!outdated.contains(manifest.get())) return false;
    for (ManifestEntry entry : manifest->entries | std::views::filter(IsLive)) {
      bool goes = changes.removed.contains(entry.data_file.Name());
      if (goes && changes.leave_no_trace) continue;
      entry.status = goes ? EntryStatus::kDeleted : EntryStatus::kExisting;
      if (goes) entry.snapshot_id = snapshot_id;
      Place(fresh, std::move(entry));
    }
    return true;
  });
}

std::map<std::string, int64_t> CountChanges(const NewEntries& fresh) {
  std::map<std::string, int64_t> counts;
  for (const auto& [kind, entries] : fresh) {
    bool data = kind.second == ManifestContent::kData;
    for (const ManifestEntry& entry : entries) {
      if (entry.status == EntryStatus::kExisting) continue;
      bool added = entry.status == EntryStatus::kAdded;
      std::string verb = added ? "added" : "removed";
      counts[verb + "-files-size"] += StoredBytes(entry.data_file);
      if (data && !added) verb = "deleted";
      counts[verb + (data ? "-data-files" : "-delete-files")] += 1;
      counts[verb + (data ? "-records" : "-position-deletes")] += entry.data_file.record_count;
    }
  }
  return counts;
}

std::map<std::string, std::string> Summarize(std::map<std::string, int64_t> counts,
                                             const FileChanges& changes, const Table& table) {
  std::map<std::string, std::string> summary = {{"operation", "append"}};
  if (changes.only_moves && (!counts.empty() || changes.leave_no_trace)) {
    summary["operation"] = "replace";
  } else if (counts.contains("deleted-data-files") || counts.contains("added-delete-files")) {
    summary["operation"] = counts.contains("added-data-files") ? "overwrite" : "delete";
  }
  if (changes.by_retention) summary[kRetentionMark] = "true";
  if (!changes.cause.empty()) summary[kCauseKey] = changes.cause;
  TableTotals totals = TotalsOf(table.manifests);
  counts.insert({{"total-data-files", totals.data_files},
                 {"total-delete-files", totals.delete_files},
                 {"total-records", totals.records},
                 {"total-files-size", totals.bytes},
                 {"total-position-deletes", totals.position_deletes},
                 {"total-equality-deletes", totals.equality_deletes}});
  for (const auto& [name, count] : counts) summary[name] = std::to_string(count);
  return summary;
}

using Uploads = std::vector<std::pair<std::string, std::string>>;  // Locations and bytes.

void EncodeManifests(NewEntries fresh, const iceberg::Snapshot& snapshot, const std::string& commit,
                     Table& table, Uploads& uploads) {
  for (auto& [kind, entries] : fresh) {
    // So that readers can skip whole manifests by their partitions.
    std::ranges::stable_sort(entries, {}, [](const ManifestEntry& entry) -> const auto& {
      return entry.data_file.partition;
    });
    for (auto chunk : entries | std::views::chunk(kManifestEntries)) {
      Manifest manifest{
          .file = {.manifest_path = std::format("{}/metadata/{}-m{}.avro", table.metadata.location,
                                                commit, uploads.size()),
                   .partition_spec_id = kind.first,
                   .content = kind.second,
                   .sequence_number = snapshot.sequence_number,
                   .added_snapshot_id = snapshot.snapshot_id},
          .entries = chunk | std::views::as_rvalue | std::ranges::to<std::vector>()};
      std::string bytes = iceberg::EncodeManifest(table.metadata, manifest.entries, manifest.file);
      manifest.totals = TotalsOf(manifest);
      uploads.emplace_back(manifest.file.manifest_path, std::move(bytes));
      table.manifests.push_back(std::make_shared<Manifest>(std::move(manifest)));
    }
  }
}

void AssignRowIds(Table& table, iceberg::Snapshot& snapshot) {
  int64_t next = table.metadata.next_row_id;
  for (std::shared_ptr<const Manifest>& manifest : table.manifests) {
    if (manifest->file.content != ManifestContent::kData || manifest->file.first_row_id) continue;
    Manifest numbered = *manifest;
    numbered.file.first_row_id = next;
    next = iceberg::InheritRowIds(next, numbered.entries);
    manifest = std::make_shared<Manifest>(std::move(numbered));
  }
  snapshot.first_row_id = table.metadata.next_row_id;
  snapshot.added_rows = next - table.metadata.next_row_id;
}

void UpdateFiles(Table& table) {
  std::map<std::string_view, TableFile*> unnumbered;
  for (TableFile& file : table.files) {
    if (file.sequence_number == 0 || (table.metadata.has_row_lineage() && !file.data.first_row_id))
      unnumbered[file.data.file_path] = &file;
  }
  for (const auto& manifest : table.manifests | std::views::reverse) {
    if (unnumbered.empty()) return;
    for (const ManifestEntry& entry : manifest->entries | std::views::filter(IsLive)) {
      auto file = unnumbered.extract(entry.data_file.file_path);
      if (!file) continue;
      file.mapped()->sequence_number = entry.sequence_number;
      file.mapped()->data.first_row_id = entry.data_file.first_row_id;
    }
  }
}

}  // namespace

void WriteSnapshot(const Storage& storage, const FileChanges& changes, Table& table) {
  iceberg::TableMetadata& metadata = table.metadata;
  iceberg::Snapshot snapshot{.snapshot_id = RandomPositiveInt64(),
                             .parent_snapshot_id = metadata.current_snapshot_id,
                             .sequence_number = metadata.last_sequence_number + 1,
                             .timestamp_ms = metadata.last_updated_ms,
                             .schema_id = metadata.current_schema_id};
  NewEntries fresh;
  TakeApart(table, changes, snapshot.snapshot_id, fresh);
  for (const iceberg::DataFile& file : changes.added) {
    Place(fresh, {.snapshot_id = snapshot.snapshot_id,
                  .sequence_number = snapshot.sequence_number,
                  .file_sequence_number = snapshot.sequence_number,
                  .data_file = file});
  }
  std::map<std::string, int64_t> counts = CountChanges(fresh);

  std::string commit = RandomUuid();
  Uploads uploads;
  EncodeManifests(std::move(fresh), snapshot, commit, table, uploads);
  if (metadata.has_row_lineage()) AssignRowIds(table, snapshot);
  UpdateFiles(table);

  std::vector<iceberg::ManifestFile> list;
  list.reserve(table.manifests.size());
  for (const auto& manifest : table.manifests) list.push_back(manifest->file);
  snapshot.manifest_list =
      std::format("{}/metadata/snap-{}-{}.avro", metadata.location, snapshot.snapshot_id, commit);
  snapshot.summary = Summarize(std::move(counts), changes, table);
  uploads.emplace_back(snapshot.manifest_list,
                       iceberg::EncodeManifestList(metadata.format_version, snapshot, list));
  ParallelFor(uploads.size(), Bound::kIo,
              [&](size_t i) { storage.Write(uploads[i].first, uploads[i].second); });
  for (const auto& manifest : table.manifests) {
    if (manifest->file.added_snapshot_id == snapshot.snapshot_id) ShareManifest(manifest);
  }
  metadata.AddSnapshot(std::move(snapshot));
}

void WriteFileList(const Storage& storage, const iceberg::TableMetadata& table,
                   const std::string& location, const std::vector<iceberg::DataFile>& files) {
  std::vector<ManifestEntry> entries;
  entries.reserve(files.size());
  for (const iceberg::DataFile& file : files) entries.push_back({.data_file = file});
  iceberg::ManifestFile manifest{.partition_spec_id = table.default_spec_id};
  storage.Write(location, iceberg::EncodeManifest(table, entries, manifest));
}

std::vector<iceberg::DataFile> ReadFileList(const Storage& storage,
                                            const iceberg::TableMetadata& table,
                                            const std::string& location) {
  std::vector<iceberg::DataFile> files;
  for (ManifestEntry& entry : iceberg::DecodeManifest(
           table, {.partition_spec_id = table.default_spec_id}, storage.Read(location))) {
    files.push_back(std::move(entry.data_file));
  }
  return files;
}

}  // namespace tarn::lake
