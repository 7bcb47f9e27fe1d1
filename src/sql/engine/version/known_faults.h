// The version of DuckDB that Tarn is written for, and the settings that avoid its faults.
// query_faults.h and sound_sql.h avoid more. docs/development.md says how to move to another.
#pragma once

namespace tarn::sql {

inline constexpr const char* kDuckDbVersion = "v1.5.1";

// This optimizer is always off. It loses what is computed below a window that keeps the first row
// of each key.
inline constexpr const char* kFaultyOptimizer = "top_n_window_elimination";

// This one passes the keys of a join's smaller side to the scan of the other, and is off unless a
// query is known to be safe. If an aggregate, a UNION or the like lies in between, the scan may
// start early, see a Bloom filter that is half built, and lose rows. It fails on a file whose
// column has another type than the table's.
inline constexpr const char* kFaultyBelowPipelineBreakers = "join_filter_pushdown";

// This one is off for a statement that has IS DISTINCT FROM with a list or a struct, for which it
// reads a Parquet file's rows out of order.
inline constexpr const char* kFaultyForNestedValues = "filter_pushdown";

// This one is off for a query that may cast a date to a TIMESTAMPTZ in a time zone other than UTC.
// It casts the column's bounds as if in UTC, and so can take a condition for always true or false.
inline constexpr const char* kFaultyForZonedDates = "statistics_propagation";

// The default client, curl, mistakes a truncated reply for a complete one. DuckDB then parses and
// caches a buffer that was never filled.
inline constexpr const char* kUseSoundHttpClient = "SET httpfs_client_implementation = 'httplib'";

// If one of DuckDB's threads fails while a result waits to be read, the error has only this text.
// Running the query again without a result reveals the cause.
inline constexpr const char* kLostErrorText = "INTERRUPT Error";

}  // namespace tarn::sql
