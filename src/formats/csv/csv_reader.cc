#include <format>

#include "core/text.h"
#include "formats/csv/csv_body.h"
#include "formats/csv/csv_sample.h"
#include "formats/header/header.h"
#include "formats/header/repeated_header.h"
#include "formats/readers.h"

namespace tarn {
namespace {

class CsvReader {
 public:
  CsvReader(TextInput& input, ReadOptions options) : input_(input), options_(std::move(options)) {}

  void Read(const RecordsConsumer& consume) {
    std::optional<CsvSample> sample = SampleTop();
    if (sample) return ReadCsvBody(input_, ReadHeader(*sample), consume);
    RequireClosedQuotes(input_.text(), line_);
    consume({});
  }

 private:
  bool More() {
    if (std::ssize(input_.text()) > kRecordBytes) throw RecordTooLong("line", line_);
    return input_.More();
  }

  void Advance(size_t bytes) {
    line_ += CountLineBreaks(input_.text().substr(0, bytes));
    input_.Consume(bytes);
  }

  // Returns the next line with its line break, without consuming it. Empty at the end of the text.
  std::string_view NextLine() {
    do {
      std::string_view lines = WholeLines(input_.text());
      size_t end = lines.find_first_of("\r\n");
      if (end != std::string_view::npos)
        return lines.substr(0, end + (lines.substr(end, 2) == "\r\n" ? 2 : 1));
    } while (More());
    return {};
  }

  // Excel takes the delimiter from a first line like `sep=;`.
  void ReadDelimiterLine() {
    constexpr std::string_view kKey = "sep=";
    std::string_view line = NextLine();
    if (!line.starts_with(kKey) || line.find_first_of("\r\n") != kKey.size() + 1) return;
    if (!options_.delimiter) options_.delimiter = line[kKey.size()];
    Advance(line.size());
  }

  // Samples the first rows, after `skip_lines`. Returns nothing if the text has no row.
  std::optional<CsvSample> SampleTop() {
    ReadDelimiterLine();
    while (line_ <= options_.skip_lines.value_or(0) && !NextLine().empty())
      Advance(NextLine().size());
    for (;;) {
      std::string_view line = NextLine();
      input_.RequireText();
      if (!line.empty() && Trim(line).empty()) {
        Advance(line.size());
        continue;
      }
      CsvSample sample = SampleCsv(WholeLines(input_.text()), line_, options_);
      if (!sample.empty()) return sample;
      Advance(sample.starts.back());
      if (sample.rows.empty() && !More()) return std::nullopt;
    }
  }

  CsvTop ReadHeader(CsvSample& sample) {
    CsvSplitter splitter(sample.dialect);
    size_t first = FindTable(sample.rows, sample.header);
    std::span<const SampleRow> rows = std::span(sample.rows).subspan(first);
    Heading heading(rows, options_);
    std::span<const std::string> names;
    RepeatedHeader repeats;
    bool is_padded = false;
    Advance(sample.starts[first]);
    if (heading.is_first_row()) {
      const CsvRow& header = *splitter.Split(WholeLines(input_.text()));
      repeats = RepeatedHeader(rows);
      names = rows.front().cells;
      rows = rows.subspan(1);
      // A misplaced quote in the header would turn the rows below it into part of a column's name.
      CsvRowRules alone(sample.dialect, options_.quote.has_value(), names, {});
      if (std::optional<Reject> fault = alone.CheckQuotes(header)) {
        fault->line = line_;
        throw Records().Describe(*fault);
      }
      is_padded = header.width > 1 &&
                  std::ranges::all_of(header.fields | std::views::drop(1), &CsvField::is_indented);
      Advance(header.bytes);
    }
    CsvRowRules rules(sample.dialect, options_.quote.has_value(), names, rows);
    heading.Widen(rules.width());
    return {.heading = std::move(heading),
            .shape = {.dialect = sample.dialect,
                      .rules = std::move(rules),
                      .is_padded = is_padded,
                      .null_values = options_.null_values},
            .repeats = std::move(repeats),
            .line = line_};
  }

  TextInput& input_;
  ReadOptions options_;
  int64_t line_ = 1;
};

}  // namespace

void ReadCsv(TextInput& input, const ReadOptions& options, const RecordsConsumer& consume) {
  auto is_delimiter = [&](std::optional<char> c) {
    return c && c != kNoCharacter && c == options.delimiter;
  };
  if (is_delimiter(options.quote) || is_delimiter(options.escape)) {
    throw Error(ErrorKind::kUsage,
                std::format("{} must differ from {} and {}", OptionName("delimiter"),
                            OptionName("quote"), OptionName("escape")));
  }
  CsvReader(input, options).Read(consume);
}

}  // namespace tarn
