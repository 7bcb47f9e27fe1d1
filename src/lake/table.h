#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "formats/parquet_reader.h"
#include "iceberg/manifest.h"
#include "lake/lake.h"

namespace tarn::lake {

struct Manifest {
  iceberg::ManifestFile file;
  std::vector<iceberg::ManifestEntry> entries;
};

struct TableFile {
  iceberg::DataFile data;
  RowSet deleted;

  RowSet Remaining() const { return AllRows(data.record_count) - deleted; }
};

// One version of a table, with the deletes of each data file as a bitmap.
struct Table {
  catalog::TableEntry entry;  // Has no metadata location until the table is first written.
  iceberg::TableMetadata metadata;
  std::vector<std::shared_ptr<const Manifest>> manifests;
  std::vector<TableFile> files;
  // For each delete file, the data files that it names.
  std::map<std::string, std::set<std::string>> delete_targets;
};

// A table with no schema, which exists once a draft of it is committed.
Table NewTable(const std::string& id, const catalog::TableName& name, const std::string& location);

Table LoadTable(const Storage& storage, const catalog::TableEntry& entry);

struct TableTotals {
  int64_t rows = 0;
  int64_t data_files = 0;
  int64_t delete_files = 0;
  int64_t bytes = 0;
  int64_t records = 0;  // In data files, deleted or not.
  int64_t position_deletes = 0;
};
TableTotals Totals(const Table& table);

// Removes every file of the table that its current snapshot does not need, committed or not, and
// its cached indexes. The caller must be the table's only writer, and have committed a draft that
// forgot the earlier snapshots.
void PurgeTable(const Files& files, const Table& table);

}  // namespace tarn::lake
