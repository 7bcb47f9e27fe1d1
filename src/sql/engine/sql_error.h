#pragma once

#include <string>

#include "core/error.h"

namespace tarn::sql {

// An error with the SQLSTATE code by which PostgreSQL's clients recognise it.
class SqlError : public Error {
 public:
  SqlError(ErrorKind kind, const char* sql_state, const std::string& message, std::string hint = "")
      : Error(kind, message, std::move(hint)), sql_state_(sql_state) {}

  const char* sql_state() const { return sql_state_; }

 private:
  const char* sql_state_;
};

// Returns the SQLSTATE code for any error, including DuckDB's.
const char* SqlState(const Error& error);

// Returns the exception being handled as a SqlError. Call it only inside a catch block.
SqlError CurrentFailure();

SqlError Unsupported(const std::string& what, std::string hint = "");
SqlError Refused(const std::string& message, std::string hint = "");
// `kind` is "table", "view", "schema" or "column".
SqlError Missing(const std::string& kind, const std::string& name, std::string hint = "");
SqlError Duplicate(const std::string& kind, const std::string& name);
// `detail` says how much memory was needed, or for what.
SqlError OutOfMemory(std::string_view detail);
SqlError Conflict(const std::string& name);

}  // namespace tarn::sql
