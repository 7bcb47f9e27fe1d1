// Finds where the table begins in a text file or a sheet, which may have a title and notes above
// it.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "formats/header/header_search.h"
#include "formats/read_options.h"
#include "formats/records.h"

namespace tarn {

// The header is searched for in this many rows from the top.
inline constexpr size_t kSampleRows = 50;

// Returns the index of the table's first row, or the sample's size if all rows are blank. If the
// header has several rows, their names are joined into the last, and its index is returned. Throws
// if the header is ambiguous and no option settles it.
size_t FindTable(std::span<SampleRow> sample, const ReadOptions& options);
size_t FindTable(std::span<SampleRow> sample, const HeaderPlace& header);

// The reject for a row that is not UTF-8. The caller sets its line and text.
Reject NotUtf8();

// Thrown if a file's first row is certainly data. The caller may read the file again with `header`
// set to false, if columns named column_1, column_2 and so on suit its table.
class MissingHeader : public Error {
 public:
  explicit MissingHeader(int64_t line);
};

// The columns of a table, whether or not its first row names them.
class Heading {
 public:
  // `table` begins with the table's first row. Throws if that row could be either a header or data,
  // and no option settles it.
  Heading(std::span<const SampleRow> table, const ReadOptions& options);

  bool is_first_row() const { return is_first_row_; }
  size_t size() const { return columns_.size(); }

  // Adds unnamed columns up to `size`. In a sheet, or in text with no header, later rows may be
  // longer than the first.
  void Widen(size_t size);

  // Gives `records` its columns. `values` has a string array for each column, and `records` must
  // already have their lines. A column with no name and no value is left out.
  void Fill(const arrow::ArrayVector& values, Records& records) const;
  // The same for columns that have no names yet.
  void Fill(std::vector<RawColumn> unnamed, Records& records) const;

 private:
  bool is_first_row_ = true;
  int64_t line_ = 0;
  std::string warning_;
  std::vector<std::string> names_;
  std::vector<RawColumn> columns_;
};

}  // namespace tarn
