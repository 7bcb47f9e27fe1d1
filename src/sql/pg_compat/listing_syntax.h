// Finds the listings in a query's syntax tree, and adjusts their text to the macros of
// listing_rows.h.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "sql/parser/references.h"

namespace tarn::sql {

// Calls `visit` with each object of the tree and its type.
void VisitSyntax(const Json& node,
                 const std::function<void(const Json&, const std::string&)>& visit);

// The function that a TABLE_FUNCTION node calls, in lower case.
std::string CalledTableFunction(const Json& node);
// Whether a macro stands in for the function, as for duckdb_tables.
bool HasListingMacro(const std::string& function);

// Returns the query with these changes, if it needs any:
// - A call of such a function loses its schema, with which it would miss the macro, and gains the
//   function's name as its alias, which a macro's result lacks.
// - SHOW ALL TABLES becomes a query that gives the same in a fraction of the time.
std::optional<std::string> AdjustListings(const std::string& query, const Json& tree,
                                          const References& references);

}  // namespace tarn::sql
