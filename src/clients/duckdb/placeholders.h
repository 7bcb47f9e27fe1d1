#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "clients/duckdb/c_api.h"

namespace tarn {

// The SQL table function (name VARCHAR) that has the columns of the placeholder with that name. It
// can be planned, but not run.
inline constexpr const char* kPlaceholderFunction = "_tarn_placeholder";

// Implements kPlaceholderFunction. DuckDB binds it several times faster than a query with the same
// columns. It must outlive its DuckDB, and may be changed only while no query runs.
class Placeholders {
 public:
  void Register(duckdb_c::Connection* connection);
  // Gives the placeholder the columns of `query`, which must depend on nothing in the database.
  void Set(duckdb_c::Connection* connection, const std::string& name, const std::string& query);
  void Clear();

 private:
  struct Columns {
    std::vector<std::string> names;
    std::deque<duckdb_c::OwnedType> types;
  };

  static void Bind(duckdb_c::BindInfo* info);

  std::map<std::string, std::shared_ptr<const Columns>> by_name_;
  std::map<std::string, std::shared_ptr<const Columns>> by_query_;  // Kept between statements.
  int64_t query_bytes_ = 0;
};

}  // namespace tarn
