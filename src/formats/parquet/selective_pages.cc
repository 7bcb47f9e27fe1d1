#include "formats/parquet/selective_pages.h"

#include <arrow/io/memory.h>
#include <parquet/column_page.h>

#include <algorithm>
#include <optional>

#include "core/error.h"
#include "formats/parquet/page_decompressor.h"
#include "formats/parquet/page_header.h"
#include "formats/parquet/parquet_page.h"

namespace tarn {
namespace {

// A page is reduced to its wanted rows if at most one row in this many is wanted.
constexpr int64_t kSparseRows = 3;

std::optional<PageShape> ShapeOf(const parquet::ColumnDescriptor& column, const PageHeader& page) {
  using Encoding = parquet::Encoding;
  using Values = PageShape::Values;
  PageShape shape{.nullable = column.max_definition_level() > 0};
  if (shape.nullable && page.definition_encoding != Encoding::RLE) return std::nullopt;
  parquet::Type::type type = column.physical_type();
  shape.width = type == parquet::Type::FIXED_LEN_BYTE_ARRAY ? column.type_length()
                                                            : parquet::GetTypeByteSize(type);
  bool is_integer = type == parquet::Type::INT32 || type == parquet::Type::INT64;
  bool is_fixed = type != parquet::Type::BOOLEAN && type != parquet::Type::BYTE_ARRAY;
  if (page.encoding == Encoding::RLE_DICTIONARY || page.encoding == Encoding::PLAIN_DICTIONARY) {
    shape.values = Values::kCodes;
  } else if (page.encoding == Encoding::PLAIN) {
    if (!is_fixed) shape.values = type == parquet::Type::BOOLEAN ? Values::kBits : Values::kSized;
  } else if (page.encoding == Encoding::DELTA_BINARY_PACKED && is_integer) {
    shape.values = Values::kDeltas;
  } else if (page.encoding == Encoding::BYTE_STREAM_SPLIT && is_fixed) {
    shape.values = Values::kSplit;
  } else {
    return std::nullopt;
  }
  return shape;
}

class SelectivePages final : public parquet::PageReader {
 public:
  SelectivePages(std::vector<PageRun> runs, const parquet::ColumnDescriptor& column,
                 arrow::Compression::type codec, PageSelection& selection)
      : runs_(std::move(runs)), column_(column), page_(codec), selection_(selection) {
    selection_.decoded_at.reserve(selection_.wanted.size());
  }

  // The result is valid until the next call.
  std::shared_ptr<parquet::Page> NextPage() override {
    while (selection_.decoded_at.size() < selection_.wanted.size() && FindUnreadBytes()) {
      PageHeader header = ReadPageHeader(
          {.file = input_, .offset = offset_, .bytes = std::ssize(stored_) - offset_});
      std::string_view body =
          stored_.substr(offset_ + header.header_bytes, header.compressed_bytes);
      offset_ += header.header_bytes + header.compressed_bytes;
      if (header.type == parquet::PageType::DICTIONARY_PAGE) {
        page_.Start({}, body, header.uncompressed_bytes, true);
        return std::make_shared<parquet::DictionaryPage>(WholePage(), header.values,
                                                         header.encoding);
      }
      bool has_rows = header.type == parquet::PageType::DATA_PAGE ||
                      header.type == parquet::PageType::DATA_PAGE_V2;
      if (has_rows && ChooseRows(header.values)) return DataPageOf(header, body);
    }
    return nullptr;
  }

  void set_max_page_header_size(uint32_t) override {}

 private:
  // Moves to the next run if this one is used up. Returns false after the last.
  bool FindUnreadBytes() {
    while (offset_ == std::ssize(stored_)) {
      if (next_run_ == runs_.size()) return false;
      const PageRun& run = runs_[next_run_++];
      input_ = std::make_shared<arrow::io::BufferReader>(run.bytes);
      stored_ = std::string_view(*run.bytes);
      offset_ = 0;
      passed_ = run.first_row;
    }
    return true;
  }

