#include "lake/write/delete_files.h"

#include <format>

#include "core/crypto.h"
#include "core/error.h"
#include "core/limits.h"
#include "core/thread_pool.h"
#include "formats/parquet/parquet_writer.h"
#include "iceberg/puffin.h"
#include "lake/table/packing.h"
#include "lake/write/data_writer.h"

namespace tarn::lake {
namespace {

// Each row repeats its path, so a batch is kept small enough for the processor's cache.
constexpr int64_t kDeleteBatchBytes = kMegabyte / 2;
// A position delete file of this many rows is also cached as bitmaps, which load far faster.
constexpr int64_t kCachedRows = 4096;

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

std::string BitmapsName(const std::string& table_id, const iceberg::DataFile& file) {
  return Files::CacheName(table_id, file.file_path, "v1.bitmaps");
}

void CacheBitmaps(const Files& io, const std::string& table_id, const DeleteFile& deletes) {
  if (deletes.file.record_count < kCachedRows) return;
  Packer packer;
  for (const auto& [path, rows] : deletes.rows) packer.Text(path).Rows(rows);
  io.cache.Put(BitmapsName(table_id, deletes.file), packer.bytes());
}

DeletesByFile ReadPositions(const Storage& storage, const iceberg::DataFile& file) {
  DeletesByFile deletes;
  auto collect = [&](const BatchPtr& rows, std::span<const uint32_t>) {
    const auto& paths = As<arrow::StringArray>(*rows->column(0));
    const auto& positions = As<arrow::Int64Array>(*rows->column(1));
    if (paths.null_count() + positions.null_count() > 0)
      throw Error(ErrorKind::kInvalidInput, file.file_path + " is not a position delete file");
    RowSet* current = nullptr;
    for (int64_t row = 0; row < rows->num_rows(); ++row) {
      if (row == 0 || paths.GetView(row) != paths.GetView(row - 1))
        current = &deletes[paths.GetString(row)];
      current->add(static_cast<uint32_t>(positions.Value(row)));
    }
  };
  ReadParquetRows(storage, file.file_path, iceberg::ToArrow(DeleteFields()),
                  AllRows(file.record_count), collect, file.file_size_in_bytes);
  return deletes;
}

RowSet ReadVector(const Storage& storage, const iceberg::DataFile& file) try {
  auto blob = Unwrap(storage.Open(file.file_path, file.file_size_in_bytes)
                         ->ReadAt(Required(file.content_offset), StoredBytes(file)),
                     "read a deletion vector");
  return iceberg::DecodeDeletionVector(std::string_view(*blob));
} catch (const Error& error) {
  throw error.Within(file.file_path);
}

DeleteFile WritePartition(const Files& io, const Table& table, const iceberg::Partition& partition,
                          DeletesByFile rows) {
  std::string location =
      std::format("{}/data/{}-deletes.parquet", table.metadata.location, RandomUuid());
  SchemaPtr schema = iceberg::ToArrow(DeleteFields());
  arrow::StringBuilder paths;
  arrow::Int64Builder positions;
  std::optional<ParquetWriter> writer;
  auto flush = [&] {
    int64_t count = paths.length();
    BatchPtr batch = arrow::RecordBatch::Make(schema, count,
                                              {Unwrap(paths.Finish()), Unwrap(positions.Finish())});
    if (!writer) writer.emplace(io.storage, location, *batch);
    writer->Write(batch);
  };
  for (const auto& [path, deleted] : rows) {
    for (uint32_t row : deleted) {
      if (paths.value_data_length() >= kDeleteBatchBytes) flush();
      Check(paths.Append(path));
      Check(positions.Append(row));
    }
  }
  flush();

  DeleteFile written{.file = DescribeFile(location, DeleteFields(), writer->Close()),
                     .rows = std::move(rows)};
  written.file.content = iceberg::FileContent::kPositionDeletes;
  written.file.partition = partition;
  // These bounds are not shortened, because readers use them to match delete files to data files.
  written.file.lower_bounds[iceberg::kDeleteFilePathId] = written.rows.begin()->first;
  written.file.upper_bounds[iceberg::kDeleteFilePathId] = written.rows.rbegin()->first;
  CacheBitmaps(io, table.entry.id, written);
  return written;
}

}  // namespace

std::vector<DeleteFile> WritePositionDeletes(const Files& io, const Table& table,
                                             const DeletesByFile& rows) {
  std::map<iceberg::Partition, DeletesByFile> by_partition;
  for (const TableFile& file : table.files) {
    auto found = rows.find(file.data.file_path);
    if (found != rows.end() && file.remaining_rows() > 0)
      by_partition[file.data.partition].insert(*found);
  }
  std::vector<std::pair<iceberg::Partition, DeletesByFile>> partitions(by_partition.begin(),
                                                                       by_partition.end());
  std::vector<DeleteFile> written(partitions.size());
  ParallelFor(partitions.size(), Bound::kIo, [&](size_t i) {
    written[i] = WritePartition(io, table, partitions[i].first, std::move(partitions[i].second));
  });
  return written;
}

std::vector<DeleteFile> WriteVectors(const Files& io, const Table& table,
                                     std::span<const TableFile* const> files) {
  if (files.empty()) return {};
  std::string location =
      std::format("{}/data/{}-deletes.puffin", table.metadata.location, RandomUuid());
  iceberg::PuffinWriter writer(location);
  for (const TableFile* file : files) writer.Add(file->data, file->deleted);
  auto [bytes, vectors] = std::move(writer).Finish();
  io.storage.Write(location, bytes);
  std::vector<DeleteFile> written;
  for (auto [vector, file] : std::views::zip(vectors, files))
    written.push_back({.file = std::move(vector), .rows = {{file->data.file_path, file->deleted}}});
  return written;
}

DeleteFile ReadDeleteFile(const Files& io, const std::string& table_id,
                          const iceberg::DataFile& file) {
  DeleteFile deletes{.file = file};
  if (file.is_vector()) {
    deletes.rows[Required(file.referenced_data_file)] = ReadVector(io.storage, file);
  } else if (auto cached = io.cache.Find(BitmapsName(table_id, file))) {
    for (Unpacker unpacker(*cached); !unpacker.done();) {
      std::string path(unpacker.Text());
      deletes.rows[path] = unpacker.Rows();
    }
  } else {
    deletes.rows = ReadPositions(io.storage, file);
    CacheBitmaps(io, table_id, deletes);
  }
  return deletes;
}

}  // namespace tarn::lake
