// Writes rows to a table's Parquet data files.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "formats/buckets.h"
#include "formats/parquet/parquet_writer.h"
#include "iceberg/transform.h"
#include "lake/table/table.h"

namespace tarn::lake {

// The manifest entry's description of a Parquet file that holds some of `fields`.
iceberg::DataFile DescribeFile(const std::string& location,
                               const std::vector<iceberg::Field>& fields,
                               const ParquetSummary& summary);

// Rows that were given to a DataWriter consecutively, and are consecutive in one file.
struct RowRun {
  uint32_t first = 0;  // The number of the first row, among all that were given.
  RowLocation at;      // Where the first row is, among the files that were written.
};

// Where the row that was given as number `row` went.
RowLocation Locate(std::span<const RowRun> runs, uint32_t row);

// Splits rows by the table's current partitions, in bounded memory however many partitions there
// are. Within a partition, rows keep their order. Until the table's schema has `_tarn_rescued`, a
// file has that column only if one of its rows uses it.
class DataWriter {
 public:
  struct Options {
    std::string folder;  // By default, the table's data folder.
    bool track_rows = false;
  };

  // `fields` are the columns of the rows.
  DataWriter(const Files& io, const iceberg::TableMetadata& table,
             std::vector<iceberg::Field> fields, Options options);
  DataWriter(const Files& io, const iceberg::TableMetadata& table,
             std::vector<iceberg::Field> fields)
      : DataWriter(io, table, std::move(fields), {}) {}

  // Removes the files that Finish has not handed over.
  ~DataWriter();

  void Write(const BatchPtr& rows);

  // The files written since the last call.
  std::vector<iceberg::DataFile> Finish();
  // With `track_rows`, where the rows of the last Finish went.
  const std::vector<RowRun>& runs() const { return runs_; }

 private:
  // The files of one partition.
  struct Series {
    iceberg::Partition partition;
    std::vector<iceberg::DataFile> finished;
    std::unique_ptr<ParquetWriter> writer;
    std::string location;
    bool with_rescued = false;
    int64_t bytes = 0;  // Of its rows in `buckets_`.
  };

  std::vector<int32_t> PartitionsOf(const arrow::RecordBatch& rows);
  void Append(Series& series, const BatchPtr& rows) const;
  void CloseFile(Series& series) const;
  void TraceRows();

  const Files& io_;
  std::vector<iceberg::Field> fields_;
  SchemaPtr file_schema_;
  Options options_;
  std::optional<int> rescued_column_;  // The index of `_tarn_rescued`, if files may omit it.
  int spec_id_;
  std::vector<std::pair<int, iceberg::Transform>> transforms_;  // With the index of the column.

  std::vector<Series> series_;
  std::unordered_map<std::string, int32_t> series_of_key_;
  std::optional<Buckets> buckets_;
  std::vector<std::pair<int32_t, int64_t>> given_;  // Runs of rows: their series and their count.
  std::vector<RowRun> runs_;
};

}  // namespace tarn::lake
