#include "formats/parquet/small_pages.h"

#include <arrow/io/memory.h>
#include <arrow/util/io_util.h>
#include <fcntl.h>
#include <parquet/column_page.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <vector>

#include "clients/file_descriptor.h"
#include "core/arrow.h"
#include "core/crypto.h"
#include "core/error.h"
#include "core/limits.h"
#include "formats/parquet/column_chunks.h"
#include "formats/parquet/page_header.h"
#include "formats/parquet/parquet_page.h"

namespace tarn {
namespace {

using parquet::Encoding;
using parquet::PageType;

constexpr int kLengthBytes = 4;

bool HasCodes(Encoding::type encoding) {
  return encoding == Encoding::PLAIN_DICTIONARY || encoding == Encoding::RLE_DICTIONARY;
}

FileRange RangeOf(const std::shared_ptr<arrow::io::RandomAccessFile>& file,
                  const parquet::ColumnChunkMetaData& chunk) {
  int64_t start = ChunkOffset(chunk);
  int64_t rest = Unwrap(file->GetSize()) - start;
  if (start < 0 || rest < 0) ThrowDamagedPage();
  // Old writers state too small a size for the chunk. So the range runs to the end of the file, and
  // the count of values tells where the chunk ends.
  return {.file = file, .offset = start, .bytes = rest};
}

// The compressed part of the page at the start of `page`.
PageStream OpenBody(const FileRange& page, const PageHeader& header,
                    arrow::Compression::type codec) {
  int64_t levels = int64_t{header.repetition_bytes} + header.definition_bytes;
  bool is_plain = !header.is_compressed || header.compressed_bytes == levels;
  return PageStream({.file = page.file,
                     .offset = page.offset + header.header_bytes + levels,
                     .bytes = header.compressed_bytes - levels},
                    is_plain ? arrow::Compression::UNCOMPRESSED : codec,
                    header.uncompressed_bytes - levels);
}

void AppendLittleEndian(uint32_t number, size_t bytes, std::string& out) {
  out.append(reinterpret_cast<const char*>(&number), bytes);
}

// Copies a length-prefixed value, including its length.
void AppendWithLength(PageStream& body, const PageHeader& header, std::string& out) {
  uint32_t length = body.LittleEndian(kLengthBytes);
  if (std::cmp_greater(length, header.uncompressed_bytes)) ThrowDamagedPage();
  AppendLittleEndian(length, kLengthBytes, out);
  if (length > kMegabyte) out.reserve(out.size() + length);
  body.AppendTo(out, length);
}

// A large dictionary in a temporary file. The column may be one that is to be hashed or blocked,
// whose values must not reach a disk. So they are encrypted, with a key that exists only in this
// object.
class SpilledDictionary {
 public:
  SpilledDictionary(PageStream body, const PageHeader& header) {
    std::string path = std::filesystem::temp_directory_path() / "tarn-dictionary-XXXXXX";
    file_ = FileDescriptor(mkostemp(path.data(), O_CLOEXEC));
    if (!file_) throw SystemError(errno, "create " + path);
    unlink(path.c_str());
    std::string value;
    for (int32_t i = 0; i < header.values; ++i) {
      value.clear();
      AppendWithLength(body, header, value);
      std::string sealed = Seal(key_, "", value);
      Check(arrow::internal::FileWrite(file_.get(), reinterpret_cast<const uint8_t*>(sealed.data()),
                                       std::ssize(sealed)),
            "write " + path);
      offsets_.push_back(offsets_.back() + std::ssize(sealed));
    }
  }

  // Appends the value with this index, prefixed by its length.
  void Append(size_t code, std::string& out) const {
    if (code + 1 >= offsets_.size()) ThrowDamagedPage();
    std::string sealed(offsets_[code + 1] - offsets_[code], '\0');
    Unwrap(arrow::internal::FileReadAt(file_.get(), reinterpret_cast<uint8_t*>(sealed.data()),
                                       offsets_[code], std::ssize(sealed)),
           "read a temporary file");
    std::optional<std::string> value = Unseal(key_, "", sealed);
    if (!value) throw Error(ErrorKind::kTransient, "a temporary file has been damaged");
    out += *value;
  }

