// Rows as a file or a stream of events has them, before they have a table's names and types.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/error.h"
#include "core/limits.h"
#include "formats/inference/cell.h"

namespace tarn {

// The size limit for one row of text, one JSON object or one cell of a sheet.
inline constexpr int64_t kRecordBytes = 16 * kMegabyte;
inline constexpr int kMostNesting = 100;
inline constexpr size_t kMostColumns = 2000;
inline constexpr size_t kColumnNameBytes = 1000;
// The limit on rows times columns in one batch. Nulls take memory too, so bytes alone are no limit.
inline constexpr int64_t kBatchCells = 2 * kMegabyte;
// The size limit for what must be held in memory whole: a workbook's shared strings, and a Parquet
// file or a workbook that is itself compressed.
inline constexpr int64_t kHeldBytes = 256 * kMegabyte;

// Whether a batch is so large that it pays to hand work on it to other threads.
inline bool IsWorthThreads(int64_t rows, size_t columns) {
  return rows * static_cast<int64_t>(columns) >= 32 * kKilobyte;
}

struct ParsedColumn;

struct RawColumn {
  std::string name;
  int repeat = 0;    // How many columns before it have the same name.
  bool own = false;  // Tarn adds this column, as it does `_file`.
  ArrayPtr values;
  Spelling spelling = Spelling::kTyped;
  // A Survey sets these.
  Notation notation;
  Evidence evidence;
  // A Survey reads these, as well as the values.
  Evidence known;    // What the table has stored about this column.
  TypePtr declared;  // Null unless the user has declared its type.
  bool is_key = false;
  // One JSON object has had both this key and another that differs only in case or spacing.
  bool has_twin = false;
  // Only for a sheet, in ascending order: the lines whose value was copied down from a merged cell,
  // and, if `decimal` is comma, the lines that have a number cell with a decimal point.
  std::vector<int64_t> merged_lines;
  std::vector<int64_t> fraction_lines;
  // What a reader has already read from the text, if anything. Use it only through ParsedOf.
  std::shared_ptr<const ParsedColumn> parsed;
};

// A bad row. Of its members, only `text` may contain the row's values.
struct Reject {
  int64_t line = 0;
  std::string reason;
  std::string hint;
  std::string text;
};

struct Records {
  std::vector<RawColumn> columns;
  std::vector<int64_t> lines;   // For each row, the line on which it begins.
  std::vector<Reject> rejects;  // In order of line.
  // Each is logged once for a file, and has no cell's value in it.
  std::vector<std::string> warnings;
  std::string_view unit = "line";
  int64_t header_line = 0;  // Where a text file or a sheet has its header. Otherwise 0.
  bool has_header = false;  // The source lists its columns, as a CSV header does.
  char delimiter = '\0';    // Of a CSV file.

  int64_t size() const { return std::ssize(lines); }

  // Keeps the given rows.
  void Select(std::span<const int32_t> rows);

  // The error for a reject, like "line 7: ...".
  Error Describe(const Reject& reject) const;
};

using RecordsConsumer = std::function<void(Records)>;

// Makes a column with no values for each name. An empty name becomes one like `column_4`, and
// repeated names are counted. Throws if there are too many names or one is too long.
std::vector<RawColumn> NameColumns(std::span<const std::string> names, Spelling spelling);

// A form of the name for comparing. It is equal for names that differ only in case, and in the
// spaces, `_`, `-` and `.` between words.
std::string FoldedName(std::string_view name);

Error RecordTooLong(std::string_view unit, int64_t line);

// The bytes as text, with U+FFFD in place of whatever is not UTF-8.
std::string ValidText(std::string_view bytes);

}  // namespace tarn
