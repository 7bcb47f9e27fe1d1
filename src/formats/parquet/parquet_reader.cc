#include "formats/parquet/parquet_reader.h"

#include <parquet/arrow/reader.h>
#include <parquet/column_page.h>
#include <parquet/column_reader.h>
#include <parquet/file_reader.h>

#include <algorithm>
#include <format>
#include <map>
#include <numeric>
#include <optional>

#include "core/error.h"
#include "core/kernels.h"
#include "core/limits.h"
#include "core/row_bytes.h"
#include "formats/parquet/parquet_batches.h"
#include "formats/parquet/parquet_page.h"
#include "formats/parquet/wanted_pages.h"

namespace tarn {
namespace {

// A page is reduced to its wanted rows, by ThinPage, if at most one row in this many is wanted.
constexpr int64_t kSparseRows = 8;
// The largest row group that is read at once. Tarn's own are smaller, unless they are a single row.
constexpr int64_t kWholeGroupBytes = 2 * kRowGroupBytes;

// The rows that are wanted of one column chunk, and where they lie among those that were decoded.
struct PageSelection {
  std::span<const int32_t> wanted;  // Within the row group, ascending.
  std::vector<int32_t> decoded_at;
};

std::optional<PageShape> ShapeOf(const parquet::ColumnDescriptor& column,
                                 const parquet::Page& page) {
  using Encoding = parquet::Encoding;
  if (page.type() != parquet::PageType::DATA_PAGE) return std::nullopt;
  const auto& data = static_cast<const parquet::DataPageV1&>(page);
  PageShape shape{.nullable = column.max_definition_level() > 0};
  if (shape.nullable && data.definition_level_encoding() != Encoding::RLE) return std::nullopt;
  parquet::Type::type type = column.physical_type();
  if (data.encoding() == Encoding::RLE_DICTIONARY ||
      data.encoding() == Encoding::PLAIN_DICTIONARY) {
    shape.values = PageShape::Values::kCodes;
  } else if (data.encoding() != Encoding::PLAIN || type == parquet::Type::BOOLEAN) {
    return std::nullopt;
  } else if (type == parquet::Type::BYTE_ARRAY) {
    shape.values = PageShape::Values::kSized;
  } else {
    shape.width = type == parquet::Type::FIXED_LEN_BYTE_ARRAY ? column.type_length()
                                                              : parquet::GetTypeByteSize(type);
  }
  return shape;
}

// Skips the pages that have no wanted row, and applies ThinPage to those that have few.
class SelectivePages final : public parquet::PageReader {
 public:
  SelectivePages(WantedPages pages, const parquet::ColumnDescriptor& column,
                 PageSelection& selection)
      : pages_(std::move(pages.reader)),
        first_rows_(std::move(pages.first_rows)),
        column_(column),
        selection_(selection) {
    pages_->set_data_page_filter([this](const parquet::DataPageStats& page) {
      if (seen_ < first_rows_.size()) passed_ = first_rows_[seen_++];
      int64_t first = std::exchange(passed_, passed_ + page.num_values);
      rows_.clear();
      for (int32_t row : selection_.wanted.subspan(selection_.decoded_at.size())) {
        if (row >= passed_) break;
        rows_.push_back(static_cast<int32_t>(row - first));
      }
      return rows_.empty();
    });
  }

  std::shared_ptr<parquet::Page> NextPage() override {
    std::shared_ptr<parquet::Page> page = pages_->NextPage();
    auto data = std::dynamic_pointer_cast<parquet::DataPage>(page);
    if (!data) return page;
    std::optional<PageShape> shape = ShapeOf(column_, *page);
    if (!shape || std::ssize(rows_) * kSparseRows > data->num_values()) {
      for (int32_t row : rows_) selection_.decoded_at.push_back(decoded_ + row);
      decoded_ += data->num_values();
      return page;
    }
    for (size_t i = 0; i < rows_.size(); ++i) selection_.decoded_at.push_back(decoded_++);
    auto thin =
        arrow::Buffer::FromString(ThinPage(*shape, std::string_view(*page->buffer()), rows_));
    return std::make_shared<parquet::DataPageV1>(thin, rows_.size(), data->encoding(),
                                                 parquet::Encoding::RLE, parquet::Encoding::RLE,
                                                 thin->size());
  }

