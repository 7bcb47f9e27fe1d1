#include "sql/engine/duckdb_handle.h"

#include "clients/duckdb/duckdb.h"

namespace tarn::sql {
namespace {

class LocalDuckDb final : public DuckDbHandle {
 public:
  void Run(const std::string& sql) override { duckdb_.Run(sql); }
  std::shared_ptr<arrow::RecordBatchReader> Fetch(const std::string& sql) override {
    return duckdb_.Fetch(sql);
  }
  std::shared_ptr<arrow::RecordBatchReader> Query(const std::string& sql) override {
    return duckdb_.Query(sql);
  }
  void Append(const std::string& table, const BatchPtr& rows) override {
    duckdb_.Append(table, rows);
  }
  void SetRowMasks(int64_t id, const std::string& encoded) override {
    duckdb_.SetRowMasks(id, encoded);
  }
  void NameQuery(const std::string& name, const std::string& query) override {
    duckdb_.NameQuery(name, query);
  }
  void NamePlaceholder(const std::string& name, const std::string& query) override {
    duckdb_.NamePlaceholder(name, query);
  }
  void GiveRows(int64_t id, const BatchPtr& rows) override { duckdb_.GiveRows(id, rows); }
  void ForgetScans() override { duckdb_.ForgetScans(); }
  void LoadHttpfs() override { duckdb_.LoadHttpfs(); }
  void Interrupt() override { duckdb_.Interrupt(); }

 private:
  DuckDb duckdb_;
};

}  // namespace

std::unique_ptr<DuckDbHandle> OpenLocalDuckDb() { return std::make_unique<LocalDuckDb>(); }

}  // namespace tarn::sql
