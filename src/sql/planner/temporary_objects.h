#pragma once

#include <map>
#include <string>

#include "sql/engine/engine.h"

namespace tarn::sql {

// The temporary views and tables that one statement has made in DuckDB for its own use.
class TemporaryObjects {
 public:
  explicit TemporaryObjects(Engine& engine) : engine_(engine) {}

  // Makes a view of the query unless there is one, and names it.
  std::string Define(const std::string& query);
  // A name that no view has, for Engine::NameScan.
  std::string NewScanName();
  // Names a table, which the caller may create.
  std::string NewTableName();

  // Makes the views again, after a rollback of DuckDB's transaction has removed them.
  void RecreateViews();
  void DropAll();

 private:
  Engine& engine_;
  std::map<std::string, int> views_;  // Maps a query to the number in its view's name.
  int names_ = 0;
  int tables_ = 0;
};

}  // namespace tarn::sql
