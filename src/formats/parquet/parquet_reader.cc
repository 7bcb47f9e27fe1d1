#include "formats/parquet/parquet_reader.h"

#include <parquet/arrow/reader.h>
#include <parquet/column_reader.h>
#include <parquet/file_reader.h>

#include <algorithm>
#include <format>
#include <map>
#include <optional>

#include "core/error.h"
#include "core/kernels.h"
#include "core/limits.h"
#include "core/row_bytes.h"
#include "core/thread_pool.h"
#include "formats/parquet/parquet_batches.h"
#include "formats/parquet/parquet_file.h"
#include "formats/parquet/selective_pages.h"

namespace tarn {
namespace {

// The largest row group that is read at once. Tarn's own are smaller, unless they are a single row.
constexpr int64_t kWholeGroupBytes = 2 * kRowGroupBytes;

// Arrow's reader cannot skip pages, but it takes its pages from these interfaces, which can.
class SelectiveRowGroup final : public parquet::RowGroupReader::Contents {
 public:
  // Returns null to leave a column's pages to Arrow.
  using PagesOf = std::function<std::unique_ptr<parquet::PageReader>(int leaf)>;

  SelectiveRowGroup(std::shared_ptr<parquet::RowGroupReader> group, const PagesOf& pages_of)
      : group_(std::move(group)), pages_of_(pages_of) {}

  std::unique_ptr<parquet::PageReader> GetColumnPageReader(int leaf) override {
    std::unique_ptr<parquet::PageReader> pages = pages_of_(leaf);
    return pages ? std::move(pages) : group_->GetColumnPageReader(leaf);
  }
  const parquet::RowGroupMetaData* metadata() const override { return group_->metadata(); }
  const parquet::ReaderProperties* properties() const override { return &properties_; }

 private:
  std::shared_ptr<parquet::RowGroupReader> group_;
  const PagesOf& pages_of_;
  parquet::ReaderProperties properties_;
};

class SelectiveFile final : public parquet::ParquetFileReader::Contents {
 public:
  SelectiveFile(const ParquetFile& file, SelectiveRowGroup::PagesOf pages_of)
      : file_(parquet::ParquetFileReader::Open(file.input, parquet::default_reader_properties(),
                                               file.footer)),
        pages_of_(std::move(pages_of)) {}

