#include "formats/header.h"

#include <format>

#include "core/text.h"

namespace tarn {
namespace {

bool IsBlank(const std::string& cell) { return Trim(cell).empty(); }

// In any notation.
bool IsValue(const std::string& cell) {
  Notation other{.decimal_comma = true, .date_order = DateOrder::kMonthFirst};
  return !IsBlank(cell) && (ReadCell(cell, Spelling::kCell, {}).kind != kText ||
                            ReadCell(cell, Spelling::kCell, other).kind != kText);
}

bool IsWord(const std::string& cell) { return !IsBlank(cell) && !IsValue(cell); }

// Whether a word in the first row stands above nothing but values.
bool HeadsValues(std::span<const SampleRow> table) {
  const std::vector<std::string>& names = table.front().cells;
  for (size_t column = 0; column < names.size(); ++column) {
    auto below_is = [&](bool (*kind)(const std::string&)) {
      return std::ranges::any_of(table.subspan(1), [&](const SampleRow& row) {
        return row.cells.size() == names.size() && kind(row.cells[column]);
      });
    };
    if (IsWord(names[column]) && below_is(IsValue) && !below_is(IsWord)) return true;
  }
  return false;
}

// The usual length of the rows, and the columns that any has something in.
struct Extent {
  size_t width = 0;
  std::set<size_t> used;

  explicit Extent(std::span<const SampleRow> sample) {
    std::map<size_t, int> counts;
    for (const SampleRow& row : sample) {
      for (size_t column = 0; column < row.cells.size(); ++column) {
        if (!IsBlank(row.cells[column])) used.insert(column);
      }
      if (row.CountFilled() < 2) continue;
      int count = ++counts[row.cells.size()];
      if (count > counts[width]) width = row.cells.size();
    }
  }

  // In two columns, a lone second cell is rather a header that leaves the first unnamed.
  bool IsTitle(const SampleRow& row) const {
    size_t first = std::ranges::find_if_not(row.cells, IsBlank) - row.cells.begin();
    return width > 0 && row.CountFilled() == 1 && (used.size() > 2 || first == *used.begin());
  }

  bool IsFull(const SampleRow& row) const {
    return row.cells.size() == width && 2 * row.CountFilled() > std::min(used.size(), width);
  }
};

}  // namespace

size_t SampleRow::CountFilled() const {
  return cells.size() - std::ranges::count_if(cells, IsBlank);
}

bool SampleRow::IsAllValues() const {
  return CountFilled() > 0 && std::ranges::none_of(cells, IsWord);
}

size_t FindTable(std::span<const SampleRow> sample, const ReadOptions& options) {
  auto find = [&](const auto& wanted) -> size_t {
    return std::ranges::find_if(
               sample, [&](const SampleRow& row) { return row.CountFilled() > 0 && wanted(row); }) -
           sample.begin();
  };
  size_t top = find([](const SampleRow&) { return true; });
  if (options.skip_lines || options.header == false) return top;

  Extent extent(sample);
  size_t first = find([&](const SampleRow& row) { return !extent.IsTitle(row); });
  size_t full = find([&](const SampleRow& row) { return extent.IsFull(row); });
  if (first == sample.size()) return top;
  if (full <= first || full == sample.size()) return first;
  // Notes of several cells are passed over only for what is surely a header.
  bool stands_apart =
      sample[full - 1].CountFilled() == 0 || Trim(sample[full - 1].cells.front()).starts_with('#');
  bool is_header = std::ranges::none_of(sample[full].cells, IsValue) &&
                   (stands_apart || HeadsValues(sample.subspan(full)));
  return is_header ? full : first;
}

Heading::Heading(std::span<const SampleRow> table, const ReadOptions& options)
    : is_first_row_(options.header.value_or(true)) {
  const SampleRow& first = table.front();
  for (const std::string& cell : first.cells) {
    if (is_first_row_ && !IsUtf8(cell)) {
      throw Error(ErrorKind::kInvalidInput, std::format("line {}: it is not UTF-8", first.line),
                  std::format("Set {}, as to windows-1252.", OptionName("encoding")));
    }
    names_.emplace_back(is_first_row_ ? Trim(cell) : "");
  }
  Widen(names_.size());
  if (!options.header && std::ranges::any_of(first.cells, IsValue) && !HeadsValues(table)) {
    throw Error(ErrorKind::kInvalidInput,
                std::format("line {} has numbers or dates, so it may be data and not the header",
                            first.line),
                std::format("Set {} to true or false, or {} if the header comes later.",
                            OptionName("header"), OptionName("skip_lines")));
  }
}

void Heading::Widen(size_t size) {
  names_.resize(size);
  columns_ = NameColumns(names_, Spelling::kCell);
}

void Heading::Fill(const arrow::ArrayVector& values, Records& records) const {
  records.has_header = true;
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (names_[i].empty() && values[i]->null_count() == values[i]->length()) continue;
    records.columns.push_back(columns_[i]);
    records.columns.back().values = values[i];
  }
}

}  // namespace tarn
