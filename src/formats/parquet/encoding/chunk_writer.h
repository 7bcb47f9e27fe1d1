// Encodes one leaf column of a Parquet file, one row group after another.
#pragma once

#include <arrow/io/interfaces.h>
#include <parquet/metadata.h>
#include <parquet/page_index.h>
#include <parquet/statistics.h>

#include <optional>
#include <string>
#include <vector>

#include "formats/parquet/encoding/page_compressor.h"
#include "formats/parquet/encoding/page_levels.h"
#include "formats/parquet/encoding/value_dictionary.h"

namespace tarn::encoding {

// Writes version 1 pages, with values that are PLAIN or dictionary codes. Iceberg's vectorized
// reader for Spark refused every other encoding for years.
class ChunkWriter {
 public:
  // `compressed` holds the finished pages of the row group. The columns of a file share it, and the
  // caller clears it between row groups. `sample` is some of the top-level column, and decides
  // whether the column gets a dictionary.
  ChunkWriter(LeafPath path, const parquet::ColumnDescriptor& column, const arrow::Array& sample,
              ByteBuffer& compressed);

  // Adds the rows [begin, end) of the top-level column to the open page, and then ends that page if
  // it is full.
  void Append(const arrow::Array& column, int64_t begin, int64_t end);

  // Adds a row that is a row group by itself. It gets no dictionary, and its page ends at once.
  void AppendLargeRow(const arrow::Array& column, int64_t row);

  // Writes the row group's pages to `output`, and describes them in `metadata` and in the last row
  // group of `index`. Returns their size before compression.
  int64_t FinishChunk(arrow::io::OutputStream& output,
                      parquet::ColumnChunkMetaDataBuilder& metadata,
                      parquet::PageIndexBuilder& index, int leaf);

 private:
  struct Page {
    std::string header;
    int64_t offset = 0;  // In `compressed_`.
    int64_t compressed_bytes = 0;
    int64_t uncompressed_bytes = 0;
    int64_t first_row = 0;
    parquet::EncodedStatistics statistics;
  };

  // What the open row group has so far.
  struct Chunk {
    std::vector<Page> pages;
    int32_t coded_pages = 0;  // How many of `pages`, from the first, hold dictionary codes.
    int64_t rows = 0;         // In `pages`.
    int64_t levels = 0;
    int64_t nulls = 0;
    ByteBuffer page_bounds;  // As plain values.
    std::optional<ValueDictionary> dictionary;
    std::optional<Page> dictionary_page;
  };

  void StartChunk();
  void EndPage();
  void EndDictionary();
  parquet::EncodedStatistics StatisticsOf(std::optional<Bounds> bounds, int64_t levels,
                                          int64_t nulls) const;

  const parquet::ColumnDescriptor& column_;
  PlainType type_;
  bool wants_dictionary_;
  ByteBuffer& compressed_;
  PageCompressor compressor_;
  Chunk chunk_;

  // The open page.
  int64_t page_rows_ = 0;
  PageLevels levels_;
  ByteBuffer plain_;  // With a dictionary, only the values that have yet to become codes.
  std::vector<uint32_t> codes_;
};

}  // namespace tarn::encoding
