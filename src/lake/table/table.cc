#include "lake/table/table.h"

#include <algorithm>
#include <charconv>
#include <format>

#include "core/crypto.h"
#include "core/error.h"
#include "core/text.h"
#include "core/thread_pool.h"
#include "lake/read/equality_deletes.h"
#include "lake/table/shared_manifests.h"
#include "lake/write/delete_files.h"

namespace tarn::lake {
namespace {

using iceberg::FileContent;
using iceberg::ManifestEntry;

// Requests to an object store mostly wait.
Bound ReadingBound(const std::string& location) {
  return IsRemote(location) ? Bound::kIo : Bound::kCpu;
}

auto Decoded(const std::string& location, const std::string& bytes, const auto& decode) {
  try {
    return decode(bytes);
  } catch (...) {
    throw CurrentError().Within(location);
  }
}

void RequireReadable(const iceberg::DataFile& file) {
  if (file.file_format == (file.is_vector() ? iceberg::kPuffin : iceberg::kParquet)) return;
  throw Error(ErrorKind::kInvalidInput, std::format("{} is an {} file, and Tarn reads only Parquet",
                                                    file.file_path, file.file_format));
}

void LoadDeletes(const Files& io, const Table* known, Table& table) {
  std::vector<const iceberg::DataFile*> unread;
  std::vector<const ManifestEntry*> equalities;
  ForEachLive(table.manifests, [&](const ManifestEntry& entry) {
    const iceberg::DataFile& file = entry.data_file;
    if (file.content == FileContent::kEqualityDeletes) equalities.push_back(&entry);
    if (file.content != FileContent::kPositionDeletes) return;
    if (std::string name = file.Name(); known && known->deletes.contains(name)) {
      table.deletes[name] = known->deletes.at(name);
    } else {
      unread.push_back(&file);
    }
  });
  std::vector<DeleteFile> read = ResolveEqualityDeletes(io.storage, table, equalities);
  size_t first = read.size();
  read.resize(first + unread.size());
  ParallelFor(unread.size(), ReadingBound(table.metadata.location),
              [&](size_t i) { read[first + i] = ReadDeleteFile(io, table.entry.id, *unread[i]); });
  for (DeleteFile& file : read) {
    std::string name = file.file.Name();
    table.deletes[name] = std::make_shared<DeleteFile>(std::move(file));
  }

  DeletesByFile deleted;
  for (const auto& [name, file] : table.deletes) {
    for (const auto& [path, rows] : file->rows) deleted[path] |= rows;
  }
  for (TableFile& file : table.files) {
    file.deleted = std::move(deleted[file.data.file_path]);
    file.deleted.removeRangeClosed(static_cast<uint32_t>(file.data.record_count), UINT32_MAX);
  }
}

// Without this check, a writer could make Tarn use its own rights to read files that the writer may
// not.
void Confine(const Files& io, const state::TableEntry& entry, const std::string& location) {
  if (entry.managed && !IsInside(location, entry.location) && !io.IsExternal(location))
    throw Error(ErrorKind::kInvalidInput, location + " lies outside the table's folder");
}

Table LoadFiles(const Files& io, Table head, const Table* known) {
  Manifests manifests = ReadManifests(io.storage, head.metadata, ListManifests(io, head),
                                      known ? known->manifests : Manifests());
  return WithManifests(io, std::move(head), std::move(manifests), known);
}

}  // namespace

bool Files::IsExternal(const std::string& location) const {
  return !(Canonical(location) + "/").starts_with(Canonical(root) + "/") &&
         std::ranges::any_of(external,
                             [&](const std::string& folder) { return IsInside(location, folder); });
}

// Hashes the whole location, because other engines may use the same file name in many folders.
std::string Files::CacheName(const std::string& table_id, const std::string& location,
                             std::string_view kind) {
  return std::format("{}/{}.{}", table_id, ToHex(Sha256(location).substr(0, 16)), kind);
}

Table NewTable(const std::string& id, const state::TableName& name, const std::string& location) {
  return {.entry = {.id = id, .name = name, .location = location},
          .metadata = {.table_uuid = RandomUuid(),
                       .location = location,
                       .properties = {{"write.parquet.compression-codec", "zstd"}}}};
}

Table LoadTable(const Files& io, const state::TableEntry& entry, const Table* known) {
  return LoadTable(io, entry, ReadMetadata(io.storage, entry), known);
}

Table LoadTable(const Files& io, const state::TableEntry& entry, iceberg::TableMetadata metadata,
                const Table* known) {
  return LoadFiles(io, {.entry = entry, .metadata = std::move(metadata)}, known);
}

Table LoadSnapshot(const Files& io, const state::TableEntry& entry, iceberg::TableMetadata metadata,
                   int64_t snapshot_id, const Table* known) {
  return LoadFiles(io, HeadAtSnapshot(entry, std::move(metadata), snapshot_id), known);
}

Table HeadAtSnapshot(const state::TableEntry& entry, iceberg::TableMetadata metadata,
                     int64_t snapshot_id) {
  metadata.current_snapshot_id = snapshot_id;
  metadata.current_schema_id = metadata.current_snapshot()->schema_id;
  return {.entry = entry, .metadata = std::move(metadata)};
}

iceberg::TableMetadata ReadMetadata(const Storage& storage, const std::string& location) {
  // Not through the cache, because other engines may use a name such as v1.metadata.json again.
  return Decoded(location, storage.Read(location), iceberg::DecodeMetadata);
}

std::string ReadMetadataFile(const Storage& storage, const state::TableEntry& entry) {
  return entry.managed ? storage.ReadCached(entry.metadata_location)
                       : storage.Read(entry.metadata_location);
}

iceberg::TableMetadata ReadMetadata(const Storage& storage, const state::TableEntry& entry) {
  return Decoded(entry.metadata_location, ReadMetadataFile(storage, entry),
                 iceberg::DecodeMetadata);
}

std::vector<iceberg::ManifestFile> ListManifests(const Files& io, const Table& head) {
  const state::TableEntry& entry = head.entry;
  if (entry.managed && Canonical(head.metadata.location) != entry.location)
    throw Error(ErrorKind::kInvalidInput,
                entry.metadata_location + " describes a table in another folder");
  const iceberg::Snapshot* snapshot = head.metadata.current_snapshot();
  if (!snapshot) return {};
  Confine(io, entry, snapshot->manifest_list);
  std::vector<iceberg::ManifestFile> list = ReadManifestList(io.storage, *snapshot);
  for (const iceberg::ManifestFile& manifest : list) Confine(io, entry, manifest.manifest_path);
  return list;
}

Table WithManifests(const Files& io, Table head, Manifests manifests, const Table* known) {
  Table table = std::move(head);
  table.manifests = std::move(manifests);
  ForEachLive(table.manifests, [&](const ManifestEntry& live) {
    Confine(io, table.entry, live.data_file.file_path);
    RequireReadable(live.data_file);
    if (live.data_file.content == FileContent::kData)
      table.files.push_back({.data = live.data_file, .sequence_number = live.sequence_number});
  });
  LoadDeletes(io, known, table);
  return table;
}

std::vector<iceberg::ManifestFile> ReadManifestList(const Storage& storage,
                                                    const iceberg::Snapshot& snapshot) {
  if (snapshot.manifest_list.empty())
    throw Error(ErrorKind::kInvalidInput, "a snapshot with no manifest list is not supported");
  return Decoded(snapshot.manifest_list, storage.ReadCached(snapshot.manifest_list),
                 iceberg::DecodeManifestList);
}

Manifests ReadManifests(const Storage& storage, const iceberg::TableMetadata& metadata,
                        const std::vector<iceberg::ManifestFile>& list, const Manifests& known) {
  std::map<std::string_view, std::shared_ptr<const Manifest>> by_path;
  for (const auto& manifest : known) by_path[manifest->file.manifest_path] = manifest;
  Manifests manifests(list.size());
  std::vector<size_t> unread;
  for (size_t i = 0; i < list.size(); ++i) {
    manifests[i] = by_path[list[i].manifest_path];
    if (!manifests[i]) manifests[i] = FindSharedManifest(list[i].manifest_path);
    if (!manifests[i] || manifests[i]->file != list[i]) unread.push_back(i);
  }
  ParallelFor(unread.size(), ReadingBound(metadata.location), [&](size_t i) {
    const iceberg::ManifestFile& file = list[unread[i]];
    auto entries = Decoded(
        file.manifest_path, storage.ReadCached(file.manifest_path, file.manifest_length),
        [&](std::string_view bytes) { return iceberg::DecodeManifest(metadata, file, bytes); });
    Manifest manifest{.file = file, .entries = std::move(entries)};
    manifest.totals = TotalsOf(manifest);
    manifests[unread[i]] = std::make_shared<Manifest>(std::move(manifest));
    ShareManifest(manifests[unread[i]]);
  });
  return manifests;
}

int64_t MetadataNumber(std::string_view location) {
  int64_t number = -1;
  std::from_chars(location.begin() + (location.rfind('/') + 1), location.end(), number);
  return number;
}

std::string NextMetadataLocation(const std::string& folder, const std::string& base_location) {
  return std::format("{}/{:05}-{}.metadata.json", folder, MetadataNumber(base_location) + 1,
                     RandomUuid());
}

TableTotals TotalsOf(const Manifest& manifest) {
  if (manifest.totals) return *manifest.totals;
  TableTotals totals;
  for (const ManifestEntry& entry : manifest.entries) {
    if (entry.status == iceberg::EntryStatus::kDeleted) continue;
    const iceberg::DataFile& file = entry.data_file;
    ++(file.content == FileContent::kData ? totals.data_files : totals.delete_files);
    if (file.content == FileContent::kData) totals.records += file.record_count;
    if (file.content == FileContent::kPositionDeletes) totals.position_deletes += file.record_count;
    if (file.content == FileContent::kEqualityDeletes) totals.equality_deletes += file.record_count;
    totals.bytes += StoredBytes(file);
  }
  return totals;
}

TableTotals TotalsOf(const Manifests& manifests) {
  TableTotals totals;
  for (const auto& manifest : manifests) {
    TableTotals part = TotalsOf(*manifest);
    totals.data_files += part.data_files;
    totals.delete_files += part.delete_files;
    totals.bytes += part.bytes;
    totals.records += part.records;
    totals.position_deletes += part.position_deletes;
    totals.equality_deletes += part.equality_deletes;
  }
  return totals;
}

TableTotals Totals(const Table& table) {
  TableTotals totals = TotalsOf(table.manifests);
  for (const TableFile& file : table.files) totals.rows += file.remaining_rows();
  return totals;
}

int64_t StoredBytes(const iceberg::DataFile& file) {
  return file.content_size_in_bytes.value_or(file.file_size_in_bytes);
}

}  // namespace tarn::lake
