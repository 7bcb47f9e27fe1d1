#pragma once

#include <map>
#include <string>
#include <vector>

#include "sql/engine/engine.h"

namespace tarn::sql {

// The temporary views and tables that one statement has made in DuckDB for its own use.
class TemporaryObjects {
 public:
  explicit TemporaryObjects(Engine& engine) : engine_(engine) {}

  // Makes a view of the query unless there is one, and names it.
  std::string Define(const std::string& query);
  // The index that the next new view will have.
  size_t next_view() const { return definitions_.size(); }
  // Gives the view with that index another query, which has the same columns.
  void Redefine(size_t index, const std::string& query);
  // Names a table, which the caller may create.
  std::string NewTableName();

  // Makes the views again, after a rollback of DuckDB's transaction has removed them.
  void RecreateViews();
  void DropAll();

 private:
  Engine& engine_;
  std::vector<std::string> definitions_;
  std::map<std::string, size_t> by_query_;
  int tables_ = 0;
};

}  // namespace tarn::sql
