#include "lake/write/data_writer.h"

#include <algorithm>
#include <format>

#include "core/crypto.h"
#include "core/error.h"
#include "core/limits.h"
#include "core/rescued.h"
#include "core/row_bytes.h"
#include "core/thread_pool.h"
#include "iceberg/bounds.h"
#include "lake/table/table_properties.h"

namespace tarn::lake {
namespace {

// The memory for the partitions that are written at once. Each holds up to a row group, so many
// small partitions, which mostly wait for the storage, are written at once, but few large ones.
constexpr int64_t kPartitionWritersBytes = 4 * kRowGroupBytes;
// What an open file takes beyond its rows.
constexpr int64_t kOpenFileBytes = kMegabyte;

}  // namespace

iceberg::DataFile DescribeFile(const std::string& location,
                               const std::vector<iceberg::Field>& fields,
                               const ParquetSummary& summary) {
  iceberg::DataFile file{.file_path = location,
                         .record_count = summary.rows,
                         .file_size_in_bytes = summary.bytes,
                         .split_offsets = summary.row_group_offsets};
  for (const iceberg::Field& field : fields) {
    int id = field.id;
    const iceberg::Type& type = field.type;
    if (!summary.columns.contains(id)) continue;
    const ColumnSummary& column = summary.columns.at(id);
    file.column_sizes[id] = column.bytes;
    file.value_counts[id] = column.values;
    if (column.nulls) file.null_value_counts[id] = *column.nulls;
    if (column.nans) file.nan_value_counts[id] = *column.nans;
    if (!column.min) continue;
    file.lower_bounds[id] = iceberg::ShortLowerBound(type, iceberg::EncodeValue(type, *column.min));
    if (auto upper = iceberg::ShortUpperBound(type, iceberg::EncodeValue(type, *column.max)))
      file.upper_bounds[id] = *upper;
  }
  return file;
}

RowLocation Locate(std::span<const RowRun> runs, uint32_t row) {
  const RowRun& run = *std::prev(std::ranges::upper_bound(runs, row, {}, &RowRun::first));
  return {.file = run.at.file, .row = run.at.row + (row - run.first)};
}

DataWriter::DataWriter(const Files& io, const iceberg::TableMetadata& table,
                       std::vector<iceberg::Field> fields, Options options)
    : io_(io),
      fields_(std::move(fields)),
      options_(std::move(options)),
      spec_id_(table.default_spec_id) {
  if (options_.folder.empty()) options_.folder = table.location + "/data";
  std::map<int, std::string> names;
  if (HasDeltaLog(table)) names = PhysicalNames(table);
  for (auto [column, field] : std::views::enumerate(fields_)) {
    if (field.name == kRescuedColumn && !table.schema().Find(field.id)) rescued_column_ = column;
    if (names.contains(field.id)) field.name = names[field.id];
  }
  file_schema_ = iceberg::ToArrow(fields_);
  for (const iceberg::PartitionField& field : table.spec(spec_id_).fields) {
    auto source = std::ranges::find(fields_, field.source_id, &iceberg::Field::id);
    Invariant(source != fields_.end(), "the rows have the columns that they are partitioned by");
    transforms_.emplace_back(source - fields_.begin(),
                             Required(iceberg::Transform::Parse(field.transform)));
  }
}

DataWriter::~DataWriter() {
  try {
    for (Series& series : series_) {
      series.writer.reset();
      if (!series.location.empty()) io_.storage.Remove(series.location);
      for (const iceberg::DataFile& file : series.finished) io_.storage.Remove(file.file_path);
    }
  } catch (const Error&) {
    return;  // Maintenance removes the remaining files as orphans.
  }
}

void DataWriter::Write(const BatchPtr& rows) {
  if (rows->num_rows() == 0) return;
  auto note = [&](int32_t series, int64_t count) {
    if (given_.empty() || given_.back().first != series) given_.emplace_back(series, 0);
    given_.back().second += count;
  };
  if (transforms_.empty()) {
    if (series_.empty()) series_.push_back({.partition = {.spec_id = spec_id_}});
    note(0, rows->num_rows());
    return Append(series_.front(), rows);
  }
  std::vector<int32_t> partitions = PartitionsOf(*rows);
  if (options_.track_rows) {
    for (int32_t series : partitions) note(series, 1);
  }
  std::vector<int64_t> row_bytes = RowBytes(rows->columns(), rows->num_rows());
  for (auto [series, bytes] : std::views::zip(partitions, row_bytes))
    series_[series].bytes += bytes;
  if (!buckets_) buckets_.emplace(io_.cache);
  buckets_->Add(rows, partitions);
}

std::vector<iceberg::DataFile> DataWriter::Finish() {
  if (buckets_) buckets_->Seal();
  int64_t most_bytes = 0;
  for (const Series& series : series_) most_bytes = std::max(most_bytes, series.bytes);
  size_t writers = kPartitionWritersBytes / std::min(kRowGroupBytes, kOpenFileBytes + most_bytes);
  ParallelFor(series_.size(), Bound::kIo, writers, [&](size_t i) {
    if (buckets_) buckets_->Read(i, [&](const BatchPtr& rows) { Append(series_[i], rows); });
    CloseFile(series_[i]);
  });
  if (options_.track_rows) TraceRows();
  std::vector<iceberg::DataFile> files;
  for (Series& series : series_) std::ranges::move(series.finished, std::back_inserter(files));
  series_.clear();
  series_of_key_.clear();
  buckets_.reset();
  given_.clear();
  return files;
}

std::vector<int32_t> DataWriter::PartitionsOf(const arrow::RecordBatch& rows) {
  const arrow::ArrayVector& columns = rows.columns();
  std::vector<int32_t> partitions(rows.num_rows());
  std::vector<std::optional<std::string>> values(transforms_.size());
  std::string key;
  for (int64_t row = 0; row < rows.num_rows(); ++row) {
    key.clear();
    for (auto [value, source] : std::views::zip(values, transforms_)) {
      const auto& [column, transform] = source;
      value = transform.Apply(fields_[column].type, *columns[column], row);
      int32_t size = value ? static_cast<int32_t>(value->size()) : -1;
      key.append(reinterpret_cast<const char*>(&size), sizeof size);
      if (value) key += *value;
    }
    auto [entry, added] = series_of_key_.try_emplace(key, series_.size());
    if (added) series_.push_back({.partition = {.spec_id = spec_id_, .values = values}});
    partitions[row] = entry->second;
  }
  return partitions;
}

void DataWriter::Append(Series& series, const BatchPtr& rows) const {
  bool rescued = rescued_column_ && rows->column(*rescued_column_)->null_count() < rows->num_rows();
  if (series.writer &&
      ((rescued && !series.with_rescued) || series.writer->rows() >= kDataFileRows ||
       series.writer->bytes() >= kDataFileBytes)) {
    CloseFile(series);
  }
  if (!series.writer) series.with_rescued = rescued;
  BatchPtr written = arrow::RecordBatch::Make(file_schema_, rows->num_rows(), rows->columns());
  if (rescued_column_ && !series.with_rescued)
    written = Unwrap(written->RemoveColumn(*rescued_column_));
  if (!series.writer) {
    series.location = std::format("{}/{}.parquet", options_.folder, RandomUuid());
    series.writer = std::make_unique<ParquetWriter>(io_.storage, series.location, *written);
  }
  series.writer->Write(written);
}

void DataWriter::CloseFile(Series& series) const {
  if (!series.writer) return;
  series.finished.push_back(DescribeFile(series.location, fields_, series.writer->Close()));
  series.finished.back().partition = series.partition;
  series.writer.reset();
}

void DataWriter::TraceRows() {
  std::vector<RowLocation> next;  // By series.
  std::vector<int64_t> sizes;     // By file.
  for (const Series& series : series_) {
    next.push_back({.file = static_cast<uint32_t>(sizes.size())});
    for (const iceberg::DataFile& file : series.finished) sizes.push_back(file.record_count);
  }
  runs_.clear();
  uint32_t first = 0;
  for (auto [series, count] : given_) {
    for (RowLocation& at = next[series]; count > 0;) {
      auto taken = static_cast<uint32_t>(std::min(count, sizes[at.file] - at.row));
      runs_.push_back({.first = first, .at = at});
      first += taken;
      count -= taken;
      at.row += taken;
      if (std::cmp_equal(at.row, sizes[at.file])) at = {.file = at.file + 1};
    }
  }
}

}  // namespace tarn::lake
