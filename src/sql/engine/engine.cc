#include "sql/engine/engine.h"

#include <algorithm>
#include <format>

#include "core/crypto.h"
#include "core/text.h"
#include "core/threads.h"
#include "core/value_text.h"
#include "sql/engine/sql_error.h"
#include "sql/worker/worker_duckdb.h"

namespace tarn::sql {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPlannedName = R"("temp".main._tarn_)";

constexpr std::chrono::seconds kFileCacheLife{20};
constexpr int64_t kQueriesUntilReopen = 2000;
// The memory that a parsed syntax tree takes, for each character of its JSON.
constexpr int64_t kTreeBytesPerCharacter = 12;

std::set<std::string> DisabledByDefault() {
  return {kFaultyOptimizer, kFaultyBelowPipelineBreakers};
}

std::string DisableStatement(const std::set<std::string>& optimizers) {
  return "SET disabled_optimizers = " +
         QuoteLiteral(Join(optimizers | std::ranges::to<std::vector>(), ","));
}

std::string LimitStatements(const Limits& limits) {
  return std::format(
      "SET memory_limit = '{}B'; SET threads = {}; "
      // Freed memory counts against a worker's limit until the allocator returns it.
      "SET allocator_bulk_deallocation_flush_threshold = '{}B'",
      limits.memory_bytes, limits.threads, limits.memory_bytes / 8);
}

state::LockGuard LockSpill(state::Catalog& catalog, const std::string& name) {
  return catalog.machine_locks().Take(name, state::LockKind::kStatement, Duration(0));
}

// Removes the spill folders that killed sessions have left behind.
void RemoveDeadSpills(state::Catalog& catalog, const fs::path& spill_folder) {
  std::error_code absent;
  for (const fs::directory_entry& folder : fs::directory_iterator(spill_folder, absent)) {
    if (LockSpill(catalog, folder.path().filename())) fs::remove_all(folder, absent);
  }
}

bool MayReadElsewhere(lake::Lake& lake, const Options& options) {
  return IsRemote(lake.files().root) || !lake.files().external.empty() ||
         !options.catalogs.empty() || lake.catalog().HasUnmanagedTables();
}

std::unique_ptr<DuckDbHandle> OpenDuckDb(const WorkerOptions& options) {
  WorkerPool* pool = WorkerPool::Current();
  return pool ? OpenWorkerDuckDb(*pool, options) : OpenLocalDuckDb();
}

// DuckDB's advice is about settings that a client cannot change.
void ThrowIfOutOfMemory(std::string_view message) {
  constexpr std::string_view kPrefix = "Out of Memory Error: ";
  if (!message.starts_with(kPrefix) || message.contains("max_temp_directory_size")) return;
  throw OutOfMemory(message.substr(0, message.find('\n')).substr(kPrefix.size()));
}

// Runs a call into DuckDB. If a read of a file made it fail, that read's error is thrown.
template <typename Call>
auto WithReadErrors(FileGateway& gateway, const Call& call) try {
  return call();
} catch (const Error& error) {
  gateway.ThrowIfFailed();
  ThrowIfOutOfMemory(error.what());
  // DuckDB reads local files directly, so the gateway does not see this failure.
  if (std::string_view(error.what()).contains("IO Error: Could not read from file"))
    throw Error(ErrorKind::kTransient, error.what());
  throw;
}

// A result that throws its failures, since an Arrow status cannot carry an Error's kind.
class QueryResult final : public arrow::RecordBatchReader {
 public:
  QueryResult(std::shared_ptr<arrow::RecordBatchReader> rows, FileGateway& gateway)
      : rows_(std::move(rows)), gateway_(gateway) {}

  SchemaPtr schema() const override { return rows_->schema(); }
  arrow::Status ReadNext(BatchPtr* batch) override {
    *batch = WithReadErrors(gateway_, [&] { return Unwrap(rows_->Next(), "run the query"); });
    return arrow::Status::OK();
  }

 private:
  std::shared_ptr<arrow::RecordBatchReader> rows_;
  FileGateway& gateway_;
};

}  // namespace

Limits LimitsInForce(const Limits& configured) {
  WorkerPool* pool = WorkerPool::Current();
  return pool ? pool->limits() : WithDefaults(configured, ThisMachine());
}

std::string ScanKey(const std::string& name) { return name.substr(name.rfind('.') + 1); }

std::string NullRowsQuery(int64_t rows, const std::vector<Column>& columns) {
  std::vector<std::string> items;
  items.reserve(columns.size());
  for (const Column& column : columns)
    items.push_back(std::format("NULL::{} AS {}", column.type, QuoteIdentifier(column.name)));
  return std::format("SELECT {} FROM range({})", Join(items, ", "), rows);
}

