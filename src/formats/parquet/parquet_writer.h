// Writes Parquet files, and collects their statistics for the manifest.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/arrow.h"
#include "storage/storage.h"

namespace tarn {

struct ColumnSummary {
  int64_t bytes = 0;
  int64_t values = 0;  // Including nulls and NaNs.
  std::optional<int64_t> nulls;
  std::optional<int64_t> nans;
  // The least and greatest values, NaN aside. Null when there are none or they are not known.
  std::shared_ptr<arrow::Scalar> min;
  std::shared_ptr<arrow::Scalar> max;
};

struct ParquetSummary {
  int64_t rows = 0;
  int64_t bytes = 0;
  std::vector<int64_t> row_group_offsets;
  std::map<int, ColumnSummary> columns;  // By column id, for the columns that are not nested.
};

// Writes one Parquet file with column ids, in row groups and pages that are small enough to read
// single rows from. A row of over kBatchBytes is a row group by itself. A 16-byte fixed-size binary
// column is written as a UUID.
class ParquetWriter {
 public:
  // `sample` gives the schema, and decides which columns get a dictionary. It is not written.
  ParquetWriter(const Storage& storage, const std::string& location,
                const arrow::RecordBatch& sample);
  ~ParquetWriter();

  void Write(const BatchPtr& rows);
  int64_t rows() const { return rows_; }
  int64_t bytes() const;

  // The file is not valid until this has been called.
  ParquetSummary Close();

 private:
  class File;

  std::unique_ptr<File> file_;
  int64_t rows_ = 0;
};

// Encodes a whole file in memory, for any types, with settings that every reader accepts.
std::string EncodeParquet(const arrow::RecordBatchVector& rows, bool compressed);
inline std::string EncodeParquet(const BatchPtr& rows) { return EncodeParquet({rows}, false); }

}  // namespace tarn