  void set_max_page_header_size(uint32_t size) override { pages_->set_max_page_header_size(size); }

 private:
  std::unique_ptr<parquet::PageReader> pages_;
  std::vector<int64_t> first_rows_;
  size_t seen_ = 0;  // The number of `first_rows_` whose pages have been read.
  const parquet::ColumnDescriptor& column_;
  PageSelection& selection_;
  std::vector<int32_t> rows_;  // The wanted rows of the last page, counted from its start.
  int64_t passed_ = 0;
  int32_t decoded_ = 0;
};

// Arrow's reader cannot skip pages, but it takes its pages from these interfaces, which can.
class SelectiveRowGroup final : public parquet::RowGroupReader::Contents {
 public:
  SelectiveRowGroup(std::shared_ptr<parquet::RowGroupReader> group, int index, PageFinder& finder,
                    PageSelection& selection)
      : group_(std::move(group)), index_(index), finder_(finder), selection_(selection) {}

  std::unique_ptr<parquet::PageReader> GetColumnPageReader(int leaf) override {
    const parquet::ColumnDescriptor& column = *metadata()->schema()->Column(leaf);
    // In a nested column, a page's count of values does not tell which rows it holds.
    if (!metadata()->schema()->GetColumnRoot(leaf)->is_primitive() ||
        column.max_repetition_level() > 0) {
      return group_->GetColumnPageReader(leaf);
    }
    WantedPages pages = finder_.Open(index_, leaf, selection_.wanted);
    if (!pages.reader) pages.reader = group_->GetColumnPageReader(leaf);
    return std::make_unique<SelectivePages>(std::move(pages), column, selection_);
  }
  const parquet::RowGroupMetaData* metadata() const override { return group_->metadata(); }
  const parquet::ReaderProperties* properties() const override { return &properties_; }

 private:
  std::shared_ptr<parquet::RowGroupReader> group_;
  int index_;
  PageFinder& finder_;
  PageSelection& selection_;
  parquet::ReaderProperties properties_;
};

class SelectiveFile final : public parquet::ParquetFileReader::Contents {
 public:
  SelectiveFile(const std::shared_ptr<arrow::io::RandomAccessFile>& input, PageSelection& selection)
      : file_(parquet::ParquetFileReader::Open(input)),
        finder_(input, *file_),
        selection_(selection) {}

  std::shared_ptr<parquet::RowGroupReader> GetRowGroup(int index) override {
    return std::make_shared<parquet::RowGroupReader>(
        std::make_unique<SelectiveRowGroup>(file_->RowGroup(index), index, finder_, selection_));
  }
  void Close() override { file_->Close(); }
  std::shared_ptr<parquet::FileMetaData> metadata() const override { return file_->metadata(); }
  std::shared_ptr<parquet::PageIndexReader> GetPageIndexReader() override {
    return file_->GetPageIndexReader();
  }
  parquet::BloomFilterReader& GetBloomFilterReader() override {
    return file_->GetBloomFilterReader();
  }