Engine::Engine(lake::Lake& lake, const Options& options, bool sandboxed, const Workload& workload)
    : limits_(LimitsInForce(options.limits)),
      spill_folder_(ChooseSpillFolder(lake.catalog(), options)),
      duckdb_(OpenDuckDb({workload, HardLimit(limits_), spill_folder_, options.working_folder})),
      gateway_(*duckdb_),
      stop_(workload.stop),
      disabled_(DisabledByDefault()) {
  Run(std::format(
      "SET temp_directory = {}; {}; "
      "SET enable_progress_bar = false; SET TimeZone = 'UTC'; ATTACH ':memory:' AS lake; USE lake; "
      "DETACH memory; {}",
      QuoteLiteral(spill_folder_.string()), LimitStatements(limits_), DisableStatement(disabled_)));
  if (sandboxed) gateway_.Confine(lake.files().root, MayReadElsewhere(lake, options));
  duckdb_->EnforceLimit(limits_.memory_bytes, HardLimit(limits_));
}

// DuckDB ends first, since the gateway waits for the requests that it is answering.
Engine::~Engine() {
  duckdb_.reset();
  std::error_code absent;
  fs::remove_all(spill_folder_, absent);
}

fs::path Engine::ChooseSpillFolder(state::Catalog& catalog, const Options& options) {
  std::string name = "tarn-sql-" + RandomHex(16);
  // Spill to the system's temporary folder if the project has no lake yet, so as not to create one.
  if (!fs::exists(options.spill_folder.parent_path())) return fs::temp_directory_path() / name;
  if (fs::create_directory(options.spill_folder))
    fs::permissions(options.spill_folder, fs::perms::owner_all);
  RemoveDeadSpills(catalog, options.spill_folder);
  spill_lock_ = LockSpill(catalog, name);
  return fs::absolute(options.spill_folder / name);
}

void Engine::SetStop(std::stop_token stop) {
  stop_ = std::move(stop);
  duckdb_->SetStop(stop_);
}

void Engine::SetLimit(const std::string& name, const std::optional<std::string>& value) {
  if (name == "threads") {
    Run("SET threads = " + QuoteLiteral(value.value_or(std::to_string(limits_.threads))));
    return duckdb_->EnforceLimit(memory_limit_, HardLimit(limits_));
  }
  int64_t bytes = limits_.memory_bytes;
  if (value && !WorkerPool::Current()) return Run("SET memory_limit = " + QuoteLiteral(*value));
  if (value)
    bytes = std::stoll(Value(
        std::format("SELECT least(parse_formatted_bytes({}), {})", QuoteLiteral(*value), bytes)));
  Run(std::format("SET memory_limit = '{}B'", bytes));
  duckdb_->EnforceLimit(memory_limit_ = bytes, HardLimit(limits_));
}

std::shared_ptr<arrow::RecordBatchReader> Engine::Query(const std::string& sql) {
  ThrowIfStopped(stop_);
  // DuckDB caches parts of every file that it has read until it nears its memory limit, and their
  // names forever. A lake's files are replaced all the time, so the cache is emptied regularly.
  if (SteadyClock::now() - cache_emptied_ > kFileCacheLife) {
    duckdb_->Run("SET enable_external_file_cache = false; SET enable_external_file_cache = true");
    cache_emptied_ = SteadyClock::now();
  }
  ++queries_;
  last_query_ = sql;
  gateway_.ClearFailure();
  return std::make_shared<QueryResult>(
      WithReadErrors(gateway_, [&] { return duckdb_->Query(sql); }), gateway_);
}

std::shared_ptr<arrow::RecordBatchReader> Engine::Fetch(const std::string& sql) {
  ThrowIfStopped(stop_);
  ++queries_;
  gateway_.ClearFailure();
  return WithReadErrors(gateway_, [&] { return duckdb_->Fetch(sql); });
}

bool Engine::needs_reopening() const {
  return queries_ >= kQueriesUntilReopen || has_outdated_limits();
}

bool Engine::has_outdated_limits() const {
  Limits now = LimitsInForce(limits_);
  return now.memory_bytes != limits_.memory_bytes || now.threads != limits_.threads;
}

void Engine::UpdateLimits() {
  Limits now = LimitsInForce(limits_);
  Run(LimitStatements(now));
  duckdb_->EnforceLimit(now.memory_bytes, HardLimit(now));
  limits_ = now;
  memory_limit_ = now.memory_bytes;
}

void Engine::Run(const std::string& sql) {
  ThrowIfStopped(stop_);
  gateway_.ClearFailure();
  WithReadErrors(gateway_, [&] { duckdb_->Run(sql); });
}

