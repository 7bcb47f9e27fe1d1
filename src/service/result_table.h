#pragma once

#include <string>
#include <vector>

#include "core/error.h"
#include "core/json.h"
#include "core/log.h"
#include "core/time.h"

namespace tarn::service {

// A command's output as rows, for the command line or the API to show.
struct ResultTable {
  std::vector<std::string> columns;
  std::vector<std::vector<Json>> rows;
  bool failed = false;  // Part of the command failed, or a difference was found.
  bool single = false;  // The one row is shown as an object, not as a list of one.

  void Append(const ResultTable& part) {
    rows.insert(rows.end(), part.rows.begin(), part.rows.end());
    failed |= part.failed;
  }
};

// Runs `work`. If it fails, logs the error under `subject` and marks `result` as failed, so that
// the command can go on to its next subject.
void LogFailureOf(const std::string& subject, ResultTable& result, const auto& work) try {
  work();
} catch (const Error& error) {
  LogError(error.Within(subject).Describe());
  result.failed = true;
}

// These format a cell. Each gives null for 0, which means never, or for empty text.
inline Json Time(int64_t micros) { return micros == 0 ? Json() : Json(FormatRfc3339(micros)); }
inline Json SecondsSince(int64_t micros) {
  return micros == 0 ? Json() : Json(std::max<int64_t>(0, NowMicros() - micros) / kMicrosPerSecond);
}
inline Json TextOrNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

// A JSON object for each row.
inline Json ToJson(const ResultTable& result) {
  Json objects = Json::array();
  for (const std::vector<Json>& row : result.rows) {
    Json& object = objects.emplace_back();
    for (size_t i = 0; i < row.size(); ++i) object[result.columns[i]] = row[i];
  }
  return result.single ? objects[0] : objects;
}

}  // namespace tarn::service
