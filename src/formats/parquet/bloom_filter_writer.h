#pragma once

#include <arrow/io/interfaces.h>
#include <parquet/bloom_filter.h>
#include <parquet/metadata.h>

#include <map>
#include <optional>
#include <vector>

#include "core/arrow.h"

namespace tarn {

// Builds the Bloom filters of a file that is being written, for its FilteredColumn if it has one.
// They are written together, so that a reader fetches them with one request.
class BloomFilterWriter {
 public:
  // `stored` is the file's schema, and must outlive this object.
  BloomFilterWriter(const parquet::SchemaDescriptor& stored, const arrow::RecordBatch& sample);

  // Adds the rows [begin, end) to the open row group. A row group must get all its rows or none.
  void Append(const arrow::ArrayVector& columns, int64_t begin, int64_t end);
  void EndRowGroup();
  // Call it after the last row group.
  void WriteTo(arrow::io::OutputStream& output, parquet::FileMetaDataBuilder& footer) const;

 private:
  const parquet::SchemaDescriptor& stored_;
  std::optional<int> column_;
  int leaf_ = 0;
  int group_ = 0;
  std::vector<uint64_t> hashes_;                           // Of the open row group's values.
  std::map<int, parquet::BlockSplitBloomFilter> filters_;  // By row group.
};

}  // namespace tarn
