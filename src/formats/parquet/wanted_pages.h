// Reads the bytes of the pages that hold wanted rows, found through a Parquet file's offset index.
#pragma once

#include <parquet/page_index.h>

#include <memory>
#include <span>
#include <vector>

#include "formats/parquet/parquet_file.h"

namespace tarn {

// Adjacent pages of a column chunk, as they are stored.
struct PageRun {
  std::shared_ptr<arrow::Buffer> bytes;
  int64_t first_row = 0;  // Of its first data page, within the row group.
};

class PageFetcher {
 public:
  // `rows` are ascending, and count from the start of the row group. They and `file` must outlive
  // this object.
  PageFetcher(const ParquetFile& file, int group, std::span<const int32_t> rows);

  // For each of `leaves`, any dictionary and then the pages that hold the rows. Without an offset
  // index, that is the whole column chunk. The columns must not be nested.
  std::vector<std::vector<PageRun>> Fetch(std::span<const int> leaves) const;

 private:
  struct Place {
    ByteRange range;
    int64_t first_row = 0;
  };

  std::vector<Place> PlacesOf(int leaf) const;

  const ParquetFile& file_;
  std::span<const int32_t> rows_;
  std::unique_ptr<parquet::RowGroupMetaData> group_;
  parquet::ReaderProperties properties_;
  std::shared_ptr<parquet::PageIndexReader> indexes_;
  std::shared_ptr<parquet::RowGroupPageIndexReader> index_;  // Null if the group has none.
};

}  // namespace tarn
