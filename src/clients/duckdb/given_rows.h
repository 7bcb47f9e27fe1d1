#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "clients/duckdb/c_api.h"

namespace tarn {

// The SQL table function (id BIGINT) that gives the rows with that id. Its columns are c0, c1 and
// so on.
inline constexpr const char* kGivenRowsFunction = "_tarn_given_rows";
inline constexpr int64_t kMostGivenRows = 2048;

// Implements kGivenRowsFunction, which is much quicker than filling a temporary table. It must
// outlive its DuckDB, and may be changed only while no query runs.
class GivenRows {
 public:
  void Register(duckdb_c::Connection* connection);
  void Set(int64_t id, std::unique_ptr<duckdb_c::OwnedChunk> rows) { by_id_[id] = std::move(rows); }
  void Clear() { by_id_.clear(); }

 private:
  static void Bind(duckdb_c::BindInfo* info);

  std::map<int64_t, std::unique_ptr<duckdb_c::OwnedChunk>> by_id_;
};

}  // namespace tarn
