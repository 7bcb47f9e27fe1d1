// Emulates the system catalogs that PostgreSQL's clients query, where DuckDB's own fall short.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tarn::sql {

// Translates PostgreSQL-specific syntax in a catalog query into DuckDB's SQL. Any other query is
// returned unchanged. The result is checked like a client's own text.
std::string FromPostgres(std::string_view query);

// The query that emulates the pg_catalog relation `name`, which is in lower case. The query may
// call duckdb_tables() and its kin, whose rows CatalogMirror provides.
std::optional<std::string> PgCatalogQuery(const std::string& name);

// The macro that emulates the function `name`, which is in lower case, as it follows CREATE MACRO.
// CatalogMirror defines it before a session's first query that calls it.
std::optional<std::string> PgCatalogMacro(const std::string& name);

}  // namespace tarn::sql
