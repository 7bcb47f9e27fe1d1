#include "formats/parquet/parquet_writer.h"

#include <arrow/extension/uuid.h>
#include <arrow/io/memory.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/arrow/writer.h>
#include <parquet/file_writer.h>
#include <parquet/statistics.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <unordered_map>

#include "core/error.h"
#include "core/limits.h"
#include "core/row_bytes.h"
#include "formats/parquet/bloom_filter_writer.h"
#include "formats/parquet/encoding/chunk_writer.h"

namespace tarn {
namespace {

// A page can end only after a step of this many rows, or of as many as take about kStepBytes.
constexpr int64_t kStepRows = 4096;
constexpr int64_t kStepBytes = kMegabyte;

// Splits large writes, because a storage's stream copies what it is given, and a page can be as
// large as a row. Throws its failures as Errors, which Parquet's classes let through.
class PiecewiseOutput final : public arrow::io::OutputStream {
 public:
  PiecewiseOutput(const Storage& storage, const std::string& location)
      : action_("write " + location), output_(storage.Create(location)) {}

  using OutputStream::Write;
  arrow::Status Write(const void* data, int64_t bytes) override {
    for (int64_t done = 0; done < bytes; done += kMegabyte) {
      Check(
          output_->Write(static_cast<const char*>(data) + done, std::min(kMegabyte, bytes - done)),
          action_);
    }
    position_ += bytes;
    return arrow::Status::OK();
  }
  arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Status Close() override {
    Check(output_->Close(), action_);
    return arrow::Status::OK();
  }
  bool closed() const override { return output_->closed(); }

