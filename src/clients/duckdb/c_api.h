// The calls of DuckDB's stable C API that Tarn uses, as documented at
// duckdb.org/docs/stable/clients/c/api. conda-forge's libduckdb comes with no header.
#pragma once

#include <arrow/c/abi.h>

#include <cstdint>

namespace tarn::duckdb_c {

// Each handle is a pointer to one of these.
struct Appender;
struct ArrowOptions;
struct BindInfo;
struct Chunk;
struct Config;
struct Connection;
struct ConvertedSchema;
struct Database;
struct ErrorData;
struct FunctionInfo;
struct InitInfo;
struct LogicalType;
struct Prepared;
struct ReplacementInfo;
struct ScalarFunction;
struct TableFunction;
struct Value;
struct Vector;

// The caller owns its memory, and only DuckDB reads it.
struct Result {
  uint64_t words[6] = {};  // NOLINT(modernize-avoid-c-arrays): passed by value to C.
};

// NOLINTBEGIN(performance-enum-size, readability-identifier-naming): DuckDB fixes both.
enum class State : int { kSuccess = 0, kError = 1 };
enum class TypeId : int { kBoolean = 1, kBigint = 5, kUbigint = 9, kVarchar = 17 };

extern "C" {

State duckdb_create_config(Config** out);
State duckdb_set_config(Config* config, const char* name, const char* value);
void duckdb_destroy_config(Config** config);
State duckdb_open_ext(const char* path, Database** out, Config* config, char** error);
void duckdb_close(Database** database);
State duckdb_connect(Database* database, Connection** out);
void duckdb_disconnect(Connection** connection);
void duckdb_interrupt(Connection* connection);
void duckdb_free(void* memory);

State duckdb_query(Connection* connection, const char* sql, Result* out);
State duckdb_prepare(Connection* connection, const char* sql, Prepared** out);
const char* duckdb_prepare_error(Prepared* statement);
State duckdb_bind_varchar_length(Prepared* statement, uint64_t parameter, const char* text,
                                 uint64_t length);
State duckdb_execute_prepared_streaming(Prepared* statement, Result* out);
void duckdb_destroy_prepare(Prepared** statement);

const char* duckdb_result_error(Result* result);
uint64_t duckdb_column_count(Result* result);
const char* duckdb_column_name(Result* result, uint64_t column);
LogicalType* duckdb_column_logical_type(Result* result, uint64_t column);
Chunk* duckdb_fetch_chunk(Result result);
void duckdb_destroy_result(Result* result);

LogicalType* duckdb_create_logical_type(TypeId id);
void duckdb_destroy_logical_type(LogicalType** type);
uint64_t duckdb_data_chunk_get_size(Chunk* chunk);
void duckdb_data_chunk_set_size(Chunk* chunk, uint64_t size);
uint64_t duckdb_data_chunk_get_column_count(Chunk* chunk);
Vector* duckdb_data_chunk_get_vector(Chunk* chunk, uint64_t column);
void duckdb_destroy_data_chunk(Chunk** chunk);
void* duckdb_vector_get_data(Vector* vector);
LogicalType* duckdb_vector_get_column_type(Vector* vector);
void duckdb_vector_reference_vector(Vector* to, Vector* from);

const char* duckdb_error_data_message(ErrorData* error);
void duckdb_destroy_error_data(ErrorData** error);

ArrowOptions* duckdb_result_get_arrow_options(Result* result);
void duckdb_destroy_arrow_options(ArrowOptions** options);
ErrorData* duckdb_to_arrow_schema(ArrowOptions* options, LogicalType** types, const char** names,
                                  uint64_t count, ArrowSchema* out);
ErrorData* duckdb_data_chunk_to_arrow(ArrowOptions* options, Chunk* chunk, ArrowArray* out);
ErrorData* duckdb_schema_from_arrow(Connection* connection, ArrowSchema* schema,
                                    ConvertedSchema** out);
ErrorData* duckdb_data_chunk_from_arrow(Connection* connection, ArrowArray* array,
                                        ConvertedSchema* schema, Chunk** out);
void duckdb_destroy_arrow_converted_schema(ConvertedSchema** schema);

State duckdb_appender_create_ext(Connection* connection, const char* catalog, const char* schema,
                                 const char* table, Appender** out);
State duckdb_append_data_chunk(Appender* appender, Chunk* chunk);
State duckdb_appender_close(Appender* appender);
ErrorData* duckdb_appender_error_data(Appender* appender);
State duckdb_appender_destroy(Appender** appender);

Value* duckdb_create_varchar_length(const char* text, uint64_t length);
bool duckdb_is_null_value(Value* value);
int64_t duckdb_get_int64(Value* value);
char* duckdb_get_varchar(Value* value);
void duckdb_destroy_value(Value** value);

void duckdb_add_replacement_scan(Database* database,
                                 void (*replace)(ReplacementInfo*, const char* table, void* data),
                                 void* data, void (*destroy)(void*));
void duckdb_replacement_scan_set_function_name(ReplacementInfo* info, const char* function);
void duckdb_replacement_scan_add_parameter(ReplacementInfo* info, Value* value);
void duckdb_replacement_scan_set_error(ReplacementInfo* info, const char* message);

ScalarFunction* duckdb_create_scalar_function();
void duckdb_scalar_function_set_name(ScalarFunction* function, const char* name);
void duckdb_scalar_function_add_parameter(ScalarFunction* function, LogicalType* type);
void duckdb_scalar_function_set_return_type(ScalarFunction* function, LogicalType* type);
void duckdb_scalar_function_set_extra_info(ScalarFunction* function, void* data,
                                           void (*destroy)(void*));
void duckdb_scalar_function_set_function(ScalarFunction* function,
                                         void (*call)(FunctionInfo*, Chunk*, Vector*));
State duckdb_register_scalar_function(Connection* connection, ScalarFunction* function);
void duckdb_destroy_scalar_function(ScalarFunction** function);
void* duckdb_scalar_function_get_extra_info(FunctionInfo* info);
void duckdb_scalar_function_set_error(FunctionInfo* info, const char* message);

TableFunction* duckdb_create_table_function();
void duckdb_table_function_set_name(TableFunction* function, const char* name);
void duckdb_table_function_add_parameter(TableFunction* function, LogicalType* type);
void duckdb_table_function_set_extra_info(TableFunction* function, void* data,
                                          void (*destroy)(void*));
void duckdb_table_function_set_bind(TableFunction* function, void (*bind)(BindInfo*));
void duckdb_table_function_set_init(TableFunction* function, void (*init)(InitInfo*));
void duckdb_table_function_set_function(TableFunction* function,
                                        void (*scan)(FunctionInfo*, Chunk*));
State duckdb_register_table_function(Connection* connection, TableFunction* function);
void duckdb_destroy_table_function(TableFunction** function);
void* duckdb_bind_get_extra_info(BindInfo* info);
Value* duckdb_bind_get_parameter(BindInfo* info, uint64_t index);
void duckdb_bind_add_result_column(BindInfo* info, const char* name, LogicalType* type);
void duckdb_bind_set_cardinality(BindInfo* info, uint64_t rows, bool is_exact);
void duckdb_bind_set_bind_data(BindInfo* info, void* data, void (*destroy)(void*));
void duckdb_bind_set_error(BindInfo* info, const char* message);
void duckdb_init_set_init_data(InitInfo* info, void* data, void (*destroy)(void*));
void* duckdb_function_get_bind_data(FunctionInfo* info);
void* duckdb_function_get_init_data(FunctionInfo* info);
void duckdb_function_set_error(FunctionInfo* info, const char* message);
}
// NOLINTEND(performance-enum-size, readability-identifier-naming)

// Owns a handle, and destroys it with the API's call for its type.
template <typename T, auto kDestroy>
class Owned {
 public:
  explicit Owned(T* handle = nullptr) : handle_(handle) {}
  Owned(const Owned&) = delete;
  ~Owned() { kDestroy(&handle_); }

  T* get() const { return handle_; }
  // For a call that makes the handle.
  T** out() { return &handle_; }

 private:
  T* handle_;
};

using OwnedChunk = Owned<Chunk, duckdb_destroy_data_chunk>;
using OwnedType = Owned<LogicalType, duckdb_destroy_logical_type>;

}  // namespace tarn::duckdb_c