 private:
  Secret key_{RandomHex(64)};
  FileDescriptor file_;
  std::vector<int64_t> offsets_{0};
};

// The repetition or definition levels of a page, handed on one at a time.
class PageLevels {
 public:
  explicit PageLevels(int16_t max_level)
      : max_level_(max_level), bits_(std::bit_width(static_cast<uint16_t>(max_level))) {}

  void ReadVersion1(PageStream& body, const PageHeader& header, Encoding::type encoding) {
    if (max_level_ == 0) return;
    if (encoding == Encoding::RLE) {
      AppendWithLength(body, header, bytes_);
    } else {
      body.AppendTo(bytes_, ((int64_t{header.values} * bits_) + 7) / 8);
    }
    decoder_.SetData(encoding, max_level_, header.values, data(),
                     static_cast<int32_t>(bytes_.size()));
  }

  void ReadVersion2(PageStream& levels, const PageHeader& header, int32_t bytes) {
    levels.AppendTo(bytes_, bytes);
    if (max_level_ > 0) decoder_.SetDataV2(bytes, max_level_, header.values, data());
  }

  // Copies the next level to the new page. Returns true if it is the maximum level.
  bool Take() {
    if (max_level_ == 0) return true;
    int16_t level = 0;
    if (decoder_.Decode(1, &level) != 1) ThrowDamagedPage();
    taken_ += kRunOfOne;
    AppendLittleEndian(level, (bits_ + 7) / 8, taken_);
    return level == max_level_;
  }

  // The levels taken since the last call, encoded as in a version 1 page.
  std::string Finish() {
    std::string levels;
    if (max_level_ > 0) AppendLittleEndian(taken_.size(), kLengthBytes, levels);
    return levels + std::exchange(taken_, {});
  }

 private:
  const uint8_t* data() const { return reinterpret_cast<const uint8_t*>(bytes_.data()); }

  int16_t max_level_;
  int bits_;
  std::string bytes_;
  parquet::LevelDecoder decoder_;
  std::string taken_;
};

// Splits one data page into small plain pages.
class PageSplitter {
 public:
  // `dictionary` is null unless the page is dictionary-encoded.
  PageSplitter(const FileRange& page, const PageHeader& header, arrow::Compression::type codec,
               const parquet::ColumnDescriptor& column, const SpilledDictionary* dictionary)
      : header_(header),
        body_(OpenBody(page, header, codec)),
        repetitions_(column.max_repetition_level()),
        definitions_(column.max_definition_level()),
        dictionary_(dictionary),
        left_(header.values) {
    int64_t levels = int64_t{header.repetition_bytes} + header.definition_bytes;
    if (header.type == PageType::DATA_PAGE) {
      repetitions_.ReadVersion1(body_, header, header.repetition_encoding);
      definitions_.ReadVersion1(body_, header, header.definition_encoding);
    } else {
      PageStream plain(
          {.file = page.file, .offset = page.offset + header.header_bytes, .bytes = levels});
      repetitions_.ReadVersion2(plain, header, header.repetition_bytes);
      definitions_.ReadVersion2(plain, header, header.definition_bytes);
    }
    int64_t rest = header.uncompressed_bytes - levels - body_.position();
    if (!dictionary || rest <= 0) return;
    uint8_t bits = body_.Byte();
    body_.AppendTo(code_bytes_, rest - 1);
    codes_.emplace(code_bytes_, bits);
  }

  // The next small page, or null after the last.
  std::shared_ptr<parquet::Page> Next() {
    if (left_ == 0) return nullptr;
    std::string values;
    int32_t count = 0;
    for (; count < std::min<int64_t>(left_, kPageRows) && std::ssize(values) < kPageBytes;
         ++count) {
      repetitions_.Take();
      if (!definitions_.Take()) continue;
      if (!dictionary_) {
        AppendWithLength(body_, header_, values);
      } else if (codes_) {
        dictionary_->Append(codes_->At(next_code_++), values);
      } else {
        ThrowDamagedPage();
      }
    }
    left_ -= count;
    auto page = arrow::Buffer::FromString(repetitions_.Finish() + definitions_.Finish() +
                                          std::as_const(values));
    return std::make_shared<parquet::DataPageV1>(page, count, Encoding::PLAIN, Encoding::RLE,
                                                 Encoding::RLE, page->size());
  }

