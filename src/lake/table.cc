#include "lake/table.h"

#include "core/error.h"
#include "lake/position_deletes.h"

namespace tarn::lake {
namespace {

template <typename Decode>
auto ReadWith(const Storage& storage, const std::string& location, const Decode& decode) {
  std::string bytes = storage.Read(location);
  try {
    return decode(bytes);
  } catch (...) {
    throw CurrentError().Within(location);
  }
}

void ForEachLiveFile(const Table& table, const auto& visit) {
  for (const auto& manifest : table.manifests) {
    for (const iceberg::ManifestEntry& entry : manifest->entries) {
      if (entry.status != iceberg::EntryStatus::kDeleted) visit(entry.data_file);
    }
  }
}

}  // namespace

Table NewTable(const std::string& id, const catalog::TableName& name, const std::string& location) {
  return {.entry = {.id = id, .name = name},
          .metadata = {.table_uuid = id,
                       .location = location,
                       .properties = {{"write.parquet.compression-codec", "zstd"}}}};
}

Table LoadTable(const Storage& storage, const catalog::TableEntry& entry) {
  Table table{.entry = entry,
              .metadata = ReadWith(storage, entry.metadata_location, iceberg::DecodeMetadata)};
  const iceberg::Snapshot* snapshot = table.metadata.current_snapshot();
  if (!snapshot) return table;
  for (const iceberg::ManifestFile& file :
       ReadWith(storage, snapshot->manifest_list, iceberg::DecodeManifestList)) {
    auto entries = ReadWith(storage, file.manifest_path, [&](std::string_view bytes) {
      return iceberg::DecodeManifest(table.metadata, file, bytes);
    });
    table.manifests.push_back(std::make_shared<Manifest>(file, std::move(entries)));
  }

  DeletesByFile deletes;
  ForEachLiveFile(table, [&](const iceberg::DataFile& file) {
    if (file.content == iceberg::FileContent::kData) {
      table.files.push_back({.data = file});
      return;
    }
    if (file.content == iceberg::FileContent::kEqualityDeletes) {
      throw Error(ErrorKind::kInvalidInput,
                  entry.name.ToString() + " has equality deletes, which Tarn does not read");
    }
    for (const auto& [path, rows] : ReadPositionDeletes(storage, file)) {
      table.delete_targets[file.file_path].insert(path);
      deletes[path] |= rows;
    }
  });
  for (TableFile& file : table.files) file.deleted = std::move(deletes[file.data.file_path]);
  return table;
}

TableTotals Totals(const Table& table) {
  TableTotals totals;
  ForEachLiveFile(table, [&](const iceberg::DataFile& file) {
    bool data = file.content == iceberg::FileContent::kData;
    ++(data ? totals.data_files : totals.delete_files);
    (data ? totals.records : totals.position_deletes) += file.record_count;
    totals.bytes += file.file_size_in_bytes;
  });
  totals.rows = totals.records;
  for (const TableFile& file : table.files)
    totals.rows -= static_cast<int64_t>(file.deleted.cardinality());
  return totals;
}

void PurgeTable(const Files& files, const Table& table) {
  std::set<std::string> needed = {table.entry.metadata_location};
  if (const auto* snapshot = table.metadata.current_snapshot())
    needed.insert(snapshot->manifest_list);
  for (const auto& manifest : table.manifests) needed.insert(manifest->file.manifest_path);
  ForEachLiveFile(table, [&](const iceberg::DataFile& file) { needed.insert(file.file_path); });
  for (const std::string& location : files.storage.List(table.metadata.location)) {
    if (!needed.contains(location)) files.storage.Remove(location);
  }
  files.cache.RemoveFolder(files.cache.root() + "/" + table.entry.id);
}

}  // namespace tarn::lake
