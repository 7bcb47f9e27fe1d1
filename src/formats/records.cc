#include "formats/records.h"

#include <format>
#include <map>

#include "core/json_members.h"
#include "core/text.h"
#include "core/value_text.h"

namespace tarn {

void Records::Select(std::span<const int32_t> rows) {
  if (std::ssize(rows) == size()) return;
  for (RawColumn& column : columns) column.values = Take(column.values, rows);
  for (size_t i = 0; i < rows.size(); ++i) lines[i] = lines[rows[i]];
  lines.resize(rows.size());
}

Error Records::Describe(const Reject& reject) const {
  return {ErrorKind::kInvalidInput, std::format("{} {}: {}", unit, reject.line, reject.reason),
          reject.mend};
}

std::vector<RawColumn> NameColumns(std::span<const std::string> names, Spelling spelling) {
  Demand(names.size() <= kMostColumns, "it has more than {} columns, which is the limit",
         kMostColumns);
  std::vector<RawColumn> columns(names.size());
  std::map<std::string, int> counts;
  for (size_t i = 0; i < names.size(); ++i) {
    Demand(names[i].size() <= kColumnNameBytes,
           "the name of column {} has more than {} bytes, which is the limit", i + 1,
           kColumnNameBytes);
    columns[i].name = names[i].empty() ? std::format("column_{}", i + 1) : names[i];
    columns[i].repeat = counts[columns[i].name]++;
    columns[i].spelling = spelling;
  }
  return columns;
}

Error RecordTooLong(std::string_view unit, int64_t line) {
  return {ErrorKind::kInvalidInput,
          std::format("{} {}: it is longer than {} MB, which is the limit", unit, line,
                      kRecordBytes / kMegabyte),
          "Look there for a quote or a bracket that is not closed."};
}

std::string ValidText(std::string_view bytes) {
  return IsUtf8(bytes) ? std::string(bytes) : Json::parse(JsonString(bytes)).get<std::string>();
}

}  // namespace tarn
