// A table that `tarn load` writes. It belongs to no connection, so SQL may change it freely. One of
// its table properties holds what a connection would keep in its checkpoint.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "pipelines/ingest/files/file_load.h"
#include "pipelines/ingest/table/inferred_table.h"

namespace tarn::pipelines {

class LoadedTable {
 public:
  // Throws if there is a table or a view of that name that no load has made. If the rules have no
  // key, the table keeps the one that it has. It also keeps its declared types.
  LoadedTable(lake::Lake& lake, const state::TableName& name, TableRules rules);

  static bool IsOne(lake::Lake& lake, const state::TableEntry& entry);
  // Nothing if `tarn load` did not make the table.
  static std::optional<Mapping> MappingOf(const iceberg::TableMetadata& table);
  // The field ids that identify an erased row. Empty if `tarn load` did not make the table.
  static std::vector<int> ErasureKey(const iceberg::TableMetadata& table);

  const state::TableEntry& entry() const { return entry_; }
  InferredTable& table() { return *table_; }

  // Records which sheet of a workbook `load` reads, and labels the load so that it replaces only
  // that sheet's rows. A load that names no sheet replaces the rows of all the workbook's sheets.
  FileLoad TrackSheet(FileLoad load);

  void Stage(lake::Transaction& transaction);
  // Call it inside the state database's transaction that commits the table.
  void Settle();
  // Removes the table's folder if the table was never committed.
  void CleanUp();

 private:
  lake::Lake& lake_;
  state::TableEntry entry_;
  state::LockGuard pin_;
  std::unique_ptr<InferredTable> table_;
  // The sheets loaded from each workbook. The rows of the first have the plain file name as
  // `_file`.
  std::map<std::string, std::vector<std::string>> sheets_;
};

}  // namespace tarn::pipelines