 private:
  std::string action_;
  std::shared_ptr<arrow::io::OutputStream> output_;
  int64_t position_ = 0;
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

// They decide only the file's schema and what its footer says about compression.
const std::shared_ptr<parquet::WriterProperties>& FooterProperties() {
  static const std::shared_ptr<parquet::WriterProperties> kProperties =
      parquet::WriterProperties::Builder()
          .compression(arrow::Compression::ZSTD)
          ->enable_store_decimal_as_integer()
          ->build();
  return kProperties;
}

std::shared_ptr<parquet::SchemaDescriptor> StoredSchema(const arrow::Schema& schema) {
  static const auto kDefaults = parquet::default_arrow_writer_properties();
  arrow::FieldVector fields;
  for (const FieldPtr& field : schema.fields())
    fields.push_back(field->WithType(StoredType(field->type())));
  std::shared_ptr<parquet::SchemaDescriptor> stored;
  Check(parquet::arrow::ToParquetSchema(arrow::schema(std::move(fields)).get(), *FooterProperties(),
                                        *kDefaults, &stored),
        "write a Parquet file");
  return stored;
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

// Tarn encodes the pages itself, because Arrow's column writers take three times as long and make a
// zstd context for each page. Arrow's classes write the schema, the page index and the footer.
class ParquetWriter::File {
 public:
  File(const Storage& storage, const std::string& location, const arrow::RecordBatch& sample)
      : schema_(sample.schema()),
        stored_schema_(StoredSchema(*schema_)),
        output_(std::make_unique<PiecewiseOutput>(storage, location)),
        footer_(parquet::FileMetaDataBuilder::Make(stored_schema_.get(), FooterProperties())),
        index_(parquet::PageIndexBuilder::Make(stored_schema_.get())),
        filters_(*stored_schema_, sample) {
    int64_t sample_bytes = 0;
    for (const ArrayPtr& values : sample.columns())
      sample_bytes += ValueBytes(*values, 0, values->length());
    int64_t row_bytes = 1 + (sample_bytes / std::max<int64_t>(1, sample.num_rows()));
    step_rows_ = std::clamp<int64_t>(kStepBytes / row_bytes, 1, kStepRows);
    leaves_.reserve(stored_schema_->num_columns());
    for (int column = 0; column < sample.num_columns(); ++column) {
      for (encoding::LeafPath& path : encoding::LeavesOf(schema_->field(column))) {
        leaves_.push_back(
            {.column = column,
             .writer = {std::move(path), *stored_schema_->Column(static_cast<int>(leaves_.size())),
                        *sample.column(column), compressed_}});
      }
    }
    Check(output_->Write(parquet::kParquetMagic, sizeof parquet::kParquetMagic));
  }

  void Write(const arrow::RecordBatch& rows) {
    const arrow::ArrayVector& columns = rows.columns();
    Invariant(std::ssize(columns) == schema_->num_fields(), "the rows have the file's columns");
    for (const auto& [field, values] : std::views::zip(schema_->fields(), columns)) {
      if (values->type_id() == arrow::Type::FLOAT) {
        nans_[field.get()] += CountNans(As<arrow::FloatArray>(*values));
      } else if (values->type_id() == arrow::Type::DOUBLE) {
        nans_[field.get()] += CountNans(As<arrow::DoubleArray>(*values));
      }
    }
    ForEachRun(RowBytes(columns, rows.num_rows()), kBatchBytes,
               [&](int64_t first, int64_t count, int64_t bytes) {
                 if (bytes > kBatchBytes) return WriteLargeRow(columns, first, bytes);
                 WriteSmallRows(columns, first, count, bytes);
               });
  }

  int64_t bytes() const { return Unwrap(output_->Tell()); }

  ParquetSummary Close() {
    EndRowGroup();
    filters_.WriteTo(*output_, *footer_);
    index_->Finish();
    parquet::PageIndexBuilder::WriteResult indexes = index_->WriteTo(output_.get());
    footer_->SetIndexLocations(parquet::IndexKind::kColumnIndex, indexes.column_index_locations);
    footer_->SetIndexLocations(parquet::IndexKind::kOffsetIndex, indexes.offset_index_locations);
    std::unique_ptr<parquet::FileMetaData> footer = footer_->Finish();
    parquet::WriteFileMetaData(*footer, output_.get());
    Check(output_->Close());

    ParquetSummary summary{
        .rows = footer->num_rows(), .bytes = bytes(), .row_group_offsets = group_offsets_};
    for (int leaf = 0; leaf < footer->num_columns(); ++leaf) {
      const arrow::Field* field = schema_->field(leaves_[leaf].column).get();
      if (arrow::is_nested(field->type()->id())) continue;
      ColumnSummary& column = summary.columns[FieldId(*field)] = SummarizeColumn(*footer, leaf);
      if (nans_.contains(field)) column.nans = nans_[field];
    }
    return summary;
  }

 private:
  struct Leaf {
    int column;  // The index of the top-level column that it belongs to.
    encoding::ChunkWriter writer;
  };

  void WriteSmallRows(const arrow::ArrayVector& columns, int64_t first, int64_t rows,
                      int64_t bytes) {
    for (int64_t begin = first, end = first; begin < first + rows; begin = end) {
      end = std::min(first + rows, begin + kRowGroupRows - group_rows_);
      for (Leaf& leaf : leaves_) {
        for (int64_t row = begin; row < end; row += step_rows_)
          leaf.writer.Append(*columns[leaf.column], row, std::min(end, row + step_rows_));
      }
      filters_.Append(columns, begin, end);
      group_rows_ += end - begin;
      group_bytes_ += bytes * (end - begin) / rows;
      if (group_rows_ >= kRowGroupRows || group_bytes_ >= kRowGroupBytes) EndRowGroup();
    }
  }

  // The row goes to the file column by column, so that only one of its values is copied at a time.
  void WriteLargeRow(const arrow::ArrayVector& columns, int64_t row, int64_t bytes) {
    EndRowGroup();
    std::unique_lock lock = LockIfVeryLarge(bytes);
    group_rows_ = 1;
    EndRowGroup([&](Leaf& leaf) {
      compressed_.Clear(0);
      leaf.writer.AppendLargeRow(*columns[leaf.column], row);
    });
    compressed_.Clear(0);
  }

  void EndRowGroup(const std::function<void(Leaf&)>& before_each = nullptr) {
    if (group_rows_ == 0) return;
    parquet::RowGroupMetaDataBuilder& group = *footer_->AppendRowGroup();
    group.set_num_rows(group_rows_);
    index_->AppendRowGroup();
    filters_.EndRowGroup();
    size_t ordinal = group_offsets_.size();
    group_offsets_.push_back(bytes());
    int64_t uncompressed_bytes = 0;
    for (int number = 0; Leaf& leaf : leaves_) {
      if (before_each) before_each(leaf);
      uncompressed_bytes +=
          leaf.writer.FinishChunk(*output_, *group.NextColumnChunk(), *index_, number++);
    }
    group.Finish(uncompressed_bytes,
                 std::in_range<int16_t>(ordinal) ? static_cast<int16_t>(ordinal) : int16_t{-1});
    compressed_.Clear(2 * kRowGroupBytes);
    group_rows_ = group_bytes_ = 0;
  }

  SchemaPtr schema_;
  std::shared_ptr<parquet::SchemaDescriptor> stored_schema_;
  std::unique_ptr<arrow::io::OutputStream> output_;
  std::unique_ptr<parquet::FileMetaDataBuilder> footer_;
  std::unique_ptr<parquet::PageIndexBuilder> index_;
  BloomFilterWriter filters_;
  int64_t step_rows_ = 0;
  encoding::ByteBuffer compressed_;  // The finished pages of the open row group.
  std::vector<Leaf> leaves_;
  std::unordered_map<const arrow::Field*, int64_t> nans_;
  std::vector<int64_t> group_offsets_;
  int64_t group_rows_ = 0;  // The rows in the open row group.
  int64_t group_bytes_ = 0;
};

ParquetWriter::ParquetWriter(const Storage& storage, const std::string& location,
                             const arrow::RecordBatch& sample)
    : file_(std::make_unique<File>(storage, location, sample)) {}

ParquetWriter::~ParquetWriter() = default;

void ParquetWriter::Write(const BatchPtr& rows) {
  if (rows->num_rows() == 0) return;
  file_->Write(*rows);
  rows_ += rows->num_rows();
}

int64_t ParquetWriter::bytes() const { return file_->bytes(); }

ParquetSummary ParquetWriter::Close() { return file_->Close(); }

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
