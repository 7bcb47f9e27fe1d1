#pragma once

#include <memory>
#include <string>
#include <vector>

#include "clients/duckdb.h"
#include "lake/lake.h"
#include "sql/file_gateway.h"

namespace tarn::sql {

// Runs queries on the lake. Each sees all of its tables as of one commit.
class Session {
 public:
  explicit Session(lake::Lake& lake);

  // The result of the last statement, valid until the next call. Its tables keep their files for as
  // long as it lives. Refuses all but queries.
  std::shared_ptr<arrow::RecordBatchReader> Query(const std::string& statements);

 private:
  Json Parse(const std::string& statements);
  void DefineView(const catalog::TableEntry& entry, bool named);

  lake::Lake& lake_;
  DuckDb duckdb_;
  FileGateway gateway_;
};

}  // namespace tarn::sql
