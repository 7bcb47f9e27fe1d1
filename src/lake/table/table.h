// Loads one version of an Iceberg table into memory.
#pragma once

#include <compare>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/parquet/parquet_reader.h"
#include "iceberg/manifest.h"
#include "state/catalog.h"

namespace tarn::lake {

// Access to tables' files: the storage and the cache. Unlike a Lake, safe to share between threads.
struct Files {
  std::string root;
  Storage storage;
  Cache cache;
  std::vector<std::string> external;  // Further folders that engines may use.

  bool IsExternal(const std::string& location) const;

  // The cache's name for something derived from one of a table's files.
  static std::string CacheName(const std::string& table_id, const std::string& location,
                               std::string_view kind);
};

struct TableTotals {
  int64_t rows = 0;
  int64_t data_files = 0;
  int64_t delete_files = 0;
  int64_t bytes = 0;
  int64_t records = 0;  // In data files, deleted or not.
  int64_t position_deletes = 0;
  int64_t equality_deletes = 0;
};

struct Manifest {
  iceberg::ManifestFile file;
  std::vector<iceberg::ManifestEntry> entries;
  std::optional<TableTotals> totals;  // If set, it saves TotalsOf the counting.
};
using Manifests = std::vector<std::shared_ptr<const Manifest>>;

// Calls `visit` with each entry that is part of the snapshot.
void ForEachLive(const Manifests& manifests, const auto& visit) {
  for (const auto& manifest : manifests) {
    for (const iceberg::ManifestEntry& entry : manifest->entries) {
      if (entry.status != iceberg::EntryStatus::kDeleted) visit(entry);
    }
  }
}

struct TableFile {
  iceberg::DataFile data;
  RowSet deleted;
  int64_t sequence_number = 0;  // 0 until it is committed.

  int64_t remaining_rows() const {
    return data.record_count - static_cast<int64_t>(deleted.cardinality());
  }
  RowSet Remaining() const { return AllRows(data.record_count) - deleted; }
};

struct RowLocation {
  uint32_t file = 0;  // An index into a list of files, by default the table's.
  uint32_t row = 0;

  auto operator<=>(const RowLocation&) const = default;
};

// By the path of the data file.
using DeletesByFile = std::map<std::string, RowSet>;

// A delete file of any kind, or a deletion vector, with the positions that it deletes.
struct DeleteFile {
  iceberg::DataFile file;
  DeletesByFile rows;
};

// One version of a table, with the deletes of each data file as a bitmap.
struct Table {
  state::TableEntry entry;  // Has no metadata location until the table is first written.
  iceberg::TableMetadata metadata;
  Manifests manifests;
  std::vector<TableFile> files;
  std::map<std::string, std::shared_ptr<const DeleteFile>> deletes;  // By DataFile::Name.
  state::LockGuard pin;  // Keeps maintenance from removing its files.
};

// A table with no schema. It exists in the catalog only once a TableUpdate of it is committed.
Table NewTable(const std::string& id, const state::TableName& name, const std::string& location);

// Loads the version that `entry` points at, without a pin. Throws if a managed table refers to
// files outside its folder and the external locations. Reuses what it can from `known`, another
// version of the table.
Table LoadTable(const Files& io, const state::TableEntry& entry, const Table* known = nullptr);
// The same, when the metadata file has been read already.
Table LoadTable(const Files& io, const state::TableEntry& entry, iceberg::TableMetadata metadata,
                const Table* known);

// The table as of one of its snapshots, with the schema that it had then.
Table LoadSnapshot(const Files& io, const state::TableEntry& entry, iceberg::TableMetadata metadata,
                   int64_t snapshot_id, const Table* known = nullptr);

// The individual steps of loading a table.
iceberg::TableMetadata ReadMetadata(const Storage& storage, const std::string& location);
// These two read a managed table's or view's file through the cache, since its name is never used
// again.
std::string ReadMetadataFile(const Storage& storage, const state::TableEntry& entry);
iceberg::TableMetadata ReadMetadata(const Storage& storage, const state::TableEntry& entry);
Table HeadAtSnapshot(const state::TableEntry& entry, iceberg::TableMetadata metadata,
                     int64_t snapshot_id);
// The manifests of the current snapshot of `head`, a table that has no files yet.
std::vector<iceberg::ManifestFile> ListManifests(const Files& io, const Table& head);
// `head` with the files of `manifests`, and their deletes.
Table WithManifests(const Files& io, Table head, Manifests manifests, const Table* known);
std::vector<iceberg::ManifestFile> ReadManifestList(const Storage& storage,
                                                    const iceberg::Snapshot& snapshot);
// Reads only the manifests that are neither `known` nor shared.
Manifests ReadManifests(const Storage& storage, const iceberg::TableMetadata& metadata,
                        const std::vector<iceberg::ManifestFile>& list,
                        const Manifests& known = {});

// Metadata files are numbered as the Java library numbers them: 00042-<uuid>.metadata.json. -1 for
// any other name.
int64_t MetadataNumber(std::string_view location);

// The location for the version after the one at `base_location`, which is empty for a new table.
std::string NextMetadataLocation(const std::string& folder, const std::string& base_location);

TableTotals Totals(const Table& table);
// These two leave out `rows`, which depends on the deletes.
TableTotals TotalsOf(const Manifest& manifest);
TableTotals TotalsOf(const Manifests& manifests);

// The file's size or, for a deletion vector, the size of its part of the Puffin file.
int64_t StoredBytes(const iceberg::DataFile& file);

}  // namespace tarn::lake
