#pragma once

#include <map>
#include <string>
#include <vector>

#include "sql/pg_compat/shapes.h"

namespace tarn::sql {

// The name of a table's or a view's mirror in DuckDB.
std::string MirrorName(const state::TableName& name);

// The schemas, empty tables and views that a session has made in DuckDB's database `lake`, for the
// few things that need a real object: DESCRIBE, pragma_table_info, the search path, and finding a
// view's columns. No query reads rows from them, and no listing shows them.
class Mirrors {
 public:
  // These return the name in DuckDB.
  std::string EnsureSchema(Engine& engine, const std::string& name_space);
  std::string EnsureTable(Engine& engine, const state::TableName& name, const Shape& shape);
  // DuckDB fixes the view's columns now, so the query's tables must be up to date.
  std::string ReplaceView(Engine& engine, const state::TableName& name, const std::string& query);

  // Drops the mirrors of what the transaction no longer sees.
  void DropOutdated(Engine& engine, Transaction& transaction);

 private:
  struct Mirror {
    state::TableName name;
    std::string columns;  // Empty for a view.
  };

  void DropMirror(Engine& engine, const state::TableName& folded);

  // By folded name, since DuckDB's names ignore case.
  std::map<std::string, std::string> schemas_;
  std::map<state::TableName, Mirror> relations_;
};

}  // namespace tarn::sql
