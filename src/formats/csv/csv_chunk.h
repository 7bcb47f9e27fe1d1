// Turns a chunk of the text below a header into rows. Chunks can be parsed side by side.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "formats/csv/csv_rows.h"
#include "formats/header/repeated_header.h"

namespace tarn {

// What the top of the file has told about all its rows.
struct CsvShape {
  CsvDialect dialect;
  CsvRowRules rules;
  bool is_padded = false;  // The header has a space after each delimiter.
  std::vector<std::string> null_values;
};

// All that the reading of a row takes from the rows above it.
struct CsvContext {
  RepeatedHeader header;      // Files that were joined end to end each bring their header.
  size_t previous_width = 0;  // Of the last row that was not skipped.

  bool operator==(const CsvContext&) const = default;
};

// Rows that are worth a warning, once in a file.
enum class CsvOddity : uint8_t { kRepeatedHeader, kComment, kShortRow };

// Its line numbers count from 0 at the start of the chunk.
struct CsvBatch {
  Records records;  // It has a column with no name for each field.
  std::vector<std::pair<CsvOddity, int64_t>> oddities;  // The first line of each sort, in order.
};

struct CsvChunk {
  std::vector<CsvBatch> batches;
  size_t bytes = 0;  // How much of the text its rows take up.
  int64_t lines = 0;
  CsvContext context;  // For the row that follows.
  // It has stopped before the end of the text, to limit memory. Short rows and bad rows take far
  // more memory than their text does.
  bool is_cut = false;
};

// Parses the whole rows in `text`, which must be padded and begin with a row. `is_unended` says
// that the file ends here, and had no line break at its end.
CsvChunk ParseCsvChunk(const CsvShape& shape, std::string_view text, CsvContext context,
                       bool is_unended);

// A batch with no rows.
CsvBatch EmptyCsvBatch(const CsvShape& shape);

}  // namespace tarn
