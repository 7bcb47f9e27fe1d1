#include <arrow/csv/parser.h>

#include <format>

#include "core/text.h"
#include "formats/header.h"
#include "formats/readers.h"

namespace tarn {
namespace {

constexpr std::string_view kDelimiters = ",;\t|";
// For a file of one column.
constexpr char kNoDelimiter = '\x1f';
constexpr const char* kReadCsv = "read it as CSV";

arrow::csv::ParseOptions Dialect(char delimiter) {
  arrow::csv::ParseOptions dialect;
  dialect.delimiter = delimiter;
  dialect.newlines_in_values = true;
  dialect.ignore_empty_lines = false;  // They count as lines.
  return dialect;
}

std::string_view View(const uint8_t* bytes, uint32_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

// A carriage return at the end may be half of a line break.
std::string_view WholeBreaks(std::string_view text) {
  return text.substr(0, text.size() - (text.ends_with('\r') ? 1 : 0));
}

// The first rows, as one delimiter parts them.
struct Sample {
  char delimiter;
  std::vector<SampleRow> rows;
  std::vector<size_t> starts{0};  // Of each row in the text, and of what follows.
  size_t table = 0;

  Sample(std::string_view text, int64_t line, char mark, const ReadOptions& options)
      : delimiter(mark) {
    while (rows.size() < kSampleRows && !text.empty()) {
      arrow::csv::BlockParser parser(Dialect(delimiter), -1, -1, 1);
      uint32_t size = 0;
      if (!parser.Parse(text, &size).ok() || parser.num_rows() == 0) break;
      SampleRow& row = rows.emplace_back(line);
      Check(parser.VisitLastRow([&](const uint8_t* bytes, uint32_t length, bool) {
        if (row.cells.size() <= kMostColumns) row.cells.emplace_back(View(bytes, length));
        return arrow::Status::OK();
      }));
      line += CountLineBreaks(text.substr(0, size));
      starts.push_back(starts.back() + size);
      text.remove_prefix(size);
    }
    table = FindTable(rows, options);
  }

  bool empty() const { return table == rows.size(); }
  std::span<const SampleRow> Table() const { return std::span(rows).subspan(table); }

  bool HasTitle() const {
    return std::ranges::any_of(rows | std::views::take(table), &SampleRow::CountFilled);
  }

  // The rows that are as long as the first, less the others. Nothing if the delimiter parts none,
  // or rather stands in the values of a single column.
  std::optional<int> Fit() const {
    if (empty() || rows[table].cells.size() < 2) return std::nullopt;
    int fit = 0;
    for (const SampleRow& row : Table()) {
      if (row.CountFilled() > 0) fit += row.cells.size() == rows[table].cells.size() ? 1 : -1;
    }
    if (HasTitle() && (fit < 2 || rows[table].IsAllValues())) return std::nullopt;
    return fit;
  }
};

Sample ChooseDelimiter(std::string_view text, int64_t line, const ReadOptions& options) {
  if (options.delimiter) return {text, line, *options.delimiter, options};
  std::vector<Sample> samples;
  for (char delimiter : kDelimiters) {
    if (text.contains(delimiter)) samples.emplace_back(text, line, delimiter, options);
  }
  std::erase_if(samples, [](const Sample& sample) { return !sample.Fit(); });
  if (samples.empty()) return {text, line, kNoDelimiter, options};
  // Of two that fit alike, the one that makes fewer columns only stands within names and values.
  auto rank = [](const Sample& sample) {
    return std::tuple(Required(sample.Fit()), !sample.HasTitle(),
                      sample.rows[sample.table].cells.size());
  };
  std::ranges::sort(samples, std::greater(), rank);
  if (samples.size() > 1 && rank(samples[0]) == rank(samples[1])) {
    throw Error(ErrorKind::kInvalidInput,
                std::format("its delimiter is ambiguous: both `{}` and `{}` fit",
                            samples[0].delimiter, samples[1].delimiter),
                std::format("Set {}.", OptionName("delimiter")));
  }
  return std::move(samples.front());
}

class CsvReader {
 public:
  CsvReader(TextInput& input, const ReadOptions& options) : input_(input), options_(options) {}

  void Read(const RecordsConsumer& consume) {
    bool any = false;
    for (bool more = ReadHeading(); more;) {
      std::optional<Records> records = ReadBatch();
      any |= records.has_value();
      if (records) consume(std::move(*records));
      more = records || More();
    }
    if (!Trim(input_.text()).empty())
      throw Error(ErrorKind::kInvalidInput, std::format("line {}: a quote is not closed", line_));
    if (any) return;
    Records none;
    if (heading_) heading_->Fill({heading_->size(), Nulls(arrow::utf8(), 0)}, none);
    consume(std::move(none));
  }

 private:
  // What the columns have shown of one row that is as long as the header.
  struct Row {
    int64_t line_breaks = 0;
    bool filled = false;
    bool is_utf8 = true;
  };

  bool More() {
    if (std::ssize(input_.text()) > kRecordBytes) throw RecordTooLong("line", line_);
    return input_.More();
  }

  void Advance(size_t bytes) {
    line_ += CountLineBreaks(input_.text().substr(0, bytes));
    input_.Consume(bytes);
  }

  // The length of the next line with its break, or 0 at the end.
  size_t NextLine() {
    do {
      size_t end = WholeBreaks(input_.text()).find_first_of("\r\n");
      if (end != std::string_view::npos)
        return end + (input_.text().substr(end, 2) == "\r\n" ? 2 : 1);
    } while (More());
    return 0;
  }

  bool ReadHeading() {
    while (line_ <= options_.skip_lines.value_or(0) && NextLine() > 0) Advance(NextLine());
    for (;;) {
      size_t size = NextLine();
      if (input_.text().substr(0, size).contains('\0')) {
        throw Error(
            ErrorKind::kInvalidInput, "it is not text in UTF-8",
            std::format("Set {} or {}.", OptionName("file_format"), OptionName("encoding")));
      }
      if (size > 0 && Trim(input_.text().substr(0, size)).empty()) {
        Advance(size);
        continue;
      }
      Sample sample = ChooseDelimiter(WholeBreaks(input_.text()), line_, options_);
      if (!sample.empty()) {
        Begin(sample);
        return true;
      }
      Advance(sample.starts.back());
      if (sample.rows.empty() && !More()) return false;
    }
  }

  void Begin(const Sample& sample) {
    const std::vector<std::string>& first = sample.rows[sample.table].cells;
    heading_.emplace(sample.Table(), options_);
    delimiter_ = sample.delimiter;
    is_padded_ = heading_->is_first_row() && first.size() > 1 &&
                 std::ranges::all_of(first | std::views::drop(1),
                                     [](const std::string& cell) { return cell.starts_with(' '); });
    Advance(sample.starts[sample.table + (heading_->is_first_row() ? 1 : 0)]);
  }

  // Nothing if the text has no whole row.
  std::optional<Records> ReadBatch() {
    std::vector<std::pair<int64_t, Reject>> misfits;  // With their places among all the rows.
    arrow::csv::ParseOptions dialect = Dialect(delimiter_);
    dialect.invalid_row_handler = [&](const arrow::csv::InvalidRow& row) {
      misfits.emplace_back(row.number, Misfit(row));
      return arrow::csv::InvalidRowResult::Skip;
    };
    auto width = static_cast<int32_t>(heading_->size());
    arrow::csv::BlockParser parser(
        dialect, width, 0, std::min<int32_t>(arrow::csv::kMaxParserNumRows, kBatchCells / width));
    uint32_t size = 0;
    Check(parser.Parse(WholeBreaks(input_.text()), &size), kReadCsv);
    if (size == 0) return std::nullopt;

    std::vector<Row> rows(parser.num_rows());
    bool is_utf8 = IsUtf8(input_.text().substr(0, size));
    arrow::ArrayVector values;
    values.reserve(width);
    for (int32_t column = 0; column < width; ++column)
      values.push_back(ReadColumn(parser, column, is_utf8, rows));
    input_.Consume(size);
    return Assemble(values, rows, misfits);
  }

  static Reject Misfit(const arrow::csv::InvalidRow& row) {
    return {.reason = std::format("it has {} values for {} columns", row.actual_columns,
                                  row.expected_columns),
            .mend = std::format("If the table is read wrongly, set {} or {}.",
                                OptionName("delimiter"), OptionName("skip_lines")),
            .text = ValidText(row.text)};
  }

  ArrayPtr ReadColumn(const arrow::csv::BlockParser& parser, int32_t column, bool is_utf8,
                      std::vector<Row>& rows) const {
    arrow::StringBuilder texts;
    Check(texts.Reserve(parser.num_rows()));
    auto row = rows.begin();
    auto visit = [&](const uint8_t* bytes, uint32_t size, bool quoted) {
      std::string_view text = View(bytes, size);
      if (quoted) row->line_breaks += CountLineBreaks(text);
      if (!is_utf8) row->is_utf8 &= IsUtf8(text);
      // A lone "" is how a row of one null is written.
      row->filled = row->filled || !Trim(text).empty() || (quoted && parser.num_cols() == 1);
      ++row;
      if (is_padded_ && !quoted) text = Unpad(text);
      bool is_null = text.empty() || std::ranges::contains(options_.null_values, text);
      return is_null ? texts.AppendNull() : texts.Append(text);
    };
    Check(parser.VisitColumn(column, visit), kReadCsv);
    return Unwrap(texts.Finish());
  }

  // After a space, the parser takes quotes for part of the value.
  static std::string_view Unpad(std::string_view text) {
    text = Trim(text);
    bool is_quoted = text.starts_with('"') && text.find('"', 1) == text.size() - 1;
    return is_quoted ? text.substr(1, text.size() - 2) : text;
  }

  Records Assemble(const arrow::ArrayVector& values, std::span<const Row> rows,
                   std::span<std::pair<int64_t, Reject>> misfits) {
    Records records;
    heading_->Fill(values, records);
    std::vector<int32_t> kept;
    auto misfit = misfits.begin();
    for (int64_t place = 0; place < std::ssize(rows) + std::ssize(misfits); ++place) {
      int64_t line = line_++;
      if (misfit != misfits.end() && misfit->first == place) {
        Reject& reject = misfit++->second;
        reject.line = line;
        line_ += CountLineBreaks(reject.text);
        if (reject.text.find_first_not_of({' ', '\t', delimiter_}) != std::string::npos)
          records.rejects.push_back(std::move(reject));
        continue;
      }
      auto index = static_cast<int32_t>(records.size());
      const Row& row = rows[index];
      records.lines.push_back(line);
      line_ += row.line_breaks;
      if (!row.is_utf8) records.rejects.push_back(NotUtf8(values, index, line));
      if (row.is_utf8 && row.filled) kept.push_back(index);
    }
    records.Select(kept);
    return records;
  }

  Reject NotUtf8(const arrow::ArrayVector& values, int32_t row, int64_t line) const {
    std::vector<std::string> cells;
    cells.reserve(values.size());
    for (const ArrayPtr& column : values)
      cells.push_back(As<arrow::StringArray>(*column).GetString(row));
    return {.line = line,
            .reason = "it is not UTF-8",
            .mend = std::format("Set {}, as to windows-1252.", OptionName("encoding")),
            .text = ValidText(Join(cells, {&delimiter_, 1}))};
  }

  TextInput& input_;
  const ReadOptions& options_;
  int64_t line_ = 1;
  char delimiter_ = kNoDelimiter;
  bool is_padded_ = false;  // The header has a space after each delimiter.
  std::optional<Heading> heading_;
};

}  // namespace

void ReadCsv(TextInput& input, const ReadOptions& options, const RecordsConsumer& consume) {
  CsvReader(input, options).Read(consume);
}

}  // namespace tarn
