#include "formats/parquet/bloom_filter_writer.h"

#include "formats/parquet/bloom_filters.h"
#include "formats/parquet/filtered_column.h"

namespace tarn {

BloomFilterWriter::BloomFilterWriter(const parquet::SchemaDescriptor& stored,
                                     const arrow::RecordBatch& sample)
    : stored_(stored), column_(FilteredColumn(sample)) {
  if (column_) leaf_ = stored.ColumnIndex(*stored.group_node()->field(*column_));
}

void BloomFilterWriter::Append(const arrow::ArrayVector& columns, int64_t begin, int64_t end) {
  if (!column_) return;
  ArrayPtr values = columns[*column_]->Slice(begin, end - begin);
  if (auto hashes = FilterHashes(*stored_.Column(leaf_), *values)) {
    hashes_.insert(hashes_.end(), hashes->begin(), hashes->end());
  } else {
    column_.reset();
    hashes_.clear();
  }
}

void BloomFilterWriter::EndRowGroup() {
  if (!hashes_.empty()) {
    parquet::BlockSplitBloomFilter& filter = filters_[group_];
    filter.Init(
        parquet::BlockSplitBloomFilter::OptimalNumOfBytes(hashes_.size(), kFilterPassShare));
    filter.InsertHashes(hashes_.data(), static_cast<int>(hashes_.size()));
    hashes_.clear();
  }
  ++group_;
}

void BloomFilterWriter::WriteTo(arrow::io::OutputStream& output,
                                parquet::FileMetaDataBuilder& footer) const {
  parquet::IndexLocations locations;
  for (const auto& [group, filter] : filters_) {
    int64_t offset = Unwrap(output.Tell());
    filter.WriteTo(&output);
    auto length = static_cast<int32_t>(Unwrap(output.Tell()) - offset);
    locations.emplace_back(parquet::ColumnChunkId{.row_group_index = group, .column_index = leaf_},
                           parquet::IndexLocation{.offset = offset, .length = length});
  }
  footer.SetIndexLocations(parquet::IndexKind::kBloomFilter, locations);
}

}  // namespace tarn
