#include "formats/parquet/parquet_writer.h"

#include <arrow/extension/uuid.h>
#include <arrow/io/memory.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/writer.h>
#include <parquet/statistics.h>

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "core/kernels.h"
#include "core/limits.h"
#include "core/row_bytes.h"
#include "formats/parquet/filtered_column.h"

namespace tarn {
namespace {

constexpr int64_t kSampleRows = 1024;
constexpr int64_t kDictionaryBytes = 256 * kKilobyte;
constexpr int64_t kWriteBatchRows = 4096;
// Parquet keeps no bounds for values longer than this.
constexpr int64_t kLongestBoundBytes = 4 * kKilobyte;

// Splits large writes, because a storage's stream copies what it is given, and a page can be as
// large as a row.
class PiecewiseOutput final : public arrow::io::OutputStream {
 public:
  explicit PiecewiseOutput(std::shared_ptr<arrow::io::OutputStream> output)
      : output_(std::move(output)) {}

  using OutputStream::Write;
  arrow::Status Write(const void* data, int64_t bytes) override {
    for (int64_t done = 0; done < bytes; done += kMegabyte) {
      ARROW_RETURN_NOT_OK(
          output_->Write(static_cast<const char*>(data) + done, std::min(kMegabyte, bytes - done)));
    }
    return arrow::Status::OK();
  }
  arrow::Result<int64_t> Tell() const override { return output_->Tell(); }
  arrow::Status Close() override { return output_->Close(); }
  bool closed() const override { return output_->closed(); }

