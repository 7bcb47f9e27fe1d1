#include "formats/csv/csv_splitter.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/text.h"
#include "formats/records.h"
#include "formats/text_input.h"

namespace tarn {
namespace {

constexpr size_t kScanBytes = 64;

constexpr uint8_t kMeansDelimiter = 1U << 0U;
constexpr uint8_t kMeansLineBreak = 1U << 1U;
constexpr uint8_t kMeansQuote = 1U << 2U;
constexpr uint8_t kMeansEscape = 1U << 3U;

bool Means(const std::array<uint8_t, 256>& meanings, char c, unsigned any) {
  return (meanings[static_cast<uint8_t>(c)] & any) != 0;
}

}  // namespace

std::string_view WholeLines(std::string_view text) {
  if (text.ends_with('\r')) text.remove_suffix(1);
  return text.substr(0, text.find_last_of("\r\n") + 1);
}

CsvScanner::CsvScanner(char first, char second) {
  std::memset(&first_, first == kNoCharacter ? '\n' : first, sizeof(Bytes));
  std::memset(&second_, second == kNoCharacter ? '\n' : second, sizeof(Bytes));
}

uint64_t CsvScanner::Matches(const char* at) const {
  static_assert(std::endian::native == std::endian::little);
  // Each byte that matches keeps a bit of its own, and the product sums eight bytes in its top one.
  constexpr uint64_t kBits = 0x8040201008040201;
  constexpr uint64_t kSum = 0x0101010101010101;
  uint64_t matches = 0;
#pragma GCC unroll 4
  for (size_t offset = 0; offset < kScanBytes; offset += sizeof(Bytes)) {
    Bytes bytes;
    std::memcpy(&bytes, at + offset, sizeof(Bytes));
    auto [low, high] = std::bit_cast<std::array<uint64_t, 2>>(
        (bytes == first_) | (bytes == second_) | (bytes == '\n') | (bytes == '\r'));
    matches |= ((((low & kBits) * kSum) >> 56U) | ((((high & kBits) * kSum) >> 56U) << 8U))
               << offset;
  }
  return matches;
}

uint64_t CsvScanner::LastMatches(const char* at, const char* end) const {
  std::array<char, kScanBytes> last{};
  std::copy(at, end, last.begin());
  return Matches(last.data());
}

[[gnu::always_inline]] inline const char* CsvScanner::Find(const char* at, const char* end,
                                                           Block& block) const {
  if (auto offset = static_cast<size_t>(at - block.begin); offset < block.size) {
    if (uint64_t rest = block.matches >> offset) return at + std::countr_zero(rest);
    at = block.begin + block.size;
  }
  for (;; at += kScanBytes) {
    uint64_t matches = end - at >= int{kScanBytes} ? Matches(at) : LastMatches(at, end);
    if (matches == 0) continue;
    block = {.begin = at, .size = kScanBytes, .matches = matches};
    return at + std::countr_zero(matches);
  }
}

CsvSplitter::CsvSplitter(CsvDialect dialect)
    : plain_(dialect.delimiter, dialect.escape == dialect.quote ? kNoCharacter : dialect.escape),
      quoted_(dialect.quote, dialect.escape) {
  // A later assignment overrides an earlier one, so an escape equal to the quote just means
  // doubling.
  meanings_[static_cast<uint8_t>(dialect.escape)] = kMeansEscape;
  meanings_[static_cast<uint8_t>(dialect.quote)] = kMeansQuote;
  meanings_[static_cast<uint8_t>(dialect.delimiter)] = kMeansDelimiter;
  meanings_['\r'] = meanings_['\n'] = kMeansLineBreak;
  meanings_[kNoCharacter] = 0;
}

// The text ends in a line break, so loops that stop at one need no check for the end of the text.
const CsvRow* CsvSplitter::Split(std::string_view lines) {
  if (lines.empty()) return nullptr;
  row_.lines = 1;
  row_.has_stray_quote = false;
  unescaped_size_ = 0;
  const char* at = lines.begin();
  Scan scan{.end = lines.end(), .plain = {.begin = at}, .quoted = {.begin = at}};
  if (at == rest_.begin() && lines.size() == rest_.size()) scan.plain = rest_block_;
  std::span<CsvField> fields = fields_;
  size_t width = 0;
  for (;; ++at) {
    CsvField field;
    at = ReadField(at, scan, field);
    if (!at) return nullptr;
    if (width < fields.size()) [[likely]] {
      fields[width].text = field.text;
      fields[width].is_quoted = field.is_quoted;
      fields[width].is_indented = field.is_indented;
    } else {
      KeepFurtherField(width, field.text, field.is_quoted, field.is_indented);
      fields = fields_;
    }
    ++width;
    if (!Means(meanings_, *at, kMeansDelimiter)) break;
  }
  row_.width = width;
  row_.fields = fields.first(std::min(width, fields.size()));
  size_t size = at - lines.begin();
  size_t bytes = size + (lines.substr(size).starts_with("\r\n") ? 2 : 1);
  row_.text = {lines.begin(), size};
  row_.bytes = bytes;
  rest_ = lines.substr(bytes);
  rest_block_ = scan.plain;
  return &row_;
}

void CsvSplitter::KeepFurtherField(size_t index, std::string_view text, bool is_quoted,
                                   bool is_indented) {
  CsvField field{.text = text, .is_quoted = is_quoted, .is_indented = is_indented};
  if (index <= kMostColumns) {
    fields_.push_back(field);
  } else if (!Trim(text).empty()) {
    fields_.back() = field;
  }
}

[[gnu::always_inline]] inline const char* CsvSplitter::ReadField(const char* at, Scan& scan,
                                                                 CsvField& field) {
  const char* first = SkipSpaces(at);
  field.is_indented = first != at;
  if (!Means(meanings_, *first, kMeansQuote)) return ReadPlain(at, scan, field);
  const char* after = ReadQuoted(first, scan, field);
  return after && !field.is_quoted ? ReadPlain(at, scan, field) : after;
}

[[gnu::always_inline]] inline const char* CsvSplitter::ReadPlain(const char* at, Scan& scan,
                                                                 CsvField& field) {
  const char* begin = at;
  const char* end = scan.end;
  bool has_escapes = false;
  for (;;) {
    at = plain_.Find(at, end, scan.plain);
    if (EndsField(*at)) [[likely]]
      break;
    has_escapes = true;
    at += IsEscape(at) ? 2 : 1;
    if (at != end && at[-1] == '\r' && *at == '\n') ++at;
    if (at == end) return nullptr;
  }
  field.text = {begin, at};
  if (has_escapes) {
    row_.lines += CountLineBreaks(field.text);
    field.text = Unescape(field.text, end, false);
  }
  return at;
}

// Leaves `field` unquoted if the quote turns out to be a part of its value.
[[gnu::always_inline]] inline const char* CsvSplitter::ReadQuoted(const char* open, Scan& scan,
                                                                  CsvField& field) {
  const char* end = scan.end;
  bool has_escapes = false;
  bool has_breaks = false;
  bool is_first_quote = true;
  for (const char* at = open + 1; at != end; ++at) {
    at = quoted_.Find(at, end, scan.quoted);
    bool is_quote = *at == *open;
    if (is_quote ? at[1] == *open : IsEscape(at)) {
      has_escapes = true;
      has_breaks |= Means(meanings_, *++at, kMeansLineBreak);
    } else if (!is_quote) {
      has_breaks |= Means(meanings_, *at, kMeansLineBreak);
    } else if (const char* after = SkipSpaces(at + 1); EndsField(*after)) {
      field.is_quoted = true;
      field.text = {open + 1, at};
      if (has_breaks) row_.lines += CountLineBreaks(field.text);
      if (has_escapes) field.text = Unescape(field.text, end, true);
      return after;
    } else if (std::exchange(is_first_quote, false) && OnlyBeginsWithQuote(open, at)) {
      return open;
    } else {
      row_.has_stray_quote = true;
    }
  }
  return nullptr;
}

inline const char* CsvSplitter::SkipSpaces(const char* at) const {
  while (*at == ' ' && !EndsField(' ')) ++at;
  return at;
}

inline bool CsvSplitter::EndsField(char c) const {
  return Means(meanings_, c, kMeansDelimiter | kMeansLineBreak);
}

// An escape character before an ordinary character is no escape, so `C:\temp` keeps its backslash.
bool CsvSplitter::IsEscape(const char* at) const {
  return Means(meanings_, *at, kMeansEscape) && meanings_[static_cast<uint8_t>(at[1])] != 0;
}

// Whether the field is like `"Big" Joe`, whose quotes enclose neither the whole field nor a
// delimiter.
bool CsvSplitter::OnlyBeginsWithQuote(const char* open, const char* close) const {
  const char* at = open;
  while (!EndsField(*at)) ++at;
  std::string_view field = Trim({open, at});
  return at > close && close[-1] != '\\' && !field.ends_with(*open) &&
         std::ranges::count(field, *open) % 2 == 0;
}

std::string_view CsvSplitter::Unescape(std::string_view text, const char* end, bool is_quoted) {
  // The rest of the text bounds all the row's fields, so the buffer never moves within a row.
  if (size_t most = end - text.begin() + kTextPadding;
      unescaped_size_ == 0 && most > unescaped_capacity_) {
    unescaped_ = std::make_unique_for_overwrite<char[]>(most);
    unescaped_capacity_ = most;
  }
  char* begin = unescaped_.get() + unescaped_size_;
  char* to = begin;
  const CsvScanner& scanner = is_quoted ? quoted_ : plain_;
  CsvScanner::Block block{.begin = text.begin()};
  const char* copied = text.begin();
  for (const char* at = copied; at < text.end(); ++at) {
    at = scanner.Find(at, end, block);
    if (at + 1 >= text.end()) break;
    if (Means(meanings_, *at, kMeansQuote) ? at[1] == *at : IsEscape(at)) {
      to = std::copy(copied, at, to);
      copied = ++at;
    }
  }
  to = std::copy(copied, text.end(), to);
  unescaped_size_ += to - begin;
  return {begin, to};
}

}  // namespace tarn