 private:
  std::unique_ptr<parquet::ParquetFileReader> file_;
  PageFinder finder_;
  PageSelection& selection_;
};

// Whether the column can be read as dictionary indexes. Arrow can add plain strings to a
// dictionary, but not delta-encoded ones, which other writers switch to when their dictionary is
// full.
bool ReadsAsCodes(const parquet::FileMetaData& footer, int leaf) {
  if (footer.num_row_groups() == 0 || !footer.schema()->GetColumnRoot(leaf)->is_primitive() ||
      !footer.RowGroup(0)->ColumnChunk(leaf)->has_dictionary_page())
    return false;
  return std::ranges::none_of(std::views::iota(0, footer.num_row_groups()), [&](int group) {
    auto chunk = footer.RowGroup(group)->ColumnChunk(leaf);
    return std::ranges::contains(chunk->encodings(), parquet::Encoding::DELTA_BYTE_ARRAY) ||
           std::ranges::contains(chunk->encodings(), parquet::Encoding::DELTA_LENGTH_BYTE_ARRAY);
  });
}

// An upper bound on the bytes of `values` once any dictionary is expanded.
int64_t MostBytes(const arrow::Array& values) {
  if (values.type_id() != arrow::Type::DICTIONARY) return ValueBytes(values, 0, values.length());
  const ArrayPtr& words = As<arrow::DictionaryArray>(values).dictionary();
  if (words->length() == 0) return 0;
  return values.length() * std::ranges::max(RowBytes({words}, words->length()));
}

class RowReader {
 public:
  RowReader(const Storage& storage, const std::string& location, std::optional<int64_t> size)
      : action_("read " + location), file_(storage.Open(location, size)) {
    LoadKernels();  // Arrow's Parquet reader uses the kernels to cast.
    auto file = std::make_unique<parquet::ParquetFileReader>();
    try {
      file->Open(std::make_unique<SelectiveFile>(file_, selection_));
    } catch (const parquet::ParquetStatusException& failure) {
      ThrowStatus(failure.status(), action_);
    } catch (const parquet::ParquetException& failure) {
      throw Error(ErrorKind::kInvalidInput, std::format("cannot {}: {}", action_, failure.what()));
    }
    footer_ = file->metadata();
    properties_.set_pre_buffer(false);
    properties_.set_arrow_extensions_enabled(false);
    parquet::ArrowReaderProperties properties = properties_;
    // Reading dictionary indexes avoids expanding the strings of the rows that are not wanted.
    for (int leaf = 0; leaf < footer_->num_columns(); ++leaf)
      properties.set_read_dictionary(leaf, ReadsAsCodes(*footer_, leaf));
    reader_ = Unwrap(
        parquet::arrow::FileReader::Make(arrow::default_memory_pool(), std::move(file), properties),
        action_);
    const parquet::schema::GroupNode& root = *footer_->schema()->group_node();
    for (int i = 0; i < root.field_count(); ++i) column_of_id_[root.field(i)->field_id()] = i;
  }

  const parquet::FileMetaData& footer() const { return *footer_; }

  // `positions` are in `group`, which begins at the row `first`.
  void ReadGroup(int group, int64_t first, const SchemaPtr& schema,
                 std::span<const uint32_t> positions, const RowConsumer& consume) {
    std::vector<int> fields;
    for (const FieldPtr& field : schema->fields()) {
      if (auto column = column_of_id_.find(FieldId(*field)); column != column_of_id_.end())
        fields.push_back(column->second);
    }
    auto metadata = footer_->RowGroup(group);
    int64_t bytes = 0;
    for (int leaf : LeavesOf(*footer_, fields))
      bytes += metadata->ColumnChunk(leaf)->total_uncompressed_size();
    if (bytes > kWholeGroupBytes && metadata->num_rows() > 1)
      return ReadLargeGroup(group, first, schema, fields, positions, consume);

    std::vector<int32_t> rows = CountedFrom(first, positions);
    arrow::ArrayVector columns;
    {
      std::unique_lock lock = LockIfVeryLarge(bytes / metadata->num_rows());
      for (const FieldPtr& field : schema->fields()) columns.push_back(Read(group, *field, rows));
    }
    Deliver(schema, std::move(columns), positions, consume);
  }

 private:
  static std::vector<int32_t> CountedFrom(int64_t first, std::span<const uint32_t> positions) {
    std::vector<int32_t> rows(positions.size());
    std::ranges::transform(positions, rows.begin(),
                           [&](uint32_t at) { return static_cast<int32_t>(at - first); });
    return rows;
  }

  // `fields` are the indexes, in the file, of those columns of `schema` that the file has.
  void ReadLargeGroup(int group, int64_t first, const SchemaPtr& schema,
                      std::span<const int> fields, std::span<const uint32_t> positions,
                      const RowConsumer& consume) const {
    ParquetInput input{
        .file = file_, .footer = footer_, .properties = properties_, .action = action_};
    ReadRowGroupInBatches(input, group, fields, [&](const BatchPtr& batch) {
      int64_t begin = std::exchange(first, first + batch->num_rows());
      auto here = positions.first(std::ranges::lower_bound(positions, first) - positions.begin());
      if (here.empty()) return true;
      BatchPtr taken = Take(batch, CountedFrom(begin, here));
      arrow::ArrayVector columns;
      for (int next = 0; const FieldPtr& field : schema->fields()) {
        columns.push_back(column_of_id_.contains(FieldId(*field))
                              ? taken->column(next++)
                              : Nulls(field->type(), taken->num_rows()));
      }
      Deliver(schema, std::move(columns), here, consume);
      positions = positions.subspan(here.size());
      return !positions.empty();
    });
  }