  std::shared_ptr<parquet::RowGroupReader> GetRowGroup(int index) override {
    return std::make_shared<parquet::RowGroupReader>(
        std::make_unique<SelectiveRowGroup>(file_->RowGroup(index), pages_of_));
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
  SelectiveRowGroup::PagesOf pages_of_;
};

// A row group that has wanted rows. Its `bytes` are those of the wanted columns.
struct WantedGroup : RowGroupExtent {
  int index = 0;
};

// The wanted rows of a row group, and those of their pages that have been fetched.
struct LoadedGroup {
  std::vector<uint32_t> positions;
  std::vector<int32_t> rows;                  // The same, counted from the group's start.
  std::map<int, std::vector<PageRun>> pages;  // By leaf.
};

// Whether the column is best read as dictionary indexes, which avoids expanding more strings than
// fit in memory. Arrow can add plain strings to a dictionary, but not delta-encoded ones, which
// other writers switch to when their dictionary is full.
bool ReadsAsCodes(const parquet::FileMetaData& footer, std::span<const WantedGroup> groups,
                  int leaf) {
  if (footer.schema()->Column(leaf)->physical_type() != parquet::Type::BYTE_ARRAY) return false;
  bool has_dictionary = false;
  for (const WantedGroup& group : groups) {
    auto chunk = footer.RowGroup(group.index)->ColumnChunk(leaf);
    if (std::ranges::contains(chunk->encodings(), parquet::Encoding::DELTA_BYTE_ARRAY) ||
        std::ranges::contains(chunk->encodings(), parquet::Encoding::DELTA_LENGTH_BYTE_ARRAY))
      return false;
    has_dictionary |= chunk->has_dictionary_page();
  }
  return has_dictionary;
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
  // The arguments must outlive this object.
  RowReader(const ParquetFile& file, const SchemaPtr& schema, const RowSet& wanted)
      : file_(file), footer_(*file.footer), schema_(schema), wanted_(wanted) {
    LoadKernels();  // Arrow's Parquet reader uses the kernels to cast.
    FindColumns();
    FindGroups();
    properties_.set_pre_buffer(false);
    properties_.set_arrow_extensions_enabled(false);
    parquet::ArrowReaderProperties properties = properties_;
    for (int leaf : flat_leaves_)
      properties.set_read_dictionary(leaf, ReadsAsCodes(footer_, groups_, leaf));
    auto selective = std::make_unique<parquet::ParquetFileReader>();
    selective->Open(
        std::make_unique<SelectiveFile>(file, [this](int leaf) { return PagesOf(leaf); }));
    reader_ = Unwrap(parquet::arrow::FileReader::Make(arrow::default_memory_pool(),
                                                      std::move(selective), properties),
                     action_);
  }

  // A remote file's next row group is fetched while this one is decoded.
  void Read(const RowConsumer& consume) {
    Task<LoadedGroup> next;
    for (size_t i = 0; i < groups_.size(); ++i) {
      loaded_ = next.valid() ? next.Get() : Load(groups_[i]);
      if (i + 1 < groups_.size() && IsFetchedAtOnce(groups_[i + 1]))
        next = Async(Bound::kIo, [this, i] { return Load(groups_[i + 1]); });
      group_ = groups_[i];
      if (group_.bytes > kWholeGroupBytes && group_.rows > 1) {
        ReadLargeGroup(consume);
      } else {
        Deliver(ReadColumns(), loaded_.positions, consume);
      }
    }
  }

 private:
  static std::vector<int32_t> CountedFrom(int64_t first, std::span<const uint32_t> positions) {
    std::vector<int32_t> rows(positions.size());
    std::ranges::transform(positions, rows.begin(),
                           [&](uint32_t at) { return static_cast<int32_t>(at - first); });
    return rows;
  }

  void FindColumns() {
    const parquet::SchemaDescriptor& stored = *footer_.schema();
    std::map<int, int> column_of_id;
    for (int i = 0; i < stored.group_node()->field_count(); ++i)
      column_of_id[stored.group_node()->field(i)->field_id()] = i;
    for (const FieldPtr& field : schema_->fields()) {
      auto column = column_of_id.find(FieldId(*field));
      columns_.push_back(column == column_of_id.end() ? -1 : column->second);
      if (columns_.back() >= 0) present_columns_.push_back(columns_.back());
    }
    leaves_ = LeavesOf(footer_, present_columns_);
    // In a nested column, a page's count of values does not tell which rows it holds.
    std::ranges::copy_if(leaves_, std::back_inserter(flat_leaves_), [&](int leaf) {
      return stored.GetColumnRoot(leaf)->is_primitive() &&
             stored.Column(leaf)->max_repetition_level() == 0;
    });
  }

  void FindGroups() {
    for (auto [index, extent] : std::views::enumerate(file_.RowGroups())) {
      if (!extent.Rows().intersect(wanted_)) continue;
      WantedGroup group{{.first = extent.first, .rows = extent.rows}, static_cast<int>(index)};
      auto metadata = footer_.RowGroup(group.index);
      for (int leaf : leaves_)
        group.bytes += metadata->ColumnChunk(leaf)->total_uncompressed_size();
      groups_.push_back(group);
    }
  }

  // Otherwise each column is read just before it is decoded, which takes less memory.
  bool IsFetchedAtOnce(const WantedGroup& group) const {
    return is_remote_ && group.bytes <= kRowGroupBytes + (kRowGroupBytes / 4);
  }

  // Runs `read`, and adds the file's name to its failure.
  void NamingFile(const auto& read) const try { read(); } catch (const Error& error) {
    throw error.Within("cannot " + action_);
  }

  // Safe to call beside the other methods.
  LoadedGroup Load(const WantedGroup& group) const {
    RowSet here = group.Rows() & wanted_;
    LoadedGroup loaded{.positions = std::vector<uint32_t>(here.cardinality())};
    here.toUint32Array(loaded.positions.data());
    loaded.rows = CountedFrom(group.first, loaded.positions);
    if (!IsFetchedAtOnce(group)) return loaded;
    NamingFile([&] {
      auto pages = PageFetcher(file_, group.index, loaded.rows).Fetch(flat_leaves_);
      for (auto [leaf, runs] : std::views::zip(flat_leaves_, pages))
        loaded.pages[leaf] = std::move(runs);
    });
    return loaded;
  }

  std::unique_ptr<parquet::PageReader> PagesOf(int leaf) {
    if (!std::ranges::binary_search(flat_leaves_, leaf)) return nullptr;
    auto fetched = loaded_.pages.extract(leaf);
    if (!fetched && !fetcher_)
      fetcher_ = std::make_unique<PageFetcher>(file_, group_.index, loaded_.rows);
    std::vector<PageRun> runs =
        fetched ? std::move(fetched.mapped()) : fetcher_->Fetch({&leaf, 1}).front();
    return OpenSelectivePages(std::move(runs), *footer_.schema()->Column(leaf),
                              footer_.RowGroup(group_.index)->ColumnChunk(leaf)->compression(),
                              selection_);
  }

  void ReadLargeGroup(const RowConsumer& consume) const {
    ParquetInput input{
        .file = file_.input, .footer = file_.footer, .properties = properties_, .action = action_};
    std::span<const uint32_t> positions = loaded_.positions;
    int64_t first = group_.first;
    ReadRowGroupInBatches(input, group_.index, present_columns_, [&](const BatchPtr& batch) {
      int64_t begin = std::exchange(first, first + batch->num_rows());
      auto here = positions.first(std::ranges::lower_bound(positions, first) - positions.begin());
      if (here.empty()) return true;
      BatchPtr taken = Take(batch, CountedFrom(begin, here));
      arrow::ArrayVector columns;
      for (int next = 0; auto [column, field] : std::views::zip(columns_, schema_->fields()))
        columns.push_back(column >= 0 ? taken->column(next++)
                                      : Nulls(field->type(), taken->num_rows()));
      Deliver(std::move(columns), here, consume);
      positions = positions.subspan(here.size());
      return !positions.empty();
    });
  }

  // Casts the columns to their types in `schema_`, and passes them to `consume`. The cast expands
  // dictionaries, so a small row group can become many batches.
  void Deliver(arrow::ArrayVector columns, std::span<const uint32_t> positions,
               const RowConsumer& consume) const {
    auto deliver = [&](arrow::ArrayVector values, std::span<const uint32_t> own) {
      for (auto [column, field] : std::views::zip(values, schema_->fields()))
        column = Unwrap(Cast(column, field->type()), action_);
      consume(arrow::RecordBatch::Make(schema_, std::ssize(own), std::move(values)), own);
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

  arrow::ArrayVector ReadColumns() {
    std::unique_lock lock = LockIfVeryLarge(group_.bytes / group_.rows);
    arrow::ArrayVector columns;
    for (auto [column, field] : std::views::zip(columns_, schema_->fields())) {
      columns.push_back(column >= 0 ? ReadColumn(column)
                                    : Nulls(field->type(), std::ssize(loaded_.rows)));
    }
    fetcher_.reset();
    return columns;
  }

  ArrayPtr ReadColumn(int column) {
    std::span<const int32_t> rows = loaded_.rows;
    selection_.wanted = rows;
    selection_.decoded_at.clear();
    std::shared_ptr<arrow::ChunkedArray> chunks;
    arrow::Status status;
    NamingFile([&] { status = reader_->RowGroup(group_.index)->Column(column)->Read(&chunks); });
    Check(status, action_);
    ArrayPtr values = chunks->num_chunks() == 1
                          ? chunks->chunk(0)
                          : Unwrap(arrow::Concatenate(chunks->chunks()), action_);
    std::span<const int32_t> places = selection_.decoded_at.empty() ? rows : selection_.decoded_at;
    if (places.size() != rows.size() || places.back() >= values->length())
      throw Error(ErrorKind::kInvalidInput, std::format("cannot {}: a column ends early", action_));
    return values->length() == std::ssize(rows) ? values : Take(values, places);
  }

  const ParquetFile& file_;
  const parquet::FileMetaData& footer_;
  const SchemaPtr& schema_;
  const RowSet& wanted_;
  std::string action_ = "read " + file_.location;
  bool is_remote_ = IsRemote(file_.location);
  std::vector<int> columns_;          // For each field, its index in the file, or -1.
  std::vector<int> present_columns_;  // The same without the -1s.
  std::vector<int> leaves_;
  std::vector<int> flat_leaves_;
  std::vector<WantedGroup> groups_;
  parquet::ArrowReaderProperties properties_;
  std::unique_ptr<parquet::arrow::FileReader> reader_;

  // The row group and the column that are being read.
  WantedGroup group_;
  LoadedGroup loaded_;
  std::unique_ptr<PageFetcher> fetcher_;
  PageSelection selection_;
};

}  // namespace

RowSet AllRows(int64_t count) {
  RowSet rows;
  rows.addRange(0, count);
  return rows;
}

std::map<std::string, int> ReadParquetColumns(const Storage& storage, const std::string& location,
                                              std::optional<int64_t> size) {
  ParquetFile file = ParquetFile::Open(storage, location, size);
  const parquet::schema::GroupNode& root = *file.footer->schema()->group_node();
  std::map<std::string, int> columns;
  for (int i = 0; i < root.field_count(); ++i)
    columns[root.field(i)->name()] = root.field(i)->field_id();
  return columns;
}

void ReadParquetRows(const Storage& storage, const std::string& location, const SchemaPtr& schema,
                     const RowSet& wanted, const RowConsumer& consume,
                     std::optional<int64_t> size) {
  if (wanted.isEmpty()) return;
  ReadParquetRows(ParquetFile::Open(storage, location, size), schema, wanted, consume);
}

void ReadParquetRows(const ParquetFile& file, const SchemaPtr& schema, const RowSet& wanted,
                     const RowConsumer& consume) {
  if (wanted.isEmpty()) return;
  file.RequireRows(wanted);
  file.Reading([&] { RowReader(file, schema, wanted).Read(consume); });
}

}  // namespace tarn
