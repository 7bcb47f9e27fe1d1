// The version of DuckDB that Tarn is written for, and the settings that avoid its faults.
// docs/development.md says how to move to another.
#pragma once

namespace tarn::sql {

inline constexpr const char* kDuckDbVersion = "v1.5.1";

// These optimizers are always off. The first has a race that loses rows of a UNION or an aggregate
// below a join. The second loses what is computed below a window that keeps the first row of each
// key.
inline constexpr const char* kFaultyOptimizers = "join_filter_pushdown,top_n_window_elimination";

// This one is off for a statement that has IS DISTINCT FROM with a list or a struct, for which it
// reads a Parquet file's rows out of order.
inline constexpr const char* kFaultyForNestedValues = "filter_pushdown";

// The default client, curl, mistakes a truncated reply for a complete one. DuckDB then parses and
// caches a buffer that was never filled.
inline constexpr const char* kUseSoundHttpClient = "SET httpfs_client_implementation = 'httplib'";

// If one of DuckDB's threads fails while a result waits to be read, the error has only this text.
// Running the query again without a result reveals the cause.
inline constexpr const char* kLostErrorText = "INTERRUPT Error";

}  // namespace tarn::sql
