#pragma once

#include <map>
#include <string>

#include "formats/parquet_reader.h"
#include "iceberg/manifest.h"

namespace tarn::lake {

// By the path of the data file.
using DeletesByFile = std::map<std::string, RowSet>;

// `deletes` must not be empty, and its data files must all be in `partition`.
iceberg::DataFile WritePositionDeletes(const Storage& storage, const std::string& location,
                                       const iceberg::Partition& partition,
                                       const DeletesByFile& deletes);

DeletesByFile ReadPositionDeletes(const Storage& storage, const iceberg::DataFile& file);

}  // namespace tarn::lake
