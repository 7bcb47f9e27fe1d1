#include "formats/parquet/column_chunks.h"

#include <parquet/file_reader.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>

#include <algorithm>

#include "core/arrow.h"

namespace tarn {

ColumnChunks ReadColumnChunks(const std::shared_ptr<arrow::io::RandomAccessFile>& file) {
  std::shared_ptr<parquet::FileMetaData> footer = parquet::ReadMetaData(file);
  int64_t file_bytes = Unwrap(file->GetSize());
  ColumnChunks chunks;
  for (int leaf = 0; leaf < footer->num_columns(); ++leaf) {
    const parquet::ColumnDescriptor& column = *footer->schema()->Column(leaf);
    int id = column.schema_node()->field_id();
    chunks.columns.push_back(id >= 0 ? std::to_string(id) : "." + column.path()->ToDotString());
  }
  for (int group = 0; group < footer->num_row_groups(); ++group) {
    std::unique_ptr<parquet::RowGroupMetaData> metadata = footer->RowGroup(group);
    std::vector<ByteRange>& ranges = chunks.row_groups.emplace_back();
    for (int leaf = 0; leaf < footer->num_columns(); ++leaf) {
      std::unique_ptr<parquet::ColumnChunkMetaData> chunk = metadata->ColumnChunk(leaf);
      int64_t offset = std::clamp<int64_t>(ChunkOffset(*chunk), 0, file_bytes);
      ranges.push_back(
          {.offset = offset,
           .bytes = std::clamp<int64_t>(chunk->total_compressed_size(), 0, file_bytes - offset)});
    }
  }
  return chunks;
}

int64_t ChunkOffset(const parquet::ColumnChunkMetaData& chunk) {
  if (!chunk.has_dictionary_page() || chunk.dictionary_page_offset() <= 0)
    return chunk.data_page_offset();
  return std::min(chunk.data_page_offset(), chunk.dictionary_page_offset());
}

}  // namespace tarn
