// Tells whether the system catalogs have changed, at a small part of the cost of describing the
// tables again.
#pragma once

#include <optional>
#include <string>

#include "clients/postgres/pg.h"

namespace tarn::postgres {

// Covers every catalog that a description of a table is read from. A query in this folder that
// starts to read another catalog must add it to catalog_version.cc.
class CatalogVersion {
 public:
  // Remembers the catalogs as the current repeatable-read transaction sees them.
  void Record(pg::Connection& connection);
  // Returns false only if the catalogs are as they were at the last Record.
  bool MayHaveChanged(pg::Connection& connection);

 private:
  // Whether the role may read all those catalogs. Unset until the first Record.
  std::optional<bool> is_readable_;
  std::string digest_;
  std::string snapshot_;  // The last one in which the catalogs had `digest_`.
};

}  // namespace tarn::postgres
