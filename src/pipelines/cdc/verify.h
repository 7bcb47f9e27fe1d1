#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lake/table/lake.h"
#include "pipelines/connection_options.h"

namespace tarn::pipelines {

struct Difference {
  std::string kind;  // "missing" from the lake, "extra" in it, "different", or "columns".
  std::string key;   // A JSON object. For a table with no key, the whole row.
};

struct TableVerdict {
  std::string table;
  int64_t source_rows = 0;  // Those that were compared.
  int64_t erased_rows = 0;  // The source's other rows, which erasures keep out of the lake.
  int64_t differences = 0;
  std::vector<Difference> listed;  // The first few.
  std::string error;               // Why the table could not be compared.
};

// Compares each table of a connection with the source as it is now. Reads the lake's data files
// directly, and uses no cached index.
std::vector<TableVerdict> Verify(lake::Lake& lake, const ConnectionOptions& options,
                                 int64_t list_limit);

}  // namespace tarn::pipelines
