// Collects the tables and functions that a query names, from DuckDB's syntax tree.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "core/json.h"
#include "sql/parser/token_stream.h"

namespace tarn::sql {

// A table in a FROM clause that is not a CTE. It points into the tree.
struct TableReference {
  const Json* node = nullptr;
  const Json* select = nullptr;  // The SELECT whose FROM clause has the table.
  Path path;
  std::string alias;
};

struct References {
  explicit References(const Json& tree);

  std::vector<TableReference> tables;
  std::vector<const Json*> feeds;              // The calls of table_changes.
  std::vector<const Json*> qualified_columns;  // Column references with a schema before the table.
  // These are in lower case.
  std::set<std::string> functions;
  std::set<std::string> table_functions;
  std::set<std::string> cte_names;
  bool shows_catalog = false;
  // Whether IS DISTINCT FROM has a list or struct literal as an operand.
  bool is_distinct_from_nested = false;
};

// Throws unless the SELECT that reads `table` computes its values and conditions row by row, and
// does not expose the table's hidden columns. `columns` are the visible ones, in lower case.
void RequireRowWise(const TableReference& table, const std::set<std::string>& columns);

// Whether the query reads DuckDB's catalog through a function or SHOW.
bool ListsCatalog(const References& references);

// Throws if the query calls a function that could bypass the planner or, if `sandboxed`, read a
// file or a setting.
void RequireAllowed(const References& references, bool sandboxed);

}  // namespace tarn::sql
