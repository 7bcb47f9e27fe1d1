// Gives DuckDB the lake's schemas, tables and columns as rows of three temporary tables.
//
// Temporary macros over those rows take the names of duckdb_schemas(), duckdb_tables(),
// duckdb_views(), duckdb_columns() and duckdb_constraints(). DuckDB looks for temporary objects
// first, so information_schema, SHOW and all its other listings then read the rows too. A real
// table for each lake table would take DuckDB half a second for 3,000 of them.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "sql/pg_compat/listing_needs.h"
#include "sql/pg_compat/shapes.h"

namespace tarn::sql {

struct ListedSchema {
  std::string name;
  int64_t oid = 0;

  bool operator==(const ListedSchema&) const = default;
};

struct ListedRelation {
  ListedSchema schema;
  std::string name;
  int64_t oid = 0;
  bool is_view = false;
  ShapePtr shape;  // Null if it was not needed, or cannot be read.

  bool HasIdentityOf(const ListedRelation& other) const;
  bool operator==(const ListedRelation& other) const;
};

// An oid for each of the distinct `keys`, in their order. An oid is a hash of its key, so it is the
// same in every session and process, unless another key takes it first. All are far above DuckDB's
// own, and fit 31 bits with room to spare.
std::vector<int64_t> OidsOf(std::span<const std::string> keys);

// Each of these replaces one of the temporary tables.
void ReplaceSchemaRows(Engine& engine, std::span<const ListedSchema> schemas);
void ReplaceRelationRows(Engine& engine, std::span<const ListedRelation> relations, Detail detail);
void ReplaceColumnRows(Engine& engine, std::span<const ListedRelation> relations);

// The macros' definitions, by name. The three tables must exist before they are defined. Unless
// `with_own_columns`, they leave out the columns of temporary tables and of DuckDB's own views,
// which DuckDB is slow to list.
std::map<std::string, std::string> ListingMacros(const std::string& database_oid,
                                                 bool with_own_columns);

}  // namespace tarn::sql
