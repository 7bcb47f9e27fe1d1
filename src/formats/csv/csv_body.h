#pragma once

#include "formats/csv/csv_chunk.h"
#include "formats/header/header.h"
#include "formats/text_input.h"

namespace tarn {

// What the top of a file has told. The rows begin at `line`.
struct CsvTop {
  Heading heading;
  CsvShape shape;
  RepeatedHeader repeats;
  int64_t line = 1;
};

// Reads the rest of `input` as rows, on all cores. Gives at least one batch, or throws.
void ReadCsvBody(TextInput& input, const CsvTop& top, const RecordsConsumer& consume);

// Throws unless `rest`, which is what no row has taken at the end of the file, is blank.
void RequireClosedQuotes(std::string_view rest, int64_t line);

}  // namespace tarn
