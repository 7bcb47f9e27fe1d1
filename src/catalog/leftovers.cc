#include "catalog/leftovers.h"

namespace tarn::catalog {

std::vector<Leftover> Leftovers(Catalog& catalog) {
  std::vector<Leftover> leftovers;
  for (const sqlite::Row& row :
       catalog.database().Run("SELECT location, table_id, dropped_at, purge FROM leftovers")) {
    leftovers.push_back({.location = row.Text(0),
                         .table_id = row.Text(1),
                         .dropped_millis = row.Integer(2),
                         .purge = row.Integer(3) != 0});
  }
  return leftovers;
}

void AddLeftover(Catalog& catalog, const Leftover& leftover) {
  catalog.database().Run(
      "INSERT OR REPLACE INTO leftovers VALUES (?, ?, ?, ?)",
      {leftover.location, leftover.table_id, leftover.dropped_millis, int64_t{leftover.purge}});
}

void RemoveLeftover(Catalog& catalog, const std::string& location) {
  catalog.database().Run("DELETE FROM leftovers WHERE location = ?", {location});
}

void CondemnLeftovers(Catalog& catalog, const std::string& table_id) {
  catalog.database().Run("UPDATE leftovers SET purge = 1 WHERE table_id = ?", {table_id});
}

}  // namespace tarn::catalog
