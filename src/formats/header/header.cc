#include "formats/header/header.h"

#include <format>

#include "core/joined_names.h"
#include "core/text.h"

namespace tarn {
namespace {

// Puts the names of `upper` before those of `lower`. A name in `upper` also spans the blank cells
// to its right, as long as `lower` has names below them.
void JoinNames(const SampleRow& upper, SampleRow& lower) {
  lower.cells.resize(std::max(lower.cells.size(), upper.cells.size()));
  lower.is_text.assign(lower.cells.size(), true);
  std::string_view group;
  for (size_t column = 0; column < lower.cells.size(); ++column) {
    std::string name(lower.Cell(column));
    if (name.empty() || !upper.Cell(column).empty()) group = upper.Cell(column);
    if (!group.empty() && name != group)
      lower.cells[column] = name.empty() ? std::string(group)
                                         : std::format("{}{}{}", group, kNamePartSeparator, name);
  }
}

bool EndsWithTotal(const arrow::Array& texts) {
  static constexpr auto kWords =
      std::to_array<std::string_view>({"total", "totals", "total:", "grand total", "sum"});
  if (texts.length() < 2) return false;
  std::string_view last = As<arrow::StringArray>(texts).GetView(texts.length() - 1);
  return std::ranges::contains(kWords, AsciiLower(Trim(last)));
}

bool HasOnlyBlanks(const arrow::Array& texts) {
  if (texts.null_count() == texts.length()) return true;
  return std::ranges::all_of(std::views::iota(int64_t{0}, texts.length()), [&](int64_t row) {
    return Trim(As<arrow::StringArray>(texts).GetView(row)).empty();
  });
}

}  // namespace

size_t FindTable(std::span<SampleRow> sample, const ReadOptions& options) {
  return FindTable(sample, SearchHeader(sample, options));
}

size_t FindTable(std::span<SampleRow> sample, const HeaderPlace& header) {
  if (header.doubt) throw Error(*header.doubt);
  if (header.first == sample.size()) return header.first;
  size_t last = std::min(header.first + header.rows, sample.size()) - 1;
  for (size_t row = header.first; last > header.first && row <= last; ++row)
    sample[last].header_rows.push_back(sample[row].cells);
  for (size_t row = header.first; row < last; ++row) {
    if (header.labels_its_rows) sample[row].cells.front().clear();
    JoinNames(sample[row], sample[row + 1]);
  }
  int64_t line = sample[header.first].line;
  bool skips = std::ranges::any_of(sample.first(header.first), [](const SampleRow& row) {
    return row.CountFilled() > (row.HasCommentMark() ? 1 : 0);
  });
  if (last > header.first) {
    sample[last].warning =
        std::format("lines {} to {} are taken as the header", line, sample[last].line);
  } else if (skips) {
    sample[last].warning = std::format("line {} is taken as the header", line);
  }
  if (skips) sample[last].warning += ", and the lines above are skipped";
  return last;
}

Reject NotUtf8() {
  return {.reason = "it is not UTF-8",
          .hint = std::format("Set {}, as to windows-1252.", OptionName("encoding"))};
}

MissingHeader::MissingHeader(int64_t line)
    : Error(ErrorKind::kInvalidInput,
            std::format("line {} has values like the rows below it, so there is no header", line),
            std::format("Add a header, or set {} to false for columns named column_1, column_2 and "
                        "so on.",
                        OptionName("header"))) {}

Heading::Heading(std::span<const SampleRow> table, const ReadOptions& options)
    : is_first_row_(options.header.value_or(true)),
      line_(table.front().line),
      warning_(table.front().warning) {
  const SampleRow& first = table.front();
  for (const std::string& cell : first.cells) {
    if (is_first_row_ && !IsUtf8(cell)) {
      Reject fault = NotUtf8();
      fault.line = first.line;
      throw Records().Describe(fault);
    }
    names_.emplace_back(is_first_row_ ? Trim(cell) : "");
  }
  Widen(names_.size());
  if (options.header || options.header_rows) return;
  RowEvidence evidence = ClassifyFirstRow(table);
  // If lines above this row were skipped, one of them may be the header after all.
  if (evidence.cannot_be_names && first.line == options.skip_lines.value_or(0) + 1)
    throw MissingHeader(first.line);
  if (evidence.role == RowRole::kData) {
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
  std::vector<RawColumn> unnamed;
  unnamed.reserve(values.size());
  for (const ArrayPtr& texts : values)
    unnamed.push_back({.values = texts, .spelling = Spelling::kCell});
  Fill(std::move(unnamed), records);
}

void Heading::Fill(std::vector<RawColumn> unnamed, Records& records) const {
  records.has_header = true;
  records.header_line = is_first_row_ ? line_ : 0;
  if (!warning_.empty()) records.warnings.push_back(warning_);
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (names_[i].empty() && HasOnlyBlanks(*unnamed[i].values)) continue;
    RawColumn& column = records.columns.emplace_back(std::move(unnamed[i]));
    column.name = columns_[i].name;
    column.repeat = columns_[i].repeat;
  }
  if (!records.columns.empty() && EndsWithTotal(*records.columns.front().values)) {
    records.warnings.push_back(
        std::format("{} {}: it looks like a row of totals, and is loaded like any other",
                    records.unit, records.lines.back()));
  }
}

}  // namespace tarn