 private:
  std::shared_ptr<arrow::io::OutputStream> output_;
};

TypePtr StoredType(const TypePtr& type) {
  if (type->Equals(arrow::fixed_size_binary(16))) return arrow::extension::uuid();
  arrow::FieldVector children;
  for (const FieldPtr& child : type->fields())
    children.push_back(child->WithType(StoredType(child->type())));
  if (type->id() == arrow::Type::LIST) return arrow::list(children[0]);
  if (type->id() == arrow::Type::MAP) return std::make_shared<arrow::MapType>(children[0]);
  return type->id() == arrow::Type::STRUCT ? arrow::struct_(children) : type;
}

std::shared_ptr<arrow::ArrayData> Retype(const arrow::ArrayData& data, const TypePtr& type) {
  std::shared_ptr<arrow::ArrayData> copy = data.Copy();
  copy->type = type;
  for (int i = 0; i < type->num_fields(); ++i)
    copy->child_data[i] = Retype(*data.child_data[i], type->field(i)->type());
  return copy;
}

// Whether a sample has few enough distinct values for a dictionary. Building a dictionary only to
// abandon it costs more than the rest of a column's encoding.
bool HasFewValues(const arrow::Array& values) {
  int width = values.type()->byte_width();
  bool variable = arrow::is_binary_like(values.type_id());
  if (!variable && width <= 0) return false;
  int64_t step = std::max<int64_t>(1, values.length() / kSampleRows);
  std::unordered_set<std::string_view> distinct;
  size_t sampled = 0;
  for (int64_t row = 0; row < values.length(); row += step) {
    if (values.IsNull(row)) continue;
    ++sampled;
    if (variable) {
      distinct.insert(As<arrow::BinaryArray>(values).GetView(row));
    } else {
      distinct.emplace(values.data()->GetValues<char>(1, (values.offset() + row) * width), width);
    }
  }
  return distinct.size() * 2 <= sampled + 1;
}

parquet::WriterProperties::Builder CommonProperties() {
  parquet::WriterProperties::Builder builder;
  builder.compression(arrow::Compression::ZSTD)->compression_level(1);
  builder.enable_store_decimal_as_integer()->disable_dictionary();
  builder.max_rows_per_page(kPageRows)
      ->data_pagesize(kPageBytes)
      ->dictionary_pagesize_limit(kDictionaryBytes);
  builder.set_size_statistics_level(parquet::SizeStatisticsLevel::None);
  return builder;
}

// Turns off statistics for long values, which Arrow would copy six times and then leave out.
std::shared_ptr<parquet::WriterProperties> PropertiesForLargeRow(const arrow::RecordBatch& row) {
  parquet::WriterProperties::Builder builder = CommonProperties();
  builder.disable_statistics();
  for (int i = 0; i < row.num_columns(); ++i) {
    if (ValueBytes(*row.column(i), 0, 1) <= kLongestBoundBytes)
      builder.enable_statistics(row.column_name(i));
  }
  return builder.build();
}

std::shared_ptr<parquet::WriterProperties> PropertiesFor(const arrow::RecordBatch& sample) {
  int64_t row_bytes = 1 + (ByteSize(sample) / std::max<int64_t>(1, sample.num_rows()));
  parquet::WriterProperties::Builder builder = CommonProperties();
  // The size of a page is checked only between these batches.
  builder.write_batch_size(std::clamp<int64_t>(kMegabyte / row_bytes, 1, kWriteBatchRows));
  for (int i = 0; i < sample.num_columns(); ++i) {
    if (HasFewValues(*sample.column(i))) builder.enable_dictionary(sample.column_name(i));
  }
  if (std::optional<int> column = FilteredColumn(sample)) {
    builder.enable_bloom_filter(sample.column_name(*column),
                                {.ndv = kRowGroupRows, .fpp = kFilterPassShare});
  }
  return builder.build();
}

template <typename Array>
int64_t CountNans(const Array& values) {
  int64_t count = 0;
  for (int64_t row = 0; row < values.length(); ++row) {
    count += std::isnan(values.Value(row)) && values.IsValid(row) ? 1 : 0;
  }
  return count;
}

template <typename Type>
void MergeAs(parquet::Statistics& total, const parquet::Statistics& part) {
  using Typed = parquet::TypedStatistics<Type>;
  static_cast<Typed&>(total).Merge(static_cast<const Typed&>(part));
}

void Merge(parquet::Statistics& total, const parquet::Statistics& part) {
  switch (total.physical_type()) {
    case parquet::Type::BOOLEAN:
      return MergeAs<parquet::BooleanType>(total, part);
    case parquet::Type::INT32:
      return MergeAs<parquet::Int32Type>(total, part);
    case parquet::Type::INT64:
      return MergeAs<parquet::Int64Type>(total, part);
    case parquet::Type::FLOAT:
      return MergeAs<parquet::FloatType>(total, part);
    case parquet::Type::DOUBLE:
      return MergeAs<parquet::DoubleType>(total, part);
    case parquet::Type::BYTE_ARRAY:
      return MergeAs<parquet::ByteArrayType>(total, part);
    default:
      return MergeAs<parquet::FLBAType>(total, part);
  }
}

ColumnSummary SummarizeColumn(const parquet::FileMetaData& footer, int leaf) {
  ColumnSummary summary{.nulls = 0};
  auto total = parquet::Statistics::Make(footer.schema()->Column(leaf));
  // Parquet omits the bounds of a row group with long values. The other row groups' bounds would
  // then be too narrow for the file.
  bool bounded = true;
  for (int group = 0; group < footer.num_row_groups(); ++group) {
    auto chunk = footer.RowGroup(group)->ColumnChunk(leaf);
    summary.bytes += chunk->total_compressed_size();
    summary.values += chunk->num_values();
    auto part = chunk->statistics();
    if (!part || !part->HasNullCount()) summary.nulls.reset();
    if (summary.nulls) *summary.nulls += part->null_count();
    if (part && part->HasMinMax()) {
      Merge(*total, *part);
    } else if (!part || part->null_count() != chunk->num_values()) {
      bounded = false;
    }
  }
  if (bounded && total->HasMinMax() && !total->descr()->logical_type()->is_UUID()) {
    Check(parquet::arrow::StatisticsAsScalars(*total, &summary.min, &summary.max));
  }
  return summary;
}

}  // namespace

ParquetWriter::ParquetWriter(const Storage& storage, const std::string& location,
                             const arrow::RecordBatch& sample)
    : action_("write " + location),
      schema_(sample.schema()),
      output_(std::make_shared<PiecewiseOutput>(storage.Create(location))),
      properties_(PropertiesFor(sample)) {
  LoadKernels();  // Arrow's Parquet writer uses the kernels to cast.
  arrow::FieldVector fields;
  for (const FieldPtr& field : schema_->fields())
    fields.push_back(field->WithType(StoredType(field->type())));
  stored_schema_ = arrow::schema(fields);
  writer_ = Unwrap(parquet::arrow::FileWriter::Open(*stored_schema_, arrow::default_memory_pool(),
                                                    output_, properties_),
                   action_);
}

ParquetWriter::~ParquetWriter() = default;

void ParquetWriter::Write(const BatchPtr& rows) {
  if (rows->num_rows() == 0) return;
  arrow::ArrayDataVector columns;
  for (int i = 0; i < rows->num_columns(); ++i) {
    const arrow::Array& values = *rows->column(i);
    columns.push_back(Retype(*values.data(), stored_schema_->field(i)->type()));
    if (values.type_id() == arrow::Type::FLOAT) {
      nans_[FieldId(*schema_->field(i))] += CountNans(As<arrow::FloatArray>(values));
    } else if (values.type_id() == arrow::Type::DOUBLE) {
      nans_[FieldId(*schema_->field(i))] += CountNans(As<arrow::DoubleArray>(values));
    }
  }

  BatchPtr stored = arrow::RecordBatch::Make(stored_schema_, rows->num_rows(), columns);
  ForEachRun(RowBytes(rows->columns(), rows->num_rows()), kBatchBytes,
             [&](int64_t first, int64_t count, int64_t run_bytes) {
               if (run_bytes > kBatchBytes)
                 return WriteLargeRow(*stored->Slice(first, 1), run_bytes);
               WriteSmallRows(*stored->Slice(first, count), run_bytes);
             });
  rows_ += rows->num_rows();
}

void ParquetWriter::WriteSmallRows(const arrow::RecordBatch& rows, int64_t bytes) {
  for (int64_t done = 0; done < rows.num_rows();) {
    if (group_rows_ == 0) Check(writer_->NewBufferedRowGroup(), action_);
    int64_t count = std::min(rows.num_rows() - done, kRowGroupRows - group_rows_);
    Check(writer_->WriteRecordBatch(*rows.Slice(done, count)), action_);
    done += count;
    group_rows_ += count;
    group_bytes_ += bytes * count / rows.num_rows();
    if (group_rows_ >= kRowGroupRows || group_bytes_ >= kRowGroupBytes)
      group_rows_ = group_bytes_ = 0;
  }
}

// A row group that is not buffered goes to the file column by column. Arrow looks at the properties
// as it starts each column of a row group, so they can differ for this one.
void ParquetWriter::WriteLargeRow(const arrow::RecordBatch& row, int64_t bytes) {
  std::unique_lock lock = LockIfVeryLarge(bytes);
  Check(writer_->NewRowGroup(), action_);
  group_rows_ = group_bytes_ = 0;
  parquet::WriterProperties usual = std::exchange(*properties_, *PropertiesForLargeRow(row));
  for (const ArrayPtr& column : row.columns()) Check(writer_->WriteColumnChunk(*column), action_);
  *properties_ = usual;
}

int64_t ParquetWriter::bytes() const { return Unwrap(output_->Tell()); }

ParquetSummary ParquetWriter::Close() {
  Check(writer_->Close(), action_);
  ParquetSummary summary{.rows = rows_, .bytes = bytes()};
  Check(output_->Close(), action_);

  const parquet::FileMetaData& footer = *writer_->metadata();
  for (int group = 0; group < footer.num_row_groups(); ++group) {
    summary.row_group_offsets.push_back(footer.RowGroup(group)->file_offset());
  }
  for (int leaf = 0; leaf < footer.num_columns(); ++leaf) {
    if (!footer.schema()->GetColumnRoot(leaf)->is_primitive()) continue;
    int id = footer.schema()->Column(leaf)->schema_node()->field_id();
    summary.columns[id] = SummarizeColumn(footer, leaf);
    if (nans_.contains(id)) summary.columns[id].nans = nans_[id];
  }
  return summary;
}

std::string EncodeParquet(const arrow::RecordBatchVector& rows, bool compressed) {
  auto output = Unwrap(arrow::io::BufferOutputStream::Create());
  parquet::WriterProperties::Builder properties;
  if (compressed) properties.compression(arrow::Compression::SNAPPY);
  Check(parquet::arrow::WriteTable(*Unwrap(arrow::Table::FromRecordBatches(rows)),
                                   arrow::default_memory_pool(), output,
                                   parquet::DEFAULT_MAX_ROW_GROUP_LENGTH, properties.build()));
  return Unwrap(output->Finish())->ToString();
}

}  // namespace tarn
