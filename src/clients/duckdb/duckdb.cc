#include "clients/duckdb/duckdb.h"

#include <arrow/c/bridge.h>
#include <malloc.h>

#include <deque>
#include <filesystem>
#include <format>

#include "clients/duckdb/c_api.h"
#include "clients/duckdb/given_rows.h"
#include "clients/duckdb/named_scans.h"
#include "clients/duckdb/placeholders.h"
#include "clients/duckdb/row_masks.h"
#include "core/error.h"
#include "core/text.h"

namespace tarn {
namespace duckdb_c {
namespace {

[[noreturn]] void Fail(const char* message) {
  throw Error(ErrorKind::kInvalidInput, message ? message : "DuckDB failed");
}

void ThrowIfSet(ErrorData* error) {
  Owned<ErrorData, duckdb_destroy_error_data> owned(error);
  if (error) Fail(duckdb_error_data_message(error));
}

class ResultReader final : public arrow::RecordBatchReader {
 public:
  ResultReader() = default;
  ResultReader(const ResultReader&) = delete;
  ~ResultReader() override { duckdb_destroy_result(&result_); }

  // `wrapped` says that the statement's text is not the caller's, so errors must not quote it.
  void Start(const auto& execute, bool wrapped) {
    wrapped_ = wrapped;
    if (execute(&result_) != State::kSuccess) FailWith(duckdb_result_error(&result_));
  }

  void ReadSchema() {
    *options_.out() = duckdb_result_get_arrow_options(&result_);
    std::deque<OwnedType> owned;
    std::vector<LogicalType*> types;
    std::vector<const char*> names;
    for (uint64_t i = 0; i < duckdb_column_count(&result_); ++i) {
      types.push_back(owned.emplace_back(duckdb_column_logical_type(&result_, i)).get());
      names.push_back(duckdb_column_name(&result_, i));
    }
    ArrowSchema schema{};
    ThrowIfSet(
        duckdb_to_arrow_schema(options_.get(), types.data(), names.data(), types.size(), &schema));
    schema_ = Unwrap(arrow::ImportSchema(&schema), "read the result");
  }

  SchemaPtr schema() const override { return schema_; }

  arrow::Status ReadNext(BatchPtr* batch) override {
    *batch = nullptr;
    if (ended_) return arrow::Status::OK();
    OwnedChunk chunk(duckdb_fetch_chunk(result_));
    if (!chunk.get()) {
      if (const char* error = duckdb_result_error(&result_); error && *error) FailWith(error);
      ended_ = true;
      return arrow::Status::OK();
    }
    ArrowArray array{};
    ThrowIfSet(duckdb_data_chunk_to_arrow(options_.get(), chunk.get(), &array));
    return arrow::ImportRecordBatch(&array, schema_).Value(batch);
  }

 private:
  [[noreturn]] void FailWith(const char* error) const {
    if (!error || !wrapped_) Fail(error);
    std::string message = error;
    Fail(message.substr(0, message.rfind("\n\nLINE ")).c_str());
  }

  Result result_;
  Owned<ArrowOptions, duckdb_destroy_arrow_options> options_;
  SchemaPtr schema_;
  bool wrapped_ = false;
  bool ended_ = false;
};

std::shared_ptr<ResultReader> RunWhole(Connection* connection, const std::string& sql) {
  auto reader = std::make_shared<ResultReader>();
  reader->Start([&](Result* out) { return duckdb_query(connection, sql.c_str(), out); },
                /*wrapped=*/false);
  return reader;
}

std::unique_ptr<OwnedChunk> ChunkOf(Connection* connection, const arrow::RecordBatch& rows) {
  ArrowArray array{};
  ArrowSchema schema{};
  Check(arrow::ExportRecordBatch(rows, &array, &schema));
  auto release = [](auto* exported) {
    if (exported->release) exported->release(exported);
  };
  std::unique_ptr<ArrowArray, decltype(release)> owned_array(&array);
  std::unique_ptr<ArrowSchema, decltype(release)> owned_schema(&schema);
  Owned<ConvertedSchema, duckdb_destroy_arrow_converted_schema> types;
  ThrowIfSet(duckdb_schema_from_arrow(connection, &schema, types.out()));
  auto chunk = std::make_unique<OwnedChunk>();
  ThrowIfSet(duckdb_data_chunk_from_arrow(connection, &array, types.get(), chunk->out()));
  return chunk;
}

}  // namespace
}  // namespace duckdb_c

using namespace duckdb_c;

struct DuckDb::Handles {
  RowMaskFunction masks;  // Outlives the threads that call it.
  NamedScans scans;
  Placeholders placeholders;
  GivenRows rows;
  Owned<Database, duckdb_close> database;
  Owned<Connection, duckdb_disconnect> connection;
  bool has_streamed = false;  // Since the last call of Idle.

