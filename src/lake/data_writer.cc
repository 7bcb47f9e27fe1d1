#include "lake/data_writer.h"

#include <format>

#include "core/crypto.h"
#include "core/limits.h"
#include "iceberg/bounds.h"

namespace tarn::lake {

iceberg::DataFile DescribeFile(const std::string& location,
                               const std::vector<iceberg::Field>& fields,
                               const ParquetSummary& summary) {
  iceberg::DataFile file{.file_path = location,
                         .record_count = summary.rows,
                         .file_size_in_bytes = summary.bytes,
                         .split_offsets = summary.row_group_offsets};
  for (const auto& [id, name, type, required] : fields) {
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

DataWriter::DataWriter(const Storage& storage, std::string folder, const Layout& layout)
    : storage_(storage),
      folder_(std::move(folder)),
      fields_(layout.columns),
      rescued_column_(static_cast<int>(layout.columns.size())) {
  fields_.push_back(layout.rescued);
  fields_.insert(fields_.end(), layout.system.begin(), layout.system.end());
}

void DataWriter::Write(const BatchPtr& rows) {
  if (rows->num_rows() == 0) return;
  bool rescued = rows->column(rescued_column_)->null_count() < rows->num_rows();
  if (writer_ && ((rescued && !with_rescued_) || writer_->rows() >= kDataFileRows ||
                  writer_->bytes() >= kDataFileBytes)) {
    CloseFile();
  }
  if (!writer_) with_rescued_ = rescued;
  BatchPtr written = with_rescued_ ? rows : Unwrap(rows->RemoveColumn(rescued_column_));
  if (!writer_) {
    location_ = std::format("{}/{}.parquet", folder_, RandomUuid());
    writer_.emplace(storage_, location_, *written);
  }
  writer_->Write(written);
}

std::vector<iceberg::DataFile> DataWriter::Finish() {
  CloseFile();
  return std::exchange(finished_, {});
}

void DataWriter::CloseFile() {
  if (!writer_) return;
  finished_.push_back(DescribeFile(location_, fields_, writer_->Close()));
  writer_.reset();
}

}  // namespace tarn::lake
