#include "clients/duckdb/given_rows.h"

#include <format>

#include "core/error.h"

namespace tarn {

void GivenRows::Register(duckdb_c::Connection* connection) {
  using namespace duckdb_c;
  // A scan's state is whether it has given the rows.
  auto start = [](InitInfo* info) {
    duckdb_init_set_init_data(info, new bool(false),
                              [](void* given) { delete static_cast<bool*>(given); });
  };
  auto scan = [](FunctionInfo* info, Chunk* output) {
    if (std::exchange(*static_cast<bool*>(duckdb_function_get_init_data(info)), true)) return;
    auto* rows = static_cast<Chunk*>(duckdb_function_get_bind_data(info));
    for (uint64_t i = 0; i < duckdb_data_chunk_get_column_count(rows); ++i)
      duckdb_vector_reference_vector(duckdb_data_chunk_get_vector(output, i),
                                     duckdb_data_chunk_get_vector(rows, i));
    duckdb_data_chunk_set_size(output, duckdb_data_chunk_get_size(rows));
  };
  Owned<TableFunction, duckdb_destroy_table_function> function(duckdb_create_table_function());
  duckdb_table_function_set_name(function.get(), kGivenRowsFunction);
  duckdb_table_function_add_parameter(function.get(),
                                      OwnedType(duckdb_create_logical_type(TypeId::kBigint)).get());
  duckdb_table_function_set_extra_info(function.get(), this, nullptr);
  duckdb_table_function_set_bind(function.get(), Bind);
  duckdb_table_function_set_init(function.get(), start);
  duckdb_table_function_set_function(function.get(), scan);
  Invariant(duckdb_register_table_function(connection, function.get()) == State::kSuccess,
            "DuckDB accepts a table function");
}

void GivenRows::Bind(duckdb_c::BindInfo* info) {
  using namespace duckdb_c;
  const auto& by_id = static_cast<const GivenRows*>(duckdb_bind_get_extra_info(info))->by_id_;
  Owned<Value, duckdb_destroy_value> id(duckdb_bind_get_parameter(info, 0));
  auto found = by_id.find(duckdb_get_int64(id.get()));
  if (found == by_id.end()) return duckdb_bind_set_error(info, "no rows have that id");
  Chunk* rows = found->second->get();
  for (uint64_t i = 0; i < duckdb_data_chunk_get_column_count(rows); ++i) {
    OwnedType type(duckdb_vector_get_column_type(duckdb_data_chunk_get_vector(rows, i)));
    duckdb_bind_add_result_column(info, std::format("c{}", i).c_str(), type.get());
  }
  duckdb_bind_set_cardinality(info, duckdb_data_chunk_get_size(rows), /*is_exact=*/true);
  duckdb_bind_set_bind_data(info, rows, nullptr);
}

}  // namespace tarn
