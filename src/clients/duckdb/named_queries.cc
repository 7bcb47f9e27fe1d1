#include "clients/duckdb/named_queries.h"

#include "clients/duckdb/c_api.h"

namespace tarn {

void NamedQueries::Register(duckdb_c::Database* database) {
  using namespace duckdb_c;
  auto replace = [](ReplacementInfo* info, const char* name, void* queries) {
    const auto& by_name = static_cast<const NamedQueries*>(queries)->by_name_;
    auto query = by_name.find(name);
    if (query == by_name.end()) return;
    Owned<Value, duckdb_destroy_value> text(
        duckdb_create_varchar_length(query->second.data(), query->second.size()));
    if (!text.get()) return duckdb_replacement_scan_set_error(info, "the query is not valid UTF-8");
    duckdb_replacement_scan_set_function_name(info, "query");
    duckdb_replacement_scan_add_parameter(info, text.get());
  };
  duckdb_add_replacement_scan(database, replace, this, nullptr);
}

}  // namespace tarn
