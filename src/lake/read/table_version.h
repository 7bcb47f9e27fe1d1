#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "lake/read/row_summary.h"
#include "lake/table/table.h"

namespace tarn::lake {

// One version of a table for readers, which reads each manifest only once a reader needs it. It
// holds no pin. Safe to share between threads.
class TableVersion {
 public:
  // The version that `entry` points at. The process keeps the latest version of the tables that it
  // has read lately, within a bound on memory, and a new version reuses what the last one had read.
  static std::shared_ptr<const TableVersion> Current(const Files& io,
                                                     const state::TableEntry& entry);
  // The same if the process has it already, and otherwise null. Reads nothing.
  static std::shared_ptr<const TableVersion> Cached(const Files& io,
                                                    const state::TableEntry& entry);

  // `head` has the entry and the metadata, and no files yet.
  explicit TableVersion(Table head, const TableVersion* earlier = nullptr);
  // A table that is loaded already, and must outlive this.
  explicit TableVersion(const Table* loaded);

  // The table as of one of its snapshots, with the schema that it had then.
  std::shared_ptr<const TableVersion> AtSnapshot(int64_t snapshot_id) const;

  // The entry and the metadata. It may lack the files.
  const Table& head() const { return *head_; }

  int64_t CountDataFiles(const Files& io) const;
  // The number of live rows. Reads no manifest if the table has no delete files.
  int64_t CountRows(const Files& io) const;

  // The table with all its files. It lives as long as this object.
  const Table& Whole(const Files& io) const;
  // A table with at least the files that `filter` wants. Of a table with many files, it reads only
  // the manifests that may list those.
  std::shared_ptr<const Table> Part(const Files& io, const RowFilter& filter) const;

  // A rough count of the memory that it holds.
  int64_t bytes() const { return bytes_; }

 private:
  struct KnownManifest {
    std::shared_ptr<const Manifest> manifest;  // Null unless a reader has needed one of its files.
    std::shared_ptr<const iceberg::DataFile> statistics;
  };

  // These need `mutex_`.
  const std::vector<iceberg::ManifestFile>& List(const Files& io) const;
  Manifests Read(const Files& io, std::span<const size_t> indexes) const;
  void Recount() const;

  std::shared_ptr<const Table> head_;
  bool is_borrowed_ = false;
  mutable std::atomic<int64_t> bytes_ = 0;

  mutable std::mutex mutex_;  // Guards the rest.
  mutable std::optional<std::vector<iceberg::ManifestFile>> list_;
  mutable std::map<std::string, KnownManifest> known_;  // By path.
  mutable std::shared_ptr<const Table> whole_;
  mutable std::shared_ptr<const Table> earlier_whole_;  // Until `whole_` has taken what it can.
};

}  // namespace tarn::lake
