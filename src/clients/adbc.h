#pragma once

#include <map>
#include <memory>
#include <string>

#include "core/arrow.h"

namespace tarn {

// One connection through an ADBC driver, which the option `driver` names. For one thread and one
// result at a time.
class Adbc {
 public:
  explicit Adbc(const std::map<std::string, std::string>& options);
  ~Adbc();

  // Runs a query. The result is valid until the next call.
  std::shared_ptr<arrow::RecordBatchReader> Query(const std::string& sql);
  // Runs a statement and ignores its result.
  void Execute(const std::string& sql);

 private:
  struct Handles;
  std::unique_ptr<Handles> handles_;
};

}  // namespace tarn