  // Casts the columns to their types in `schema`, and passes them to `consume`. The cast expands
  // dictionaries, so a small row group can become many batches.
  void Deliver(const SchemaPtr& schema, arrow::ArrayVector columns,
               std::span<const uint32_t> positions, const RowConsumer& consume) const {
    auto deliver = [&](arrow::ArrayVector values, std::span<const uint32_t> own) {
      for (auto [column, field] : std::views::zip(values, schema->fields()))
        column = Unwrap(Cast(column, field->type()), action_);
      consume(arrow::RecordBatch::Make(schema, std::ssize(own), std::move(values)), own);
    };
    int64_t most = 0;
    for (const ArrayPtr& column : columns) most += MostBytes(*column);
    if (most <= kWholeGroupBytes || positions.size() == 1)
      return deliver(std::move(columns), positions);
    ForEachRun(RowBytes(columns, std::ssize(positions)), kWholeGroupBytes,
               [&](int64_t first, int64_t count, int64_t) {
                 arrow::ArrayVector slices = columns;
                 for (ArrayPtr& slice : slices) slice = slice->Slice(first, count);
                 deliver(std::move(slices), positions.subspan(first, count));
               });
  }

  ArrayPtr Read(int group, const arrow::Field& field, std::span<const int32_t> rows) {
    auto column = column_of_id_.find(FieldId(field));
    if (column == column_of_id_.end()) return Nulls(field.type(), std::ssize(rows));
    selection_ = {.wanted = rows};
    std::shared_ptr<arrow::ChunkedArray> chunks;
    arrow::Status status;
    try {
      status = reader_->RowGroup(group)->Column(column->second)->Read(&chunks);
    } catch (const Error& error) {
      throw error.Within("cannot " + action_);
    }
    Check(status, action_);
    ArrayPtr values = chunks->num_chunks() == 1
                          ? chunks->chunk(0)
                          : Unwrap(arrow::Concatenate(chunks->chunks()), action_);
    if (values->length() != std::ssize(rows)) {
      values = Take(values, selection_.decoded_at.empty() ? rows : selection_.decoded_at);
    }
    if (values->length() != std::ssize(rows))
      throw Error(ErrorKind::kInvalidInput, std::format("cannot {}: a column ends early", action_));
    return values;
  }

  std::string action_;
  std::shared_ptr<arrow::io::RandomAccessFile> file_;
  parquet::ArrowReaderProperties properties_;
  PageSelection selection_;
  std::shared_ptr<parquet::FileMetaData> footer_;
  std::unique_ptr<parquet::arrow::FileReader> reader_;
  std::map<int, int> column_of_id_;
};

}  // namespace

RowSet AllRows(int64_t count) {
  RowSet rows;
  rows.addRange(0, count);
  return rows;
}

std::map<std::string, int> ReadParquetColumns(const Storage& storage, const std::string& location,
                                              std::optional<int64_t> size) {
  RowReader reader(storage, location, size);
  const parquet::schema::GroupNode& root = *reader.footer().schema()->group_node();
  std::map<std::string, int> columns;
  for (int i = 0; i < root.field_count(); ++i)
    columns[root.field(i)->name()] = root.field(i)->field_id();
  return columns;
}

void ReadParquetRows(const Storage& storage, const std::string& location, const SchemaPtr& schema,
                     const RowSet& wanted, const RowConsumer& consume,
                     std::optional<int64_t> size) {
  if (wanted.isEmpty()) return;
  RowReader reader(storage, location, size);
  if (wanted.maximum() >= reader.footer().num_rows()) {
    throw Error(ErrorKind::kInvalidInput,
                std::format("{} has fewer rows than its table says", location));
  }
  int64_t first = 0;
  for (int group = 0; group < reader.footer().num_row_groups(); ++group) {
    int64_t end = first + reader.footer().RowGroup(group)->num_rows();
    RowSet here;
    here.addRange(first, end);
    here &= wanted;
    std::vector<uint32_t> positions(here.cardinality());
    here.toUint32Array(positions.data());
    if (!positions.empty()) reader.ReadGroup(group, first, schema, positions, consume);
    first = end;
  }
}

}  // namespace tarn
