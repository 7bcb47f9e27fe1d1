#pragma once

#include <algorithm>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/text.h"
#include "formats/header/header_evidence.h"

namespace tarn {

// Recognises the header where it comes again among the data, as it does in files that were
// concatenated and in reports with page breaks. The repeat may have a byte-order mark, and may
// differ in case, spacing and quotes.
class RepeatedHeader {
 public:
  // For a table with no header. No row matches.
  RepeatedHeader() = default;
  // `table` begins with the header, as FindTable has left it.
  explicit RepeatedHeader(std::span<const SampleRow> table);

  // Call it for each row of data in order, with the text of the row's cells.
  bool Matches(const std::ranges::random_access_range auto& cells) {
    if (rows_.empty() || std::ranges::empty(cells)) return false;
    // The second row of a header counts only directly below the first.
    size_t expected = std::exchange(next_, 0);
    if (expected == 0 && !is_unlike_data_ && !HasByteOrderMark(cells[0])) return false;
    const std::vector<std::string>& names = rows_[expected];
    if (!names.empty() && BeginsOtherwise(cells[0], names[0])) return false;
    size_t size = std::ranges::size(cells);
    for (auto is_same : {HasSameAsciiLetters, IsSameName}) {
      for (size_t i = 0; i < std::max(size, names.size()); ++i) {
        if (!is_same(i < size ? std::string_view(cells[i]) : "",
                     i < names.size() ? std::string_view(names[i]) : ""))
          return false;
      }
    }
    next_ = (expected + 1) % rows_.size();
    return true;
  }

  bool operator==(const RepeatedHeader&) const = default;

 private:
  // Whether the cell begins like a number and the name with a letter, as in most rows of data.
  static bool BeginsOtherwise(std::string_view cell, std::string_view name) {
    return !cell.empty() && !name.empty() && IsDigit(cell.front()) && (name.front() | ' ') >= 'a' &&
           (name.front() | ' ') <= 'z';
  }
  static bool HasByteOrderMark(std::string_view cell);
  // A quick test that rules out nearly every row of data before IsSameName is needed.
  static bool HasSameAsciiLetters(std::string_view cell, std::string_view name);
  static bool IsSameName(std::string_view cell, std::string_view name);

  std::vector<std::vector<std::string>> rows_;
  bool is_unlike_data_ = false;  // False if a row of data could equal the header by chance.
  size_t next_ = 0;              // The index in `rows_` of the row that a repeat would have next.
};

}  // namespace tarn
