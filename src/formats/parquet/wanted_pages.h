// Reads only the pages that hold a few wanted rows, found through a Parquet file's offset index.
#pragma once

#include <parquet/column_reader.h>
#include <parquet/file_reader.h>
#include <parquet/page_index.h>

#include <memory>
#include <span>
#include <vector>

namespace tarn {

struct WantedPages {
  std::unique_ptr<parquet::PageReader> reader;  // Gives any dictionary first.
  std::vector<int64_t> first_rows;              // Of each data page, within the row group.
};

class PageFinder {
 public:
  // `file` reads `input`, and must outlive this object.
  PageFinder(std::shared_ptr<arrow::io::RandomAccessFile> input, parquet::ParquetFileReader& file)
      : input_(std::move(input)), file_(file) {}

  // `rows` are ascending, and count from the start of the row group. The column must not be nested.
  // The reader is null if the file has no index, or if reading the whole column chunk is about as
  // cheap.
  WantedPages Open(int group, int leaf, std::span<const int32_t> rows);

 private:
  std::shared_ptr<arrow::io::RandomAccessFile> input_;
  parquet::ParquetFileReader& file_;
  int indexed_group_ = -1;
  std::shared_ptr<parquet::RowGroupPageIndexReader> index_;  // Of that group. Null if it has none.
};

}  // namespace tarn
