#include "clients/adbc.h"

#include <arrow-adbc/adbc.h>
#include <arrow-adbc/adbc_driver_manager.h>
#include <arrow/c/bridge.h>

#include "core/error.h"

namespace tarn {
namespace {

ErrorKind KindOfStatus(AdbcStatusCode status) {
  if (status == ADBC_STATUS_UNAUTHENTICATED || status == ADBC_STATUS_UNAUTHORIZED)
    return ErrorKind::kDenied;
  return status == ADBC_STATUS_IO || status == ADBC_STATUS_TIMEOUT ? ErrorKind::kTransient
                                                                   : ErrorKind::kInvalidInput;
}

template <typename Function, typename... Arguments>
void Call(Function function, Arguments... arguments) {
  AdbcError error{};
  AdbcStatusCode status = function(arguments..., &error);
  if (status == ADBC_STATUS_OK) return;
  std::string message = error.message ? error.message : "the driver failed";
  if (error.release) error.release(&error);
  throw Error(KindOfStatus(status), message);
}

void Release(AdbcStatement* statement) {
  if (statement->private_data) AdbcStatementRelease(statement, nullptr);
}

}  // namespace

struct Adbc::Handles {
  AdbcDatabase database{};
  AdbcConnection connection{};
  AdbcStatement statement{};

  ~Handles() {
    Release(&statement);
    if (connection.private_data) AdbcConnectionRelease(&connection, nullptr);
    if (database.private_data) AdbcDatabaseRelease(&database, nullptr);
  }
};

Adbc::Adbc(const std::map<std::string, std::string>& options)
    : handles_(std::make_unique<Handles>()) {
  AdbcDatabase* database = &handles_->database;
  Call(AdbcDatabaseNew, database);
  // Also looks for a driver's name among the manifests that driver installers write.
  Call(AdbcDriverManagerDatabaseSetLoadFlags, database, ADBC_LOAD_FLAG_DEFAULT);
  for (const auto& [name, value] : options)
    Call(AdbcDatabaseSetOption, database, name.c_str(), value.c_str());
  Call(AdbcDatabaseInit, database);
  Call(AdbcConnectionNew, &handles_->connection);
  Call(AdbcConnectionInit, &handles_->connection, database);
  Call(AdbcStatementNew, &handles_->connection, &handles_->statement);
}

Adbc::~Adbc() = default;

std::shared_ptr<arrow::RecordBatchReader> Adbc::Query(const std::string& sql) {
  ArrowArrayStream stream{};
  Call(AdbcStatementSetSqlQuery, &handles_->statement, sql.c_str());
  Call(AdbcStatementExecuteQuery, &handles_->statement, &stream, nullptr);
  return Unwrap(arrow::ImportRecordBatchReader(&stream), "read the result");
}

void Adbc::Execute(const std::string& sql) {
  int64_t changed = 0;
  Call(AdbcStatementSetSqlQuery, &handles_->statement, sql.c_str());
  Call(AdbcStatementExecuteQuery, &handles_->statement, nullptr, &changed);
}

}  // namespace tarn
