#pragma once

#include <memory>
#include <string>

#include "core/arrow.h"

namespace tarn {

// An in-memory DuckDB, reached through ADBC and loaded on first use. It downloads no extensions.
// For one thread and one result at a time.
class DuckDb {
 public:
  DuckDb();
  ~DuckDb();

  // The result is valid until the next call.
  std::shared_ptr<arrow::RecordBatchReader> Query(const std::string& sql);
  void Run(const std::string& sql);

  // Makes the query in progress fail. Safe from any thread.
  void Interrupt();

  // Loads the one extension that comes with Tarn, which lets DuckDB read over HTTP.
  void LoadHttpfs();

 private:
  struct Handles;
  std::unique_ptr<Handles> handles_;
};

}  // namespace tarn