 private:
  PageHeader header_;
  PageStream body_;
  PageLevels repetitions_;
  PageLevels definitions_;
  const SpilledDictionary* dictionary_;
  std::string code_bytes_;
  std::optional<HybridRuns> codes_;
  size_t next_code_ = 0;
  int32_t left_;
};

class SmallPages final : public parquet::PageReader {
 public:
  SmallPages(FileRange range, const parquet::FileMetaData& footer,
             const parquet::ColumnChunkMetaData& chunk, int leaf, int64_t page_bytes)
      : rest_(std::move(range)),
        column_(*footer.schema()->Column(leaf)),
        codec_(chunk.compression()),
        always_compressed_(footer.writer_version().VersionLt(
            parquet::ApplicationVersion::PARQUET_CPP_10353_FIXED_VERSION())),
        values_left_(chunk.num_values()),
        page_bytes_(page_bytes) {}

  std::shared_ptr<parquet::Page> NextPage() override {
    std::shared_ptr<parquet::Page> page = splitter_ ? splitter_->Next() : nullptr;
    while (!page && values_left_ > 0) page = ReadPage();
    return page;
  }

  void set_max_page_header_size(uint32_t /*size*/) override {}

 private:
  // Reads the next stored page. Returns null if that yields no page for the caller.
  std::shared_ptr<parquet::Page> ReadPage() {
    splitter_.reset();
    whole_.reset();
    PageHeader header = ReadPageHeader(rest_);
    header.is_compressed |= always_compressed_;
    FileRange page = rest_;
    page.bytes = header.header_bytes + header.compressed_bytes;
    rest_.offset += page.bytes;
    rest_.bytes -= page.bytes;

    bool is_large = header.uncompressed_bytes > page_bytes_ && PageStream::CanDecompress(codec_);
    bool has_codes = HasCodes(header.encoding);
    if (header.type != PageType::DICTIONARY_PAGE) {
      values_left_ -= header.values;
      if (has_codes ? dictionary_.has_value() : is_large && header.encoding == Encoding::PLAIN) {
        return splitter_.emplace(page, header, codec_, column_, has_codes ? &*dictionary_ : nullptr)
            .Next();
      }
    } else if (is_large) {
      dictionary_.emplace(OpenBody(page, header, codec_), header);
      return nullptr;
    }
    auto bytes = Unwrap(page.file->ReadAt(page.offset, page.bytes), "read a page");
    whole_ = Open(std::make_shared<arrow::io::BufferReader>(bytes), /*total_num_values=*/1, codec_,
                  parquet::default_reader_properties(), column_, always_compressed_);
    return whole_->NextPage();
  }

  FileRange rest_;
  const parquet::ColumnDescriptor& column_;
  arrow::Compression::type codec_;
  bool always_compressed_;  // Works around a fault in early versions of Arrow's writer.
  int64_t values_left_;
  int64_t page_bytes_;
  std::optional<SpilledDictionary> dictionary_;
  std::optional<PageSplitter> splitter_;
  std::unique_ptr<parquet::PageReader> whole_;  // Owns the memory of the last page.
};

}  // namespace

std::unique_ptr<parquet::PageReader> OpenSmallPages(
    const std::shared_ptr<arrow::io::RandomAccessFile>& file, const parquet::FileMetaData& footer,
    const parquet::ColumnChunkMetaData& chunk, int leaf, int64_t page_bytes) {
  return std::make_unique<SmallPages>(RangeOf(file, chunk), footer, chunk, leaf, page_bytes);
}

int64_t LongestInDictionary(const std::shared_ptr<arrow::io::RandomAccessFile>& file,
                            const parquet::ColumnChunkMetaData& chunk) {
  if (chunk.num_values() == 0 || std::ranges::none_of(chunk.encodings(), HasCodes)) return 0;
  FileRange range = RangeOf(file, chunk);
  PageHeader header = ReadPageHeader(range);
  if (header.type != PageType::DICTIONARY_PAGE) return 0;
  if (!PageStream::CanDecompress(chunk.compression())) return header.uncompressed_bytes;
  PageStream body = OpenBody(range, header, chunk.compression());
  uint32_t longest = 0;
  for (int32_t i = 0; i < header.values; ++i) {
    uint32_t length = body.LittleEndian(kLengthBytes);
    body.Skip(length);
    longest = std::max(longest, length);
  }
  return longest;
}

}  // namespace tarn
