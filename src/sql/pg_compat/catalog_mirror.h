#pragma once

#include <memory>
#include <string>

#include "sql/engine/engine.h"
#include "sql/pg_compat/listing_needs.h"
#include "sql/planner/scope.h"

namespace tarn::sql {

// Shows DuckDB the lake's schemas, tables and views that the client may see, so that all of
// DuckDB's ways to list tables work. It gives DuckDB only as much as a statement can observe, and
// only if that has changed. What it makes is part of DuckDB's transaction, so a rollback must
// restore an earlier copy of this object. A copy costs the same whatever the size of the lake.
class CatalogMirror {
 public:
  CatalogMirror();

  // Prepares what a query reads of the catalog, if anything. `listed` is what has been prepared for
  // the statement's other queries, which this adds to.
  void List(Engine& engine, const Scope& scope, const Json& tree, const References& references,
            ListingNeeds& listed);
  // Makes an empty table with the columns of a lake table, and returns its name in DuckDB.
  std::string Sync(Engine& engine, const Scope& scope, const state::TableEntry& entry);
  std::string EnsureSchema(Engine& engine, const std::string& name_space);

 private:
  class Contents;

  // Returns contents that no copy of this object shares.
  Contents& Own();

  std::shared_ptr<Contents> contents_;
};

}  // namespace tarn::sql
