#pragma once

#include <filesystem>
#include <memory>

#include "sql/engine/duckdb_handle.h"
#include "sql/worker/worker_pool.h"

namespace tarn::sql {

struct WorkerOptions {
  Workload workload;
  int64_t hard_limit = 0;
  std::filesystem::path spill_folder;    // Removed when the worker ends.
  std::filesystem::path working_folder;  // If empty, this process's.
};

// Opens a DuckDB in a worker process, first waiting until the budget has room for one.
std::unique_ptr<DuckDbHandle> OpenWorkerDuckDb(WorkerPool& pool, const WorkerOptions& options);

}  // namespace tarn::sql
