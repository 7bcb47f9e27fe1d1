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

  // For each of a table's `files`, the rows that meet `condition`, whether or not they are deleted.
  std::vector<RowSet> Locate(const lake::Table& table, std::span<const iceberg::DataFile> files,
                             const std::string& condition);

 private:
  std::shared_ptr<arrow::RecordBatchReader> Run(const std::string& statements, const Json& tree);
  Json Parse(const std::string& statements);
  void DefineView(const catalog::TableEntry& entry, bool named);

  lake::Lake& lake_;
  DuckDb duckdb_;
  FileGateway gateway_;
};

}  // namespace tarn::sql
