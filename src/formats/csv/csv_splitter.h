// Splits delimited text into rows and fields. Arrow's parser is not used, because it silently drops
// a misplaced quote, and gives no fields for a row of another length.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "formats/read_options.h"

namespace tarn {

// Each character may be kNoCharacter. Within quotes, a doubled quote always stands for one quote.
struct CsvDialect {
  char delimiter = ',';
  char quote = '"';
  char escape = kNoCharacter;
};

struct CsvField {
  std::string_view text;
  bool is_quoted = false;
  bool is_indented = false;  // It has a space before it, or before its opening quote.
};

struct CsvRow {
  std::string_view text;  // The row as it was written, without its line break.
  size_t bytes = 0;       // The row's size, including its line break.
  int64_t lines = 1;
  size_t width = 0;                  // How many fields it has.
  std::span<const CsvField> fields;  // Of the fields past kMostColumns, only one is kept.
  bool has_stray_quote = false;      // A quote within quotes is neither doubled nor escaped.

  std::string_view WithBreak() const { return {text.data(), bytes}; }
};

// Returns `text` up to its last whole line break. A carriage return at the very end does not count,
// since it may be the first half of CR LF.
std::string_view WholeLines(std::string_view text);

// Searches text for a line break or one of two characters, 64 bytes at a time.
class CsvScanner {
 public:
  // The matches in the bytes that were last looked at, which serve several searches in one text.
  struct Block {
    const char* begin = nullptr;
    size_t size = 0;
    uint64_t matches = 0;  // A bit for each byte.
  };

  // Each may be kNoCharacter.
  CsvScanner(char first, char second);

  // Returns the first match from `at` on. The text must end in a line break.
  const char* Find(const char* at, const char* end, Block& block) const;

 private:
  using Bytes [[gnu::vector_size(16)]] = char;

  uint64_t Matches(const char* at) const;
  uint64_t LastMatches(const char* at, const char* end) const;

  Bytes first_{};
  Bytes second_{};
};

class CsvSplitter {
 public:
  explicit CsvSplitter(CsvDialect dialect);

  // Returns the first row of `lines`, which must come from WholeLines, or null if there is no whole
  // row. The row is valid until the next call. If `lines` is padded, so is each field.
  // The text after the row must not change, if the next call is for that text.
  const CsvRow* Split(std::string_view lines);

 private:
  // The text that a row is split from, and what has been scanned of it.
  struct Scan {
    const char* end = nullptr;
    CsvScanner::Block plain;
    CsvScanner::Block quoted;
  };

  // These return where the field ends, or null if the text ends first.
  const char* ReadField(const char* at, Scan& scan, CsvField& field);
  const char* ReadPlain(const char* at, Scan& scan, CsvField& field);
  const char* ReadQuoted(const char* open, Scan& scan, CsvField& field);
  void KeepFurtherField(size_t index, std::string_view text, bool is_quoted, bool is_indented);

  const char* SkipSpaces(const char* at) const;
  bool EndsField(char c) const;
  bool IsEscape(const char* at) const;
  bool OnlyBeginsWithQuote(const char* open, const char* close) const;
  std::string_view Unescape(std::string_view text, const char* end, bool is_quoted);

  // What each byte may mean, as bits.
  std::array<uint8_t, 256> meanings_{};
  CsvScanner plain_;
  CsvScanner quoted_;
  CsvRow row_;
  // Short rows share a block, if each call continues where the last has ended.
  std::string_view rest_;
  CsvScanner::Block rest_block_;
  std::vector<CsvField> fields_;
  // Holds the row's fields that had escapes.
  std::unique_ptr<char[]> unescaped_;
  size_t unescaped_capacity_ = 0;
  size_t unescaped_size_ = 0;
};

}  // namespace tarn
