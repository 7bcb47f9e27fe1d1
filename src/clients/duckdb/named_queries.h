#pragma once

#include <map>
#include <string>

namespace tarn {
namespace duckdb_c {
struct Database;
}

// Queries that SQL can read by name, as it would a view. Unlike a view, one costs nothing until it
// is read, and is not part of a transaction. It must outlive its DuckDB, and is for that DuckDB's
// thread.
class NamedQueries {
 public:
  void Register(duckdb_c::Database* database);
  // The name counts in any schema that has no table of that name. The query must not depend on
  // where it is read, so it may name no CTE or column that it does not define.
  void Set(const std::string& name, const std::string& query) { by_name_[name] = query; }
  void Clear() { by_name_.clear(); }

 private:
  std::map<std::string, std::string, std::less<>> by_name_;
};

}  // namespace tarn
