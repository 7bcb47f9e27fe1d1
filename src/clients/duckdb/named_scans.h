#pragma once

#include <map>
#include <string>

namespace tarn {
namespace duckdb_c {
struct Database;
}

// Calls of table functions that SQL can read by name, as it would a view. Unlike a view, one costs
// nothing until it is read, and is not part of a transaction. It must outlive its DuckDB, and is
// for that DuckDB's thread.
class NamedScans {
 public:
  struct Call {
    const char* function = nullptr;
    std::string argument;
  };

  void Register(duckdb_c::Database* database);
  // The name counts in any schema that has no table of that name.
  void Set(const std::string& name, Call call) { by_name_[name] = std::move(call); }
  void Clear() { by_name_.clear(); }

 private:
  std::map<std::string, Call, std::less<>> by_name_;
};

}  // namespace tarn
