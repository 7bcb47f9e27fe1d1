// Works out from a query's syntax tree how much of the catalog it can observe. It errs towards
// more.
#pragma once

#include <set>
#include <string>

#include "sql/parser/references.h"
#include "sql/planner/scope.h"

namespace tarn::sql {

// How much is listed of each table and view. Each level includes those before it.
enum class Detail : uint8_t {
  kNothing,
  kSchemas,
  kNames,
  kComments,     // From here on, the metadata files are needed.
  kDefinitions,  // The number of columns, and the text of the CREATE statement.
};

// Some tables, or all.
struct TableChoice {
  bool all = false;
  std::set<std::string> names;  // In lower case, without a schema.

  bool empty() const { return !all && names.empty(); }
  bool Has(const std::string& name) const;
  bool operator==(const TableChoice&) const = default;
};

struct ListingNeeds {
  Detail detail = Detail::kNothing;
  TableChoice columns;  // The tables whose columns are listed.
  TableChoice mirrors;  // The tables that DuckDB looks up by name, as in pragma_table_info.
  bool internal_columns = false;        // The columns of DuckDB's own views are listed too.
  std::set<std::string> shown_schemas;  // From SHOW TABLES FROM.
  std::set<std::string> pg_macros;

  // Adds what the query needs.
  void Add(const Json& tree, const References& references, const Scope& scope);
  bool operator==(const ListingNeeds&) const = default;
};

}  // namespace tarn::sql