std::vector<std::vector<std::string>> Engine::Rows(const std::string& sql) {
  std::vector<std::vector<std::string>> rows;
  for (const BatchPtr& batch : Unwrap(Fetch(sql)->ToRecordBatches(), "run the query")) {
    for (int64_t at = 0; at < batch->num_rows(); ++at) {
      std::vector<std::string>& row = rows.emplace_back();
      for (const ArrayPtr& column : batch->columns())
        row.push_back(column->IsNull(at) ? "" : ValueText(*column, at));
    }
  }
  return rows;
}

Json Engine::Parse(const std::string& sql) {
  Json tree = Serialize(sql);
  if (tree.value("error", false) || tree.at("statements").size() != 1) {
    throw SqlError(
        ErrorKind::kInvalidInput, "0A000", "only a query is allowed here",
        "Use SELECT, FROM, VALUES, DESCRIBE, SUMMARIZE or SHOW. A PIVOT needs an IN list.");
  }
  return std::move(tree["statements"][0]["node"]);
}

std::vector<Column> Engine::Describe(const std::string& query) try {
  std::vector<Column> columns;
  for (auto& row : Rows(std::format("DESCRIBE ({}\n)", query))) {
    // DuckDB names a subquery's column after its text, which mentions the planner's internal views.
    std::string& name = row[0];
    for (size_t at = name.find(kPlannedName); at != std::string::npos;
         at = name.find(kPlannedName)) {
      size_t end =
          std::min(name.find_first_not_of("0123456789", at + kPlannedName.size()), name.size());
      name.erase(at, end - at + (name.compare(end, 4, " AS ") == 0 ? 4 : 0));
    }
    columns.push_back({.name = name, .type = row[1]});
  }
  return columns;
} catch (const Error& error) {
  // DuckDB quotes the statement, which is not what the client wrote.
  std::string message = error.what();
  size_t quotation = message.rfind("\n\nLINE ");
  if (quotation == std::string::npos) throw;
  throw Error(error.kind(), message.substr(0, quotation), error.hint());
}

void Engine::Disable(const std::string& optimizer) {
  std::set<std::string> disabled = disabled_;
  disabled.insert(optimizer);
  SetDisabled(std::move(disabled));
}

void Engine::Enable(const std::string& optimizer) {
  std::set<std::string> disabled = disabled_;
  disabled.erase(optimizer);
  SetDisabled(std::move(disabled));
}

void Engine::ResetOptimizers() { SetDisabled(DisabledByDefault()); }

void Engine::SetDisabled(std::set<std::string> optimizers) {
  if (optimizers == disabled_) return;
  // If the call fails, no set matches this one.
  disabled_.clear();
  duckdb_->Run(DisableStatement(optimizers));
  disabled_ = std::move(optimizers);
}

std::vector<std::string> Engine::RowWithout(const std::string& optimizers, const std::string& sql) {
  std::set<std::string> before = disabled_;
  // If the query fails, these stay off until ResetOptimizers.
  disabled_.insert(optimizers);
  std::vector<std::string> row =
      Rows(std::format(
               "{}; {}; {}",
               DisableStatement({kFaultyOptimizer, kFaultyBelowPipelineBreakers, optimizers}), sql,
               DisableStatement(before)))
          .at(0);
  disabled_ = before;
  return row;
}

int64_t Engine::AddRowMasks(const std::string& encoded) {
  duckdb_->SetRowMasks(++scan_parts_, encoded);
  return scan_parts_;
}

int64_t Engine::GiveRows(const BatchPtr& rows) {
  duckdb_->GiveRows(++scan_parts_, rows);
  return scan_parts_;
}

void Engine::NamePlaceholder(const std::string& name, const std::vector<Column>& columns) {
  ++scan_parts_;
  duckdb_->NamePlaceholder(ScanKey(name), NullRowsQuery(0, columns));
}

void Engine::NameScan(const std::string& name, const std::string& query) {
  ++scan_parts_;
  duckdb_->NameQuery(ScanKey(name), query);
}

void Engine::ForgetScans() {
  gateway_.Forget();
  if (std::exchange(scan_parts_, 0) > 0) duckdb_->ForgetScans();
}

Json Engine::Serialize(const std::string& sql) {
  std::string text =
      Value(std::format("SELECT json_serialize_sql({})::VARCHAR", QuoteLiteral(sql)));
  duckdb_->Charge(std::ssize(text) * kTreeBytesPerCharacter);
  Json tree = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!tree.is_object()) throw Error(ErrorKind::kInvalidInput, "cannot parse the query");
  if (tree.value("error_type", "") == "parser")
    throw SqlError(ErrorKind::kInvalidInput, "42601", tree.value("error_message", ""));
  return tree;
}

}  // namespace tarn::sql
