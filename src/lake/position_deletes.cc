#include "lake/position_deletes.h"

#include "formats/parquet_writer.h"
#include "lake/data_writer.h"

namespace tarn::lake {
namespace {

constexpr int64_t kBatchRows = 8192;

std::vector<iceberg::Field> DeleteFields() {
  return {{.id = iceberg::kDeleteFilePathId,
           .name = "file_path",
           .type = {.id = iceberg::TypeId::kString},
           .required = true},
          {.id = iceberg::kDeletePositionId,
           .name = "pos",
           .type = {.id = iceberg::TypeId::kLong},
           .required = true}};
}

}  // namespace

iceberg::DataFile WritePositionDeletes(const Storage& storage, const std::string& location,
                                       const iceberg::Partition& partition,
                                       const DeletesByFile& deletes) {
  SchemaPtr schema = iceberg::ToArrow(DeleteFields());
  arrow::StringBuilder paths;
  arrow::Int64Builder positions;
  std::optional<ParquetWriter> writer;
  auto flush = [&] {
    int64_t count = paths.length();
    BatchPtr rows = arrow::RecordBatch::Make(schema, count,
                                             {Unwrap(paths.Finish()), Unwrap(positions.Finish())});
    if (!writer) writer.emplace(storage, location, *rows);
    writer->Write(rows);
  };
  for (const auto& [path, rows] : deletes) {
    for (uint32_t row : rows) {
      if (paths.length() == kBatchRows) flush();
      Check(paths.Append(path));
      Check(positions.Append(row));
    }
  }
  flush();

  iceberg::DataFile file = DescribeFile(location, DeleteFields(), writer->Close());
  file.content = iceberg::FileContent::kPositionDeletes;
  file.partition = partition;
  // Whole, because readers match delete files to data files by them.
  file.lower_bounds[iceberg::kDeleteFilePathId] = deletes.begin()->first;
  file.upper_bounds[iceberg::kDeleteFilePathId] = deletes.rbegin()->first;
  return file;
}

DeletesByFile ReadPositionDeletes(const Storage& storage, const iceberg::DataFile& file) {
  DeletesByFile deletes;
  auto collect = [&](const BatchPtr& rows, std::span<const uint32_t>) {
    const auto& paths = As<arrow::StringArray>(*rows->column(0));
    const auto& positions = As<arrow::Int64Array>(*rows->column(1));
    RowSet* current = nullptr;
    for (int64_t row = 0; row < rows->num_rows(); ++row) {
      if (row == 0 || paths.GetView(row) != paths.GetView(row - 1))
        current = &deletes[paths.GetString(row)];
      current->add(static_cast<uint32_t>(positions.Value(row)));
    }
  };
  ReadParquetRows(storage, file.file_path, iceberg::ToArrow(DeleteFields()),
                  AllRows(file.record_count), collect);
  return deletes;
}

}  // namespace tarn::lake
