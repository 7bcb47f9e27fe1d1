// How DuckDB's listings show a column's type and default. DuckDB itself is asked, once for each
// distinct declaration in a process.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "sql/engine/engine.h"

namespace tarn::sql {

// The members are named after the columns of duckdb_columns().
struct ListedType {
  // What follows the column's name in CREATE TABLE, without NOT NULL. Empty for a column of a view
  // that DuckDB has bound.
  std::string declaration;
  std::string data_type;
  int64_t data_type_id = 0;
  std::optional<std::string> column_default;
  std::optional<int32_t> numeric_precision;
  std::optional<int32_t> numeric_precision_radix;
  std::optional<int32_t> numeric_scale;

  bool operator==(const ListedType&) const = default;
};
using ListedTypePtr = std::shared_ptr<const ListedType>;

// The declaration of a type with a default, which may be empty. Any engine may have written the
// default, so it is left out unless it stays inside its brackets.
std::string DeclarationOf(const std::string& type, const std::string& default_value);

// By declaration. Leaves out those that DuckDB refuses.
std::map<std::string, ListedTypePtr> ListedTypesOf(Engine& engine,
                                                   const std::set<std::string>& declarations);

// A column of a table or view that DuckDB has in its own catalog.
struct DuckDbColumn {
  std::string schema;
  std::string table;
  std::string name;
  ListedType type;
};
// The rows of DuckDB's own duckdb_columns() that meet `condition`, with each table's in order.
std::vector<DuckDbColumn> ReadDuckDbColumns(Engine& engine, const std::string& condition);

}  // namespace tarn::sql
