#pragma once

#include <set>
#include <string>

#include "state/catalog.h"

namespace tarn::state {

// The names under which a lease has ever been taken.
inline std::set<std::string> EverLeased(Catalog& catalog) {
  std::set<std::string> names;
  for (const db::Row& row : catalog.database().Run("SELECT pipeline FROM leases"))
    names.insert(row.Text(0));
  return names;
}

}  // namespace tarn::state
