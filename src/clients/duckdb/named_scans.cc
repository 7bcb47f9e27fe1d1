#include "clients/duckdb/named_scans.h"

#include "clients/duckdb/c_api.h"

namespace tarn {

void NamedScans::Register(duckdb_c::Database* database) {
  using namespace duckdb_c;
  auto replace = [](ReplacementInfo* info, const char* name, void* scans) {
    const auto& by_name = static_cast<const NamedScans*>(scans)->by_name_;
    auto found = by_name.find(name);
    if (found == by_name.end()) return;
    const auto& [function, argument] = found->second;
    Owned<Value, duckdb_destroy_value> text(
        duckdb_create_varchar_length(argument.data(), argument.size()));
    if (!text.get()) return duckdb_replacement_scan_set_error(info, "the query is not valid UTF-8");
    duckdb_replacement_scan_set_function_name(info, function);
    duckdb_replacement_scan_add_parameter(info, text.get());
  };
  duckdb_add_replacement_scan(database, replace, this, nullptr);
}

}  // namespace tarn
