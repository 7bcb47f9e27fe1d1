#include "formats/inference/parsed_column.h"

#include <bit>

#include "core/text.h"
#include "core/time.h"
#include "formats/inference/plain_number.h"

namespace tarn {
namespace {

constexpr int64_t kLeastRowsToParse = 32;
constexpr uint32_t kPlainNumbers = kSmallInteger | kLong | kFraction;

// What a Survey may learn from a number, one bit each. The bits together are the number's form.
constexpr unsigned kFormNegative = 1U << 0U;
constexpr unsigned kFormFinalZero = 1U << 1U;
constexpr unsigned kFormFraction = 1U << 2U;
constexpr unsigned kFormLong = 1U << 3U;
// For an integer, that it is zero. For a fraction, that its point may group thousands: 1.234.
constexpr unsigned kFormSpecial = 1U << 4U;

class ColumnParser {
 public:
  explicit ColumnParser(const RawColumn& column)
      : texts_(As<arrow::StringArray>(*column.values)),
        parsed_{.texts = column.values, .spelling = column.spelling} {}

  std::shared_ptr<const ParsedColumn> Parse() {
    int64_t row = 0;
    while (texts_.IsNull(row)) ++row;
    Kind kind = ReadCell(texts_.GetView(row), parsed_.spelling, {}).kind;
    if (kind == kBoolean) {
      ParseBooleans();
    } else if ((kind & kPlainNumbers) != 0) {
      ParseNumbers();
    } else if ((kind & (kDate | kTimestamp | kTimestampTz)) != 0) {
      ParseMoments();
    }
    return parsed_.values ? std::make_shared<ParsedColumn>(std::move(parsed_)) : nullptr;
  }

 private:
  // Calls `read` with each row that is not null and its text, until it returns false.
  [[gnu::always_inline]] bool ReadAll(const auto& read) const {
    const int32_t* offsets = texts_.raw_value_offsets();
    const char* chars = reinterpret_cast<const char*>(texts_.raw_data());
    for (int32_t row = 0, rows = static_cast<int32_t>(texts_.length()); row < rows; ++row) {
      std::string_view text(chars + offsets[row], chars + offsets[row + 1]);
      if (text.empty() ? texts_.IsValid(row) : !read(row, text)) return false;
    }
    return true;
  }

  // Keeps the row as an example if its form, which is one bit, is not among those `seen`.
  void NoteForm(int32_t row, uint32_t form, uint32_t& seen) {
    if ((seen & form) != 0) [[likely]]
      return;
    seen |= form;
    parsed_.examples.push_back(row);
  }

  template <typename Value>
  std::span<Value> Allocate() {
    buffer_ = Unwrap(arrow::AllocateBuffer(texts_.length() * int64_t{sizeof(Value)}));
    std::span<Value> values = buffer_->mutable_span_as<Value>();
    if (texts_.null_count() > 0) std::ranges::fill(values, 0);
    return values;
  }

  void Finish(uint32_t kinds) {
    TypePtr type = Evidence{.kinds = kinds}.Type();
    if (type->id() == arrow::Type::STRING) return;
    parsed_.values = arrow::MakeArray(arrow::ArrayData::Make(
        type, texts_.length(), {texts_.null_bitmap(), buffer_}, texts_.null_count()));
  }

  void ParseBooleans() {
    buffer_ = Unwrap(arrow::AllocateEmptyBitmap(texts_.length()));
    uint8_t* bits = buffer_->mutable_data();
    uint32_t kinds = 0;
    bool is_whole = ReadAll([&](int32_t row, std::string_view text) {
      Cell cell = ReadBoolean(text);
      arrow::bit_util::SetBitTo(bits, row, cell.integer != 0);
      NoteForm(row, cell.kind, kinds);
      return cell.kind == kBoolean;
    });
    if (is_whole) Finish(kinds);
  }

  void ParseMoments() {
    std::span<int64_t> micros = Allocate<int64_t>();
    uint32_t kinds = 0;
    bool is_whole = ReadAll([&](int32_t row, std::string_view text) {
      Cell cell = ReadIsoMoment(text);
      micros[row] = cell.integer;
      NoteForm(row, cell.kind, kinds);
      return cell.kind != kText;
    });
    if (!is_whole) return;
    if (kinds == kDate) {
      std::shared_ptr<arrow::Buffer> keeps_micros = buffer_;
      std::ranges::transform(micros, Allocate<int32_t>().begin(), [](int64_t value) {
        return static_cast<int32_t>(value / kMicrosPerDay);
      });
    }
    Finish(kinds);
  }

  // The values are integers until the first fraction, and from then on the bits of doubles.
  void ParseNumbers() {
    std::span<int64_t> values = Allocate<int64_t>();
    auto as_double = [](int64_t value) {
      return std::bit_cast<int64_t>(static_cast<double>(value));
    };
    uint32_t kinds = 0;
    uint32_t forms = 0;
    bool is_whole = ReadAll([&](int32_t row, std::string_view text) {
      Cell cell = ReadPlainNumber(text);
      if ((cell.kind & kPlainNumbers) == 0) return false;
      unsigned form =
          (text.front() == '-' ? kFormNegative : 0U) | (text.back() == '0' ? kFormFinalZero : 0U);
      if (cell.kind == kFraction) {
        if ((kinds & kFraction) == 0)
          std::ranges::transform(values.first(row), values.begin(), as_double);
        values[row] = std::bit_cast<int64_t>(cell.real);
        NoteFraction(row, text, form | kFormFraction, forms);
      } else {
        values[row] = (kinds & kFraction) != 0 ? as_double(cell.integer) : cell.integer;
        form |= (cell.kind == kLong ? kFormLong : 0U) | (cell.integer == 0 ? kFormSpecial : 0U);
        NoteForm(row, 1U << form, forms);
      }
      kinds |= cell.kind;
      return true;
    });
    if (is_whole) Finish(kinds);
  }

  void NoteFraction(int32_t row, std::string_view text, unsigned form, uint32_t& seen) {
    if (text.front() == '-') text.remove_prefix(1);
    size_t point = 0;
    while (IsDigit(text[point])) ++point;
    size_t end = point + 1;
    while (end < std::min(text.size(), point + 5) && IsDigit(text[end])) ++end;
    bool is_grouped = point >= 1 && point <= 3 && text.front() != '0' && end == point + 4;
    // 12E3 may be a code, and 1.234e305 is out of range if its point groups thousands. Such numbers
    // have no form, and so are all examples.
    if (text[point] != '.' || (is_grouped && end < text.size()))
      return parsed_.examples.push_back(row);
    NoteForm(row, 1U << (form | (is_grouped ? kFormSpecial : 0U)), seen);
  }

  const arrow::StringArray& texts_;
  ParsedColumn parsed_;
  std::shared_ptr<arrow::Buffer> buffer_;  // Of the values.
};

}  // namespace

std::shared_ptr<const ParsedColumn> ParseColumn(const RawColumn& column) {
  const arrow::Array& texts = *column.values;
  if (column.spelling == Spelling::kTyped || texts.offset() != 0 ||
      texts.null_count() == texts.length())
    return nullptr;
  return ColumnParser(column).Parse();
}

void ParseColumns(Records& records) {
  if (records.size() < kLeastRowsToParse) return;
  for (RawColumn& column : records.columns) column.parsed = ParseColumn(column);
}

const ParsedColumn* ParsedOf(const RawColumn& column) {
  const ParsedColumn* parsed = column.parsed.get();
  return parsed && parsed->texts == column.values && parsed->spelling == column.spelling ? parsed
                                                                                         : nullptr;
}

}  // namespace tarn
