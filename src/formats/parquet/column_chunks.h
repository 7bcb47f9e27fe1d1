// Where each column's data lies in a Parquet file.
#pragma once

#include <arrow/io/interfaces.h>

#include <memory>
#include <string>
#include <vector>

#include "storage/backend.h"

namespace parquet {
class ColumnChunkMetaData;
}

namespace tarn {

struct ColumnChunks {
  // A name for each leaf column that is the same in all of a table's files: its id, or its path if
  // it has no id.
  std::vector<std::string> columns;
  // For each row group, the range of each column. Every range lies within the file.
  std::vector<std::vector<ByteRange>> row_groups;
};

// Reads the file's footer. Throws if it is not valid.
ColumnChunks ReadColumnChunks(const std::shared_ptr<arrow::io::RandomAccessFile>& file);

// The offset of a column chunk's first page.
int64_t ChunkOffset(const parquet::ColumnChunkMetaData& chunk);

}  // namespace tarn