  // The connection, with no query running. DuckDB itself would wait for the threads of a result
  // that was left unread, which may search for its next row for ever.
  Connection* Idle() {
    if (std::exchange(has_streamed, false)) {
      duckdb_interrupt(connection.get());
      Result none;
      duckdb_query(connection.get(), "", &none);
      duckdb_destroy_result(&none);
    }
    return connection.get();
  }
};

DuckDb::DuckDb() : handles_(std::make_unique<Handles>()) {
  Owned<Config, duckdb_destroy_config> config;
  duckdb_create_config(config.out());
  duckdb_set_config(config.get(), "autoinstall_known_extensions", "false");
  duckdb_set_config(config.get(), "autoload_known_extensions", "false");
  // conda-forge's httpfs is unsigned.
  duckdb_set_config(config.get(), "allow_unsigned_extensions", "true");
  char* error = nullptr;
  if (duckdb_open_ext(nullptr, handles_->database.out(), config.get(), &error) != State::kSuccess) {
    std::unique_ptr<char, decltype(&duckdb_free)> owned(error, duckdb_free);
    Fail(error);
  }
  if (duckdb_connect(handles_->database.get(), handles_->connection.out()) != State::kSuccess)
    Fail(nullptr);
  handles_->scans.Register(handles_->database.get());
  handles_->placeholders.Register(handles_->connection.get());
  handles_->rows.Register(handles_->connection.get());
  handles_->masks.Register(handles_->connection.get());
}

DuckDb::~DuckDb() { ForgetScans(); }

void DuckDb::Run(const std::string& sql) { RunWhole(handles_->Idle(), sql); }

std::shared_ptr<arrow::RecordBatchReader> DuckDb::Fetch(const std::string& sql) {
  auto reader = RunWhole(handles_->Idle(), sql);
  reader->ReadSchema();
  return reader;
}

// The C API streams only prepared statements, and DuckDB plans one that reads files twice: when it
// is prepared, and when it runs. With the text as a parameter, it can be planned only when it runs.
std::shared_ptr<arrow::RecordBatchReader> DuckDb::Query(const std::string& sql) {
  Owned<Prepared, duckdb_destroy_prepare> statement;
  if (duckdb_prepare(handles_->Idle(), "FROM query($1)", statement.out()) != State::kSuccess)
    Fail(duckdb_prepare_error(statement.get()));
  if (duckdb_bind_varchar_length(statement.get(), 1, sql.data(), sql.size()) != State::kSuccess)
    Fail("the statement is not valid UTF-8");
  handles_->has_streamed = true;
  auto reader = std::make_shared<ResultReader>();
  reader->Start(
      [&](Result* out) { return duckdb_execute_prepared_streaming(statement.get(), out); },
      /*wrapped=*/true);
  reader->ReadSchema();
  return reader;
}

void DuckDb::Append(const std::string& table, const BatchPtr& rows) {
  Connection* connection = handles_->Idle();
  Owned<Appender, duckdb_appender_destroy> appender;
  auto check = [&](State state) {
    if (state != State::kSuccess) ThrowIfSet(duckdb_appender_error_data(appender.get()));
  };
  check(duckdb_appender_create_ext(connection, "temp", "main", table.c_str(), appender.out()));
  if (rows->num_rows() == 0) return;
  check(duckdb_append_data_chunk(appender.get(), ChunkOf(connection, *rows)->get()));
  check(duckdb_appender_close(appender.get()));
}

void DuckDb::SetRowMasks(int64_t id, const std::string& encoded) {
  handles_->masks.Set(id, encoded);
}

void DuckDb::NameQuery(const std::string& name, const std::string& query) {
  handles_->scans.Set(name, {"query", query});
}

void DuckDb::NamePlaceholder(const std::string& name, const std::string& query) {
  handles_->placeholders.Set(handles_->Idle(), name, query);
  handles_->scans.Set(name, {kPlaceholderFunction, name});
}

void DuckDb::GiveRows(int64_t id, const BatchPtr& rows) {
  Invariant(rows->num_rows() > 0 && rows->num_rows() <= kMostGivenRows, "the rows fit one chunk");
  handles_->rows.Set(id, ChunkOf(handles_->Idle(), *rows));
}

void DuckDb::ForgetScans() {
  handles_->Idle();
  handles_->masks.Clear();
  handles_->scans.Clear();
  handles_->placeholders.Clear();
  handles_->rows.Clear();
}

// The extension is in an installed Tarn's library folder, or else where the build found it.
void DuckDb::LoadHttpfs() {
  namespace fs = std::filesystem;
  fs::path built = TARN_HTTPFS;
  fs::path installed =
      fs::read_symlink("/proc/self/exe").parent_path() / "../lib/tarn" / built.filename();
  Run("LOAD " + QuoteLiteral((fs::exists(installed) ? installed : built).string()));
  Run("SET allow_unsigned_extensions = false");
}

// Lowering the memory limit makes DuckDB unload blocks. Setting it also flushes its allocator.
void DuckDb::ReleaseMemory(int64_t memory_limit) {
  constexpr int64_t kKeptBytes = 8 << 20;
  Owned<Connection, duckdb_disconnect> own;
  if (duckdb_connect(handles_->database.get(), own.out()) != State::kSuccess) return;
  for (int64_t bytes : {kKeptBytes, memory_limit}) {
    // The first fails if some blocks are pinned, but has then unloaded the others.
    Result result;
    duckdb_query(own.get(), std::format("SET memory_limit = '{}B'", bytes).c_str(), &result);
    duckdb_destroy_result(&result);
  }
  malloc_trim(0);
}

void DuckDb::Interrupt() { duckdb_interrupt(handles_->connection.get()); }

}  // namespace tarn
