#include "sql/engine/sql_error.h"

#include <array>
#include <format>
#include <map>

namespace tarn::sql {

const char* SqlState(const Error& error) {
  if (const auto* failure = dynamic_cast<const SqlError*>(&error)) return failure->sql_state();
  static constexpr auto kPhrases = std::to_array<std::pair<std::string_view, const char*>>(
      {{"Parser Error", "42601"},
       {"Catalog Error: Table with", "42P01"},
       {"Catalog Error", "42883"},
       {"Binder Error: Referenced column", "42703"},
       {"Binder Error", "42804"},
       {"Conversion Error", "22P02"},
       {"Out of Range Error", "22003"},
       {"Constraint Error", "23502"},
       {"Out of Memory Error", "53200"},
       {"`sql.memory_limit`", "53200"},
       {"Permission Error", "42501"},
       {"Not implemented Error", "0A000"},
       {"IO Error", "58030"}});
  for (const auto& [phrase, state] : kPhrases) {
    if (std::string_view(error.what()).contains(phrase)) return state;
  }
  static const std::map<ErrorKind, const char*> kKinds = {
      {ErrorKind::kUsage, "42601"},          {ErrorKind::kInvalidInput, "22000"},
      {ErrorKind::kNotFound, "58P01"},       {ErrorKind::kDenied, "42501"},
      {ErrorKind::kConflict, "40001"},       {ErrorKind::kTransient, "58000"},
      {ErrorKind::kUnknownOutcome, "40003"}, {ErrorKind::kInternal, "XX000"}};
  return kKinds.at(error.kind());
}

SqlError CurrentFailure() {
  try {
    throw;
  } catch (const SqlError& failure) {
    return failure;
  } catch (...) {
    Error error = CurrentError();
    std::string message = error.what();
    if (message.contains("INTERNAL Error"))
      return {ErrorKind::kInternal, "XX000", message.substr(0, message.find('\n'))};
    // Drop DuckDB's quotation of the query: it shows the planned text, not what the client wrote.
    if (message.contains("_tarn_")) message = message.substr(0, message.rfind("\n\nLINE "));
    return {error.kind(), SqlState(error), message, error.hint()};
  }
}

SqlError Unsupported(const std::string& what, std::string hint) {
  return {ErrorKind::kInvalidInput, "0A000", what + " is not supported", std::move(hint)};
}

SqlError Refused(const std::string& message, std::string hint) {
  return {ErrorKind::kDenied, "42501", message, std::move(hint)};
}

SqlError Missing(const std::string& kind, const std::string& name, std::string hint) {
  const char* state = kind == "schema" ? "3F000" : kind == "column" ? "42703" : "42P01";
  // The message is worded like DuckDB's, because dbt matches on it.
  return {ErrorKind::kNotFound, state, std::format("{} with name {} does not exist", kind, name),
          std::move(hint)};
}

SqlError Duplicate(const std::string& kind, const std::string& name) {
  const char* state = kind == "schema" ? "42P06" : kind == "column" ? "42701" : "42P07";
  return {ErrorKind::kInvalidInput, state, std::format("{} {} already exists", kind, name)};
}

SqlError OutOfMemory(std::string_view detail) {
  return {ErrorKind::kInvalidInput, "53200",
          std::format("the statement needs more memory than `sql.memory_limit` allows: {}", detail),
          "Lists, long strings and some aggregates cannot spill to disk. Make them smaller, raise "
          "`sql.memory_limit`, or lower `sql.threads`."};
}

SqlError Conflict(const std::string& name) {
  return {ErrorKind::kConflict, "40001", name + " was changed by another writer",
          "Nothing was committed. Run the transaction again."};
}

}  // namespace tarn::sql
