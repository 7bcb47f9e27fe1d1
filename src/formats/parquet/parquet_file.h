// Opens one of a table's Parquet files, for several reads.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/parquet/parquet_reader.h"
#include "storage/cache_room.h"

namespace parquet {
class FileMetaData;
}

namespace tarn {

struct RowGroupExtent {
  int64_t first = 0;  // The position of its first row.
  int64_t rows = 0;
  int64_t bytes = 0;  // Encoded, but not compressed.

  RowSet Rows() const;
};

// Safe to share between threads.
struct ParquetFile {
  // Reads the footer. Parsing it costs more than reading a row, so the process keeps the footers
  // that it has parsed lately. Passing the file's `size` saves a request.
  static ParquetFile Open(const Storage& storage, const std::string& location,
                          std::optional<int64_t> size, Caching caching = Caching::kIfRoom);

  std::vector<RowGroupExtent> RowGroups() const;
  // The index among the leaves of the top-level column with this id. Returns nullopt if there is no
  // such column, or if it is nested.
  std::optional<int> LeafOf(int field_id) const;
  // Throws unless the file has all of `rows`.
  void RequireRows(const RowSet& rows) const;

  // Runs `read`, and turns the Parquet library's exceptions into Errors that name the file.
  void Reading(const std::function<void()>& read) const;

  std::string location;
  std::shared_ptr<arrow::io::RandomAccessFile> input;
  std::shared_ptr<parquet::FileMetaData> footer;
  Caching caching = Caching::kIfRoom;  // For the pages.
};

// ReadParquetRows for a file that is already open.
void ReadParquetRows(const ParquetFile& file, const SchemaPtr& schema, const RowSet& wanted,
                     const RowConsumer& consume);

}  // namespace tarn
