#include "catalog/publications.h"

namespace tarn::catalog {

std::map<TableName, std::string> Publications::All() {
  std::map<TableName, std::string> published;
  for (const sqlite::Row& row : database_.Run(
           "SELECT namespace, name, metadata_location FROM published WHERE target = ?", {target_}))
    published[{row.Text(0), row.Text(1)}] = row.Text(2);
  return published;
}

void Publications::Set(const TableName& name, const std::string& metadata_location) {
  database_.Run("INSERT OR REPLACE INTO published VALUES (?, ?, ?, ?)",
                {target_, name.name_space, name.name, metadata_location});
}

void Publications::Remove(const TableName& name) {
  database_.Run("DELETE FROM published WHERE target = ? AND namespace = ? AND name = ?",
                {target_, name.name_space, name.name});
}

}  // namespace tarn::catalog
