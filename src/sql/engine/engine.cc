#include "sql/engine/engine.h"

#include <unistd.h>

#include <algorithm>
#include <format>

#include "core/crypto.h"
#include "core/text.h"
#include "core/threads.h"
#include "core/value_text.h"
#include "sql/engine/sql_error.h"

namespace tarn::sql {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPlannedName = R"("temp".main._tarn_)";

// Optimizers with bugs in DuckDB 1.5.1. The first has a race that loses rows of a UNION or an
// aggregate below a join. The second loses what is computed below a window that keeps the first row
// of each key.
constexpr const char* kNeverUsed = "join_filter_pushdown,top_n_window_elimination";

constexpr std::chrono::seconds kFileCacheLife{20};
constexpr int64_t kQueriesUntilReopen = 2000;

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

// Runs a call into DuckDB. If a read of a file made it fail, that read's error is thrown.
template <typename Call>
auto WithReadErrors(FileGateway& gateway, const Call& call) try {
  return call();
} catch (const Error& error) {
  gateway.ThrowIfFailed();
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

Engine::Engine(lake::Lake& lake, const Options& options, bool sandboxed) : gateway_(duckdb_) {
  std::string spill_name = "tarn-sql-" + RandomHex(16);
  fs::path spill = fs::temp_directory_path();
  // Spill to the system's temporary folder if the project has no lake yet, so as not to create one.
  if (fs::exists(options.spill_folder.parent_path())) {
    spill = options.spill_folder;
    if (fs::create_directory(spill)) fs::permissions(spill, fs::perms::owner_all);
    RemoveDeadSpills(lake.catalog(), spill);
    spill_lock_ = LockSpill(lake.catalog(), spill_name);
  }
  const Limits& limits = options.limits;
  int64_t machine_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  Run(std::format(
      "SET temp_directory = {}; SET memory_limit = '{}B'; SET enable_progress_bar = false; "
      "SET TimeZone = 'UTC'; ATTACH ':memory:' AS lake; USE lake; DETACH memory",
      QuoteLiteral((spill / spill_name).string()),
      limits.memory_bytes > 0 ? limits.memory_bytes : machine_bytes / 4));
  Run("SET disabled_optimizers = " + QuoteLiteral(kNeverUsed));
  if (limits.threads > 0) Run(std::format("SET threads = {}", limits.threads));
  if (sandboxed) gateway_.Confine(lake.files().root, MayReadElsewhere(lake, options));
}

std::shared_ptr<arrow::RecordBatchReader> Engine::Query(const std::string& sql) {
  ThrowIfStopped(stop_);
  // DuckDB caches parts of every file that it has read until it nears its memory limit, and their
  // names forever. A lake's files are replaced all the time, so the cache is emptied regularly.
  if (SteadyClock::now() - cache_emptied_ > kFileCacheLife) {
    duckdb_.Run("SET enable_external_file_cache = false; SET enable_external_file_cache = true");
    cache_emptied_ = SteadyClock::now();
  }
  ++queries_;
  last_query_ = sql;
  gateway_.ClearFailure();
  return std::make_shared<QueryResult>(WithReadErrors(gateway_, [&] { return duckdb_.Query(sql); }),
                                       gateway_);
}

std::shared_ptr<arrow::RecordBatchReader> Engine::Fetch(const std::string& sql) {
  ThrowIfStopped(stop_);
  ++queries_;
  gateway_.ClearFailure();
  return WithReadErrors(gateway_, [&] { return duckdb_.Fetch(sql); });
}

bool Engine::needs_reopening() const { return queries_ >= kQueriesUntilReopen; }

void Engine::Run(const std::string& sql) {
  ThrowIfStopped(stop_);
  gateway_.ClearFailure();
  WithReadErrors(gateway_, [&] { duckdb_.Run(sql); });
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

std::vector<Column> Engine::Describe(const std::string& query) {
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
}

void Engine::Disable(const std::string& optimizer) {
  if (disabled_.contains("," + optimizer)) return;
  disabled_ += "," + optimizer;
  Run("SET disabled_optimizers = " + QuoteLiteral(kNeverUsed + disabled_));
}

void Engine::EnableOptimizers() {
  if (!disabled_.empty()) duckdb_.Run("SET disabled_optimizers = " + QuoteLiteral(kNeverUsed));
  disabled_.clear();
}

std::vector<std::string> Engine::RowWithout(const std::string& optimizers, const std::string& sql) {
  // If the query fails, EnableOptimizers still has something to undo.
  std::string before = std::exchange(disabled_, disabled_ + "," + optimizers);
  std::vector<std::string> row =
      Rows(std::format("SET disabled_optimizers = {}; {}; SET disabled_optimizers = {}",
                       QuoteLiteral(kNeverUsed + ("," + optimizers)), sql,
                       QuoteLiteral(kNeverUsed + before)))
          .at(0);
  disabled_ = before;
  return row;
}

int64_t Engine::AddRowMasks(const std::string& encoded) {
  duckdb_.SetRowMasks(row_masks_, encoded);
  return row_masks_++;
}

void Engine::ForgetScans() {
  gateway_.Forget();
  while (row_masks_ > 0) duckdb_.SetRowMasks(--row_masks_, "");
}

Json Engine::Serialize(const std::string& sql) {
  std::string text =
      Value(std::format("SELECT json_serialize_sql({})::VARCHAR", QuoteLiteral(sql)));
  Json tree = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!tree.is_object()) throw Error(ErrorKind::kInvalidInput, "cannot parse the query");
  if (tree.value("error_type", "") == "parser")
    throw SqlError(ErrorKind::kInvalidInput, "42601", tree.value("error_message", ""));
  return tree;
}

}  // namespace tarn::sql
