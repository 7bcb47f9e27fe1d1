#include "formats/parquet/bloom_filters.h"

#include <arrow/io/memory.h>
#include <parquet/bloom_filter.h>
#include <parquet/metadata.h>
#include <parquet/xxhasher.h>

#include <algorithm>

#include "core/limits.h"
#include "storage/cached_file.h"

namespace tarn {
namespace {

// A file with more is read without its filters. Tarn's own have at most a third of this.
constexpr int64_t kMostFilterBytes = 16 * kMegabyte;

int StoredWidth(const parquet::ColumnDescriptor& column) {
  return column.physical_type() == parquet::Type::FIXED_LEN_BYTE_ARRAY
             ? column.type_length()
             : parquet::GetTypeByteSize(column.physical_type());
}

// Whether the column stores such values as Arrow holds them, apart from the width of a decimal.
bool StoresAsGiven(const parquet::ColumnDescriptor& column, const arrow::DataType& type) {
  parquet::Type::type stored = column.physical_type();
  if (arrow::is_binary_like(type.id())) return stored == parquet::Type::BYTE_ARRAY;
  const parquet::LogicalType& logical = *column.logical_type();
  if (logical.is_timestamp() && As<parquet::TimestampLogicalType>(logical).time_unit() !=
                                    parquet::LogicalType::TimeUnit::MICROS)
    return false;
  if (stored != parquet::Type::INT32 && stored != parquet::Type::INT64 &&
      stored != parquet::Type::FIXED_LEN_BYTE_ARRAY)
    return false;
  return type.id() == arrow::Type::DECIMAL128 ? StoredWidth(column) <= type.byte_width()
                                              : StoredWidth(column) == type.byte_width();
}

// The rows of the row groups whose filter for the column has none of the values. Returns nullopt if
// no filter applies.
std::optional<RowSet> RowsRuledOut(const ParquetFile& file, int leaf, const arrow::Array& values) {
  std::vector<RowGroupExtent> filtered;
  std::vector<ByteRange> ranges;
  int64_t bytes = 0;
  for (int index = 0; const RowGroupExtent& group : file.RowGroups()) {
    auto chunk = file.footer->RowGroup(index++)->ColumnChunk(leaf);
    std::optional<int64_t> offset = chunk->bloom_filter_offset();
    std::optional<int64_t> length = chunk->bloom_filter_length();
    if (!offset || !length) continue;
    filtered.push_back(group);
    ranges.push_back({.offset = *offset, .bytes = *length});
    bytes += *length;
  }
  if (ranges.empty() || bytes > kMostFilterBytes) return std::nullopt;
  auto hashes = FilterHashes(*file.footer->schema()->Column(leaf), values);
  if (!hashes) return std::nullopt;
  RowSet rows;
  arrow::BufferVector stored = ReadRanges(*file.input, ranges, file.caching);
  for (auto [group, buffer] : std::views::zip(filtered, stored)) {
    arrow::io::BufferReader input(buffer);
    auto filter = parquet::BlockSplitBloomFilter::Deserialize(parquet::default_reader_properties(),
                                                              &input, buffer->size());
    if (std::ranges::none_of(*hashes, [&](uint64_t hash) { return filter.FindHash(hash); }))
      rows |= group.Rows();
  }
  return rows;
}

}  // namespace

std::optional<std::vector<uint64_t>> FilterHashes(const parquet::ColumnDescriptor& column,
                                                  const arrow::Array& values) {
  if (!StoresAsGiven(column, *values.type())) return std::nullopt;
  int width = values.type()->byte_width();
  auto stored_width = static_cast<size_t>(StoredWidth(column));
  bool is_big_endian = values.type_id() == arrow::Type::DECIMAL128 &&
                       column.physical_type() == parquet::Type::FIXED_LEN_BYTE_ARRAY;
  parquet::XxHasher hasher;
  std::vector<uint64_t> hashes;
  hashes.reserve(values.length());
  std::string reversed;
  for (int64_t row = 0; row < values.length(); ++row) {
    if (values.IsNull(row)) continue;
    // A decimal that does not fit the stored width is not in the file, so any hash will do for it.
    std::string_view bytes =
        width <= 0
            ? As<arrow::BinaryArray>(values).GetView(row)
            : std::string_view(values.data()->GetValues<char>(1, (values.offset() + row) * width),
                               stored_width);
    if (is_big_endian) bytes = reversed.assign(bytes.rbegin(), bytes.rend());
    hashes.push_back(hasher.Hash(bytes));
  }
  return hashes;
}

std::optional<RowSet> RowsPassingFilters(const ParquetFile& file,
                                         const std::map<int, ArrayPtr>& wanted) {
  std::optional<RowSet> passing;
  file.Reading([&] {
    for (const auto& [id, values] : wanted) {
      std::optional<int> leaf = file.LeafOf(id);
      std::optional<RowSet> ruled_out = leaf ? RowsRuledOut(file, *leaf, *values) : std::nullopt;
      if (ruled_out) passing = passing.value_or(AllRows(file.footer->num_rows())) - *ruled_out;
    }
  });
  return passing;
}

}  // namespace tarn
