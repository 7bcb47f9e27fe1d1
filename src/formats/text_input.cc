#include "formats/text_input.h"

#include <unicode/ucnv.h>

#include <array>
#include <format>

#include "formats/read_options.h"
#include "formats/records.h"

namespace tarn {
namespace {

constexpr size_t kBlockBytes = kBatchBytes;
// The first read is small, because most files are, and a whole block's memory would cost them more
// than their rows do.
constexpr size_t kFirstReadBytes = 16 * kKilobyte;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

using Converter = std::unique_ptr<UConverter, void (*)(UConverter*)>;

Converter OpenConverter(const char* encoding) {
  UErrorCode status = U_ZERO_ERROR;
  Converter converter(ucnv_open(encoding, &status), ucnv_close);
  ucnv_setToUCallBack(converter.get(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
  return converter;
}

// A buffer that begins with `start`, and has room for `more` bytes after it and for the padding.
std::shared_ptr<arrow::Buffer> AllocateText(std::string_view start, size_t more) {
  std::shared_ptr<arrow::Buffer> buffer =
      Unwrap(arrow::AllocateBuffer(static_cast<int64_t>(start.size() + more + kTextPadding)));
  start.copy(buffer->mutable_data_as<char>(), start.size());
  return buffer;
}

}  // namespace

HeldText HeldText::Join(std::string_view first, std::string_view second) {
  std::shared_ptr<arrow::Buffer> buffer = AllocateText(first, second.size());
  second.copy(buffer->mutable_data_as<char>() + first.size(), second.size());
  return {.owner = buffer, .view = {buffer->data_as<char>(), first.size() + second.size()}};
}

class TextInput::Decoder {
 public:
  explicit Decoder(const std::string& encoding)
      : from_(OpenConverter(encoding.c_str())), to_(OpenConverter("UTF-8")) {}

  // Empty input marks the end of the text. Returns false if the bytes are not valid in the
  // encoding.
  bool Decode(std::string_view bytes, std::string& text) {
    const char* source = bytes.data();
    UErrorCode status = U_BUFFER_OVERFLOW_ERROR;
    while (status == U_BUFFER_OVERFLOW_ERROR) {
      status = U_ZERO_ERROR;
      char* target = piece_.data();
      ucnv_convertEx(to_.get(), from_.get(), &target, piece_.end(), &source, bytes.end(),
                     pivot_.begin(), &pivot_source_, &pivot_target_, pivot_.end(), 0,
                     static_cast<UBool>(bytes.empty()), &status);
      text.append(piece_.data(), target);
    }
    return U_SUCCESS(status) != 0;
  }

 private:
  Converter from_;
  Converter to_;
  std::array<char, 16 * kKilobyte> piece_{};
  std::array<UChar, kKilobyte> pivot_{};
  UChar* pivot_source_ = pivot_.data();
  UChar* pivot_target_ = pivot_.data();
};

TextInput::TextInput(ByteReader read, std::string encoding)
    : read_(std::move(read)), encoding_(std::move(encoding)) {
  More();
}

TextInput::TextInput(std::string whole) : ended_(true) {
  size_t size = whole.size() + 1;
  auto owner = std::make_shared<std::string>(std::move(whole.append(1 + kTextPadding, '\n')));
  window_ = {.owner = owner, .view = {owner->data(), size}};
  if (text().starts_with(kByteOrderMark)) Consume(kByteOrderMark.size());
}

TextInput::~TextInput() = default;

bool TextInput::More() {
  if (ended_) return false;
  HeldText block = ReadBlock(decoder_ ? "" : text());
  bool is_first = !std::exchange(started_, true);
  if (is_first) {
    UErrorCode status = U_ZERO_ERROR;
    const char* marked = ucnv_detectUnicodeSignature(
        block.view.begin(), static_cast<int32_t>(block.view.size()), nullptr, &status);
    if (marked) encoding_ = marked;
    if (!encoding_.empty() && ucnv_compareNames(encoding_.c_str(), "UTF-8") != 0)
      decoder_ = std::make_unique<Decoder>(encoding_);
  }
  window_ = decoder_ ? Decode(text(), block.view) : std::move(block);
  is_unended_ = ended_ && !text().empty() && !text().ends_with('\n') && !text().ends_with('\r');
  if (ended_ && !text().ends_with('\n')) window_ = HeldText::Join(text(), "\n");
  if (is_first && text().starts_with(kByteOrderMark)) Consume(kByteOrderMark.size());
  return true;
}

void TextInput::RequireText() const {
  static constexpr auto kSignatures = std::to_array<std::array<std::string_view, 3>>(
      {{"\x1f\x8b", "compressed with gzip", "Add .gz to its name."},
       {"\x28\xb5\x2f\xfd", "compressed with Zstandard", "Add .zst to its name."},
       {"PK\x03\x04", "a zip archive or a workbook", "End its name with .zip or .xlsx."}});
  for (const auto& [signature, kind, hint] : kSignatures) {
    if (text().starts_with(signature))
      throw Error(ErrorKind::kInvalidInput, std::format("it is {}", kind), std::string(hint));
  }
  if (!text().substr(0, text().find_first_of("\r\n")).contains('\0')) return;
  throw Error(ErrorKind::kInvalidInput, "it is not text in UTF-8",
              std::format("Set {} or {}.", OptionName("file_format"), OptionName("encoding")));
}

// Returns `before` followed by the next block's bytes, and sets `ended_`.
HeldText TextInput::ReadBlock(std::string_view before) {
  HeldText block{.view = before};
  size_t full = before.size() + kBlockBytes;
  size_t room = started_ ? full : kFirstReadBytes;
  for (; !ended_ && block.view.size() < full; room = full) {
    size_t size = block.view.size();
    std::shared_ptr<arrow::Buffer> buffer = AllocateText(block.view, room - size);
    std::span<char> space = buffer->mutable_span_as<char>().first(room);
    for (size_t got = 1; got > 0 && size < room; size += got) got = read_(space.subspan(size));
    block = {.owner = buffer, .view = {space.data(), size}};
    ended_ = size < room;
  }
  return block;
}

HeldText TextInput::Decode(std::string_view before, std::string_view bytes) {
  std::string decoded;
  if (!decoder_->Decode(bytes, decoded) ||
      (ended_ && !bytes.empty() && !decoder_->Decode(bytes.substr(0, 0), decoded))) {
    throw Error(ErrorKind::kInvalidInput, std::format("it is not in {}", encoding_),
                std::format("Correct {}.", OptionName("encoding")));
  }
  return HeldText::Join(before, decoded);
}

bool IsKnownEncoding(const std::string& name) { return OpenConverter(name.c_str()) != nullptr; }

int64_t CountLineBreaks(std::string_view text) {
  int64_t count = 0;
  for (size_t i = text.find('\r'); i != std::string_view::npos; i = text.find('\r', i + 1)) ++count;
  for (size_t i = text.find('\n'); i != std::string_view::npos; i = text.find('\n', i + 1))
    count += i == 0 || text[i - 1] != '\r' ? 1 : 0;
  return count;
}

}  // namespace tarn