  // Sets `rows_` for the next data page. Returns whether it has any.
  bool ChooseRows(int32_t values) {
    int64_t first = std::exchange(passed_, passed_ + values);
    auto rest = selection_.wanted.subspan(selection_.decoded_at.size());
    if (rest.front() < first) ThrowDamagedPage();
    rows_.assign(rest.begin(), std::ranges::lower_bound(rest, passed_));
    for (int32_t& row : rows_) row -= static_cast<int32_t>(first);
    return !rows_.empty();
  }

  // A version 2 page becomes one of version 1, which has the size of its levels before them.
  void StartDataPage(const PageHeader& header, std::string_view body) {
    std::string levels;
    if (header.type == parquet::PageType::DATA_PAGE_V2 && column_.max_definition_level() > 0) {
      levels.assign(reinterpret_cast<const char*>(&header.definition_bytes), sizeof(int32_t));
      levels += body.substr(header.repetition_bytes, header.definition_bytes);
    }
    int32_t level_bytes = header.repetition_bytes + header.definition_bytes;
    page_.Start(levels, body.substr(level_bytes), header.uncompressed_bytes - level_bytes,
                header.is_compressed);
  }

  std::shared_ptr<parquet::Page> DataPageOf(const PageHeader& header, std::string_view body) {
    StartDataPage(header, body);
    auto make = [&](const std::shared_ptr<arrow::Buffer>& bytes, size_t values,
                    parquet::Encoding::type encoding) {
      decoded_ += static_cast<int32_t>(values);
      return std::make_shared<parquet::DataPageV1>(bytes, values, encoding,
                                                   header.definition_encoding,
                                                   header.repetition_encoding, bytes->size());
    };
    std::optional<PageShape> shape = ShapeOf(column_, header);
    if (!shape || std::ssize(rows_) * kSparseRows > header.values) {
      for (int32_t row : rows_) selection_.decoded_at.push_back(decoded_ + row);
      return make(WholePage(), header.values, header.encoding);
    }
    for (int32_t i = 0; i < std::ssize(rows_); ++i) selection_.decoded_at.push_back(decoded_ + i);
    return make(
        arrow::Buffer::FromString(Thin(*shape, header.values)), rows_.size(),
        shape->values == PageShape::Values::kCodes ? header.encoding : parquet::Encoding::PLAIN);
  }

  // Guesses how far into the page the last wanted row lies, as if all values had the same size.
  std::string Thin(const PageShape& shape, int32_t values) {
    int64_t guess = (page_.size() * (rows_.back() + 1) / values) + (page_.size() / 16);
    if (shape.values == PageShape::Values::kSplit) guess = page_.size();
    std::string_view start = page_.First(guess);
    try {
      return ThinPage(shape, start, rows_);
    } catch (const Error&) {
      if (std::ssize(start) == page_.size()) throw;
    }
    return ThinPage(shape, page_.First(page_.size()), rows_);
  }

  std::shared_ptr<arrow::Buffer> WholePage() {
    return std::make_shared<arrow::Buffer>(page_.First(page_.size()));
  }

  std::vector<PageRun> runs_;
  size_t next_run_ = 0;
  std::string_view stored_;                         // The current run.
  std::shared_ptr<arrow::io::BufferReader> input_;  // The same bytes, as a file.
  int64_t offset_ = 0;                              // Of the next page, within the run.
  const parquet::ColumnDescriptor& column_;
  PageDecompressor page_;
  PageSelection& selection_;
  std::vector<int32_t> rows_;  // The wanted rows of the last page, counted from its start.
  int64_t passed_ = 0;         // The first row of the next page.
  int32_t decoded_ = 0;        // The number of rows that have been given to Arrow.
};

}  // namespace

std::unique_ptr<parquet::PageReader> OpenSelectivePages(std::vector<PageRun> runs,
                                                        const parquet::ColumnDescriptor& column,
                                                        arrow::Compression::type codec,
                                                        PageSelection& selection) {
  return std::make_unique<SelectivePages>(std::move(runs), column, codec, selection);
}

}  // namespace tarn
