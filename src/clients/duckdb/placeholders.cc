#include "clients/duckdb/placeholders.h"

#include "core/error.h"
#include "core/limits.h"

namespace tarn {
namespace {

constexpr int64_t kPlaceholderRows = 1'000'000;
constexpr int64_t kKeptQueryBytes = kMegabyte;

}  // namespace

void Placeholders::Register(duckdb_c::Connection* connection) {
  using namespace duckdb_c;
  Owned<TableFunction, duckdb_destroy_table_function> function(duckdb_create_table_function());
  duckdb_table_function_set_name(function.get(), kPlaceholderFunction);
  duckdb_table_function_add_parameter(
      function.get(), OwnedType(duckdb_create_logical_type(TypeId::kVarchar)).get());
  duckdb_table_function_set_extra_info(function.get(), this, nullptr);
  duckdb_table_function_set_bind(function.get(), Bind);
  duckdb_table_function_set_init(function.get(), [](InitInfo*) {});
  duckdb_table_function_set_function(function.get(), [](FunctionInfo* info, Chunk*) {
    duckdb_function_set_error(info, "a table was read before its files were chosen");
  });
  Invariant(duckdb_register_table_function(connection, function.get()) == State::kSuccess,
            "DuckDB accepts a table function");
}

void Placeholders::Set(duckdb_c::Connection* connection, const std::string& name,
                       const std::string& query) {
  using namespace duckdb_c;
  if (!by_query_.contains(query)) {
    Result result;
    std::unique_ptr<Result, decltype(&duckdb_destroy_result)> owned(&result, duckdb_destroy_result);
    // As in any subquery, the later of two columns with one name gets a suffix.
    if (duckdb_query(connection, ("FROM (" + query + ")").c_str(), &result) != State::kSuccess)
      throw Error(ErrorKind::kInvalidInput, duckdb_result_error(&result));
    auto columns = std::make_shared<Columns>();
    for (uint64_t i = 0; i < duckdb_column_count(&result); ++i) {
      columns->names.emplace_back(duckdb_column_name(&result, i));
      columns->types.emplace_back(duckdb_column_logical_type(&result, i));
    }
    by_query_[query] = std::move(columns);
    query_bytes_ += std::ssize(query);
  }
  by_name_[name] = by_query_[query];
}

void Placeholders::Clear() {
  by_name_.clear();
  if (query_bytes_ <= kKeptQueryBytes) return;
  by_query_.clear();
  query_bytes_ = 0;
}

void Placeholders::Bind(duckdb_c::BindInfo* info) {
  using namespace duckdb_c;
  const auto& by_name =
      static_cast<const Placeholders*>(duckdb_bind_get_extra_info(info))->by_name_;
  Owned<Value, duckdb_destroy_value> value(duckdb_bind_get_parameter(info, 0));
  if (duckdb_is_null_value(value.get())) return duckdb_bind_set_error(info, "the name is NULL");
  std::unique_ptr<char, decltype(&duckdb_free)> name(duckdb_get_varchar(value.get()), duckdb_free);
  auto found = by_name.find(name.get());
  if (found == by_name.end()) return duckdb_bind_set_error(info, "no placeholder has that name");
  const Columns& columns = *found->second;
  for (size_t i = 0; i < columns.names.size(); ++i)
    duckdb_bind_add_result_column(info, columns.names[i].c_str(), columns.types[i].get());
  duckdb_bind_set_cardinality(info, kPlaceholderRows, /*is_exact=*/false);
}

}  // namespace tarn
