#pragma once

#include <string>
#include <vector>

#include "lake/layout.h"
#include "lake/table.h"

namespace tarn::lake {

// The next version of a table: a committed one, plus changes that only this object sees. Files keep
// their index in files() until Write(). For one thread at a time.
class Draft {
 public:
  Draft(const Files& files, Table table);

  const Files& io() const { return *io_; }
  const Table& table() const { return table_; }
  const std::vector<TableFile>& files() const { return table_.files; }
  std::string data_folder() const { return table_.metadata.location + "/data"; }

  void Add(const std::vector<iceberg::DataFile>& files);
  void Delete(size_t file, uint32_t row);
  void Delete(size_t file, const RowSet& rows);
  void DeleteAll();
  void Rename(const catalog::TableName& name);

  // Gives the table the layout's schema, with `_tarn_rescued` if any file has ever had it.
  void SetLayout(const Layout& layout);
  bool HasField(int field_id) const;

  // Leaves earlier snapshots and schemas out of the next version, and any trace of their files.
  // Every committed row must have been deleted.
  void ForgetHistory();

  bool changed() const;

  // Writes the deletes, manifests and metadata durably, and becomes a draft on top of the result.
  // That is not visible until the swap is committed; if it is not, this object must be dropped.
  catalog::TableSwap Write();

 private:
  std::vector<iceberg::DataFile> WriteDeletes();

  const Files* io_;
  Table table_;
  size_t committed_files_;
  std::vector<RowSet> newly_deleted_;  // By file.
  bool metadata_changed_ = false;
  bool forget_history_ = false;
};

}  // namespace tarn::lake
