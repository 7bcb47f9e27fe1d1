#include "formats/parquet/encoding/chunk_writer.h"

#include <parquet/size_statistics.h>

#include <array>
#include <bit>
#include <map>

#include "core/error.h"
#include "core/limits.h"
#include "formats/parquet/encoding/bit_packing.h"

namespace tarn::encoding {
namespace {

using parquet::Encoding;

constexpr int64_t kSampleRows = 1024;
constexpr int64_t kSampleBytes = 16 * kMegabyte;
constexpr int64_t kDictionaryBytes = 256 * kKilobyte;
// A page or a column chunk with a longer bound has none.
constexpr size_t kLongestBoundBytes = 4 * kKilobyte;
// The levels of a nested column take memory even where there are no values.
constexpr int64_t kPageLevels = 256 * kKilobyte;
// The memory that a column keeps from one page to the next.
constexpr int64_t kKeptPageBytes = 8 * kPageBytes;

// Whether a sample has few enough distinct values for a dictionary. Building a dictionary only to
// abandon it costs more than the rest of a column's encoding.
bool HasFewValues(const PlainType& type, const arrow::Array& values) {
  if (type.kind == PlainType::Kind::kBool || arrow::is_nested(values.type_id()) ||
      values.type_id() == arrow::Type::NA) {
    return false;
  }
  ByteBuffer plain;
  int64_t step = std::max<int64_t>(1, values.length() / kSampleRows);
  for (int64_t row = 0; row < values.length() && plain.size() < kSampleBytes; row += step) {
    if (type.width > 0 || As<arrow::BinaryArray>(values).value_length(row) < kBatchBytes)
      AppendPlain(type, values, row, row + 1, plain);
  }
  ValueDictionary dictionary(type);
  std::vector<uint32_t> codes;
  dictionary.Encode(plain, codes);
  return dictionary.size() * 2 <= codes.size() + 1;
}

// A PageHeader in Thrift's compact protocol. `details` are the first fields of the struct that is
// specific to the page's type. The numbers of the fields are those of parquet.thrift.
std::string EncodePageHeader(parquet::PageType::type type, int64_t uncompressed_bytes,
                             int64_t compressed_bytes, std::initializer_list<int64_t> details) {
  constexpr int kI32 = 5;
  constexpr int kStruct = 12;
  std::array<char, 64> header{};
  char* end = header.data();
  auto put_numbers = [&](std::initializer_list<int64_t> numbers) {
    for (int64_t number : numbers) {
      if (!std::in_range<int32_t>(number))
        throw Error(ErrorKind::kInvalidInput, "a value is too large for a Parquet page");
      *end++ = (1 << 4) | kI32;  // The high bits count from the previous field.
      end = PutVarint(number << 1, end);
    }
  };
  put_numbers({type, uncompressed_bytes, compressed_bytes});
  int details_field = type == parquet::PageType::DATA_PAGE ? 5 : 7;
  *end++ = static_cast<char>(((details_field - 3) << 4) | kStruct);
  put_numbers(details);
  return {header.data(), end + 2};  // A zero ends each of the two structs.
}

void AppendBooleans(const ByteBuffer& bytes, ByteBuffer& out) {
  std::span values(reinterpret_cast<const uint8_t*>(bytes.view().data()), bytes.view().size());
  char* end = out.Reserve(bytes.size() / 8);
  for (size_t at = 0; at < values.size(); at += kGroupNumbers)
    end = PutGroup(values.subspan(at, std::min(kGroupNumbers, values.size() - at)), 1, end);
  out.ExtendTo(end);
}

}  // namespace

ChunkWriter::ChunkWriter(LeafPath path, const parquet::ColumnDescriptor& column,
                         const arrow::Array& sample, ByteBuffer& compressed)
    : column_(column),
      type_(PlainType::Of(column)),
      wants_dictionary_(HasFewValues(type_, sample)),
      compressed_(compressed),
      compressor_(type_),
      levels_(std::move(path), column) {
  StartChunk();
}

void ChunkWriter::Append(const arrow::Array& column, int64_t begin, int64_t end) {
  while (begin < end) {
    int64_t rows = std::min(end - begin, kPageRows - page_rows_);
    levels_.Append(column, begin, begin + rows,
                   [this](const arrow::Array& leaf, int64_t first, int64_t last) {
                     AppendPlain(type_, leaf, first, last, plain_);
                   });
    begin += rows;
    page_rows_ += rows;
    if (chunk_.dictionary) {
      chunk_.dictionary->Encode(plain_, codes_);
      plain_.Clear(kKeptPageBytes);
      if (chunk_.dictionary->plain().size() >= kDictionaryBytes) EndDictionary();
    }
    if (page_rows_ >= kPageRows || plain_.size() >= kPageBytes || levels_.count() >= kPageLevels)
      EndPage();
  }
}

void ChunkWriter::AppendLargeRow(const arrow::Array& column, int64_t row) {
  Invariant(chunk_.rows + page_rows_ == 0, "a large row starts its row group");
  chunk_.dictionary.reset();
  Append(column, row, row + 1);
  EndPage();
}

int64_t ChunkWriter::FinishChunk(arrow::io::OutputStream& output,
                                 parquet::ColumnChunkMetaDataBuilder& metadata,
                                 parquet::PageIndexBuilder& index, int leaf) {
  if (chunk_.dictionary) EndDictionary();
  EndPage();

  int64_t start = Unwrap(output.Tell());
  int64_t position = start;
  int64_t uncompressed_bytes = 0;
  auto write = [&](const Page& page) {
    Check(output.Write(page.header));
    Check(output.Write(compressed_.view().substr(page.offset, page.compressed_bytes)));
    position += std::ssize(page.header) + page.compressed_bytes;
    uncompressed_bytes += std::ssize(page.header) + page.uncompressed_bytes;
  };
  if (chunk_.dictionary_page) write(*chunk_.dictionary_page);
  int64_t data_start = position;

  bool is_ordered = column_.sort_order() != parquet::SortOrder::UNKNOWN;
  parquet::OffsetIndexBuilder& offsets = *index.GetOffsetIndexBuilder(leaf);
  parquet::ColumnIndexBuilder* bounds = is_ordered ? index.GetColumnIndexBuilder(leaf) : nullptr;
  for (const Page& page : chunk_.pages) {
    int64_t offset = position;
    write(page);
    offsets.AddPage(offset, static_cast<int32_t>(position - offset), page.first_row);
    if (bounds) bounds->AddPage(page.statistics, {});
  }
  offsets.Finish(0);
  if (bounds) {
    bounds->Finish();
    metadata.SetStatistics(StatisticsOf(BoundsOf(type_, chunk_.page_bounds, kLongestBoundBytes + 1),
                                        chunk_.levels, chunk_.nulls));
  }

  bool coded = chunk_.dictionary_page.has_value();
  int32_t plain_pages = static_cast<int32_t>(chunk_.pages.size()) - chunk_.coded_pages;
  std::map<Encoding::type, int32_t> dictionary_encodings;
  std::map<Encoding::type, int32_t> data_encodings;
  if (coded) dictionary_encodings[Encoding::PLAIN] = 1;
  if (coded) data_encodings[Encoding::RLE_DICTIONARY] = chunk_.coded_pages;
  if (plain_pages > 0) data_encodings[Encoding::PLAIN] = plain_pages;
  metadata.Finish(chunk_.levels, coded ? start : 0, /*index_page_offset=*/-1, data_start,
                  position - start, uncompressed_bytes, coded,
                  /*dictionary_fallback=*/coded && plain_pages > 0, dictionary_encodings,
                  data_encodings);
  StartChunk();
  return uncompressed_bytes;
}

void ChunkWriter::StartChunk() {
  chunk_ = {};
  if (wants_dictionary_) chunk_.dictionary.emplace(type_);
}

void ChunkWriter::EndPage() {
  if (page_rows_ == 0) return;
  if (chunk_.dictionary) chunk_.dictionary->TakeRecent(plain_);
  // A bound that is one byte too long is enough to tell whether the chunk's bound is too long.
  std::optional<Bounds> bounds = BoundsOf(type_, plain_, kLongestBoundBytes + 1);
  if (bounds) {
    AppendPlain(type_, bounds->min, chunk_.page_bounds);
    AppendPlain(type_, bounds->max, chunk_.page_bounds);
  }
  int64_t levels = levels_.count();
  Page page{.offset = compressed_.size(),
            .first_row = chunk_.rows,
            .statistics = StatisticsOf(std::move(bounds), levels, levels_.nulls())};
  chunk_.rows += std::exchange(page_rows_, 0);
  chunk_.levels += levels;
  chunk_.nulls += levels_.nulls();

  ByteBuffer packed;
  levels_.Flush(packed);
  if (chunk_.dictionary) {
    int bits = std::bit_width(std::max<size_t>(chunk_.dictionary->size(), 2) - 1);
    packed.Append(std::string(1, static_cast<char>(bits)));
    AppendHybrid<uint32_t>(codes_, bits, packed);
    codes_.clear();
    ++chunk_.coded_pages;
  } else if (type_.kind == PlainType::Kind::kBool) {
    AppendBooleans(plain_, packed);
  }
  if (chunk_.dictionary || type_.kind == PlainType::Kind::kBool) {
    page.uncompressed_bytes = packed.size();
    CompressBySearch(packed.view(), compressed_);
  } else {
    plain_.Prepend(packed.view());
    page.uncompressed_bytes = plain_.size();
    compressor_.Compress(plain_, packed.size(), compressed_);
  }
  plain_.Clear(kKeptPageBytes);

  page.compressed_bytes = compressed_.size() - page.offset;
  page.header =
      EncodePageHeader(parquet::PageType::DATA_PAGE, page.uncompressed_bytes, page.compressed_bytes,
                       {levels, chunk_.dictionary ? Encoding::RLE_DICTIONARY : Encoding::PLAIN,
                        Encoding::RLE, Encoding::RLE});
  chunk_.pages.push_back(std::move(page));
}

// The rest of the chunk, if there is any, is plain.
void ChunkWriter::EndDictionary() {
  EndPage();
  const ValueDictionary& dictionary = *chunk_.dictionary;
  Page page{.offset = compressed_.size(), .uncompressed_bytes = dictionary.plain().size()};
  CompressBySearch(dictionary.plain().view(), compressed_);
  page.compressed_bytes = compressed_.size() - page.offset;
  page.header = EncodePageHeader(parquet::PageType::DICTIONARY_PAGE, page.uncompressed_bytes,
                                 page.compressed_bytes, {std::ssize(dictionary), Encoding::PLAIN});
  chunk_.dictionary_page = std::move(page);
  chunk_.dictionary.reset();
}

parquet::EncodedStatistics ChunkWriter::StatisticsOf(std::optional<Bounds> bounds, int64_t levels,
                                                     int64_t nulls) const {
  parquet::EncodedStatistics statistics;
  statistics.set_null_count(nulls);
  statistics.all_null_value = nulls == levels;
  statistics.set_is_signed(column_.sort_order() == parquet::SortOrder::SIGNED);
  if (bounds && std::max(bounds->min.size(), bounds->max.size()) <= kLongestBoundBytes) {
    statistics.set_min(std::move(bounds->min)).set_max(std::move(bounds->max));
    statistics.is_min_value_exact = statistics.is_max_value_exact = true;
  }
  return statistics;
}

}  // namespace tarn::encoding
