// The folders of dropped tables that Tarn has yet to remove, or that an erasure would have to.
#pragma once

#include <string>
#include <vector>

#include "catalog/catalog.h"

namespace tarn::catalog {

struct Leftover {
  std::string location;
  std::string table_id;
  int64_t dropped_millis = 0;
  bool purge = false;
};

std::vector<Leftover> Leftovers(Catalog& catalog);
void AddLeftover(Catalog& catalog, const Leftover& leftover);
void RemoveLeftover(Catalog& catalog, const std::string& location);
// Marks those of a table for purging.
void CondemnLeftovers(Catalog& catalog, const std::string& table_id);

}  // namespace tarn::catalog
