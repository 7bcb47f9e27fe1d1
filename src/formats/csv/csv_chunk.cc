#include "formats/csv/csv_chunk.h"

#include "core/text.h"
#include "formats/header/header.h"
#include "formats/inference/parsed_column.h"
#include "formats/text_array_builder.h"

namespace tarn {
namespace {

constexpr int64_t kCsvBatchRows = 100'000;
// A reject takes about as much memory as this many cells.
constexpr int64_t kCellsForReject = 16;
// After this many rows, a batch's size is estimated from them.
constexpr int64_t kRowsForEstimate = 64;

// Collects rows into a batch.
class CsvBatchBuilder {
 public:
  CsvBatchBuilder(const CsvShape& shape, CsvContext& context)
      : shape_(shape),
        rules_(shape.rules),
        context_(context),
        columns_(rules_.width()),
        most_rows_(std::min(kCsvBatchRows, kBatchCells / std::ssize(columns_))) {}

  bool full() const { return records_.size() + std::ssize(records_.rejects) >= most_rows_; }

  // `bytes_left` is the size of the text after this row.
  void Add(const CsvRow& row, int64_t line, bool is_utf8, bool is_unended, size_t bytes_left) {
    bytes_ += row.bytes;
    if (IsBlank(row)) return;
    if (context_.header.Matches(row.fields | std::views::transform(&CsvField::text)))
      return Note(CsvOddity::kRepeatedHeader, line);
    bool is_regular = row.width == rules_.width() && row.lines == 1 && !row.has_stray_quote;
    if (!is_regular && rules_.IsComment(row)) return Note(CsvOddity::kComment, line);
    size_t previous_width = std::exchange(context_.previous_width, row.width);
    if (!is_utf8) return Refuse(NotUtf8(), row, line);
    if (!is_regular) {
      if (std::optional<Reject> reject = rules_.Check(row, previous_width, is_unended))
        return Refuse(*std::move(reject), row, line);
      if (row.width < rules_.least_width()) Note(CsvOddity::kShortRow, line);
    }
    Append(row);
    records_.lines.push_back(line);
    if (records_.size() == kRowsForEstimate) Reserve(bytes_left);
  }

  // Returns the rows that were added since the last call.
  CsvBatch Take() {
    records_.columns.reserve(columns_.size());
    for (TextArrayBuilder& texts : columns_)
      records_.columns.push_back({.values = texts.Finish(), .spelling = Spelling::kCell});
    ParseColumns(records_);
    bytes_ = 0;
    return {.records = std::exchange(records_, {}), .oddities = std::exchange(oddities_, {})};
  }

 private:
  // A lone "" is how a row of one null is written.
  bool IsBlank(const CsvRow& row) const {
    std::string_view first = row.fields.front().text;
    if (!first.empty() && first.front() > ' ') return false;
    return std::ranges::all_of(row.fields, [&](const CsvField& field) {
      return Trim(field.text).empty() && !(field.is_quoted && columns_.size() == 1);
    });
  }

  void Append(const CsvRow& row) {
    bool is_padded = shape_.is_padded;
    bool has_null_values = !shape_.null_values.empty();
    std::span<TextArrayBuilder> columns = columns_;
    TextArrayBuilder* texts = columns.data();
    size_t given = std::min(row.fields.size(), columns.size());
    for (const CsvField& field : row.fields.first(given)) {
      std::string_view text = is_padded && !field.is_quoted ? Trim(field.text) : field.text;
      if (text.empty() || (has_null_values && std::ranges::contains(shape_.null_values, text))) {
        texts->AppendNull();
      } else {
        texts->AppendPadded(text);
      }
      ++texts;
    }
    for (TextArrayBuilder& lacking : columns.subspan(given)) lacking.AppendNull();
  }

  void Reserve(size_t bytes_left) {
    double factor = std::min(1 + (static_cast<double>(bytes_left) / static_cast<double>(bytes_)),
                             static_cast<double>(most_rows_) / kRowsForEstimate);
    for (TextArrayBuilder& texts : columns_) texts.Expect(factor);
    records_.lines.reserve(static_cast<size_t>((factor + 1) * kRowsForEstimate));
  }

  void Refuse(Reject reject, const CsvRow& row, int64_t line) {
    reject.line = line;
    reject.text = ValidText(row.text);
    records_.rejects.push_back(std::move(reject));
  }

  void Note(CsvOddity oddity, int64_t line) {
    if (!std::ranges::contains(std::views::keys(oddities_), oddity))
      oddities_.emplace_back(oddity, line);
  }

  const CsvShape& shape_;
  const CsvRowRules& rules_;
  CsvContext& context_;
  std::vector<TextArrayBuilder> columns_;
  int64_t most_rows_;
  size_t bytes_ = 0;  // Of the batch's text.
  Records records_;
  std::vector<std::pair<CsvOddity, int64_t>> oddities_;
};

}  // namespace

CsvChunk ParseCsvChunk(const CsvShape& shape, std::string_view text, CsvContext context,
                       bool is_unended) {
  CsvChunk chunk{.context = std::move(context)};
  CsvSplitter splitter(shape.dialect);
  CsvBatchBuilder batch(shape, chunk.context);
  std::string_view lines = WholeLines(text);
  bool is_utf8 = IsUtf8(lines);
  int64_t cells = 0;
  while (const CsvRow* row = splitter.Split(lines)) {
    if (batch.full()) {
      const Records& records = chunk.batches.emplace_back(batch.Take()).records;
      cells += (records.size() * std::ssize(records.columns)) +
               (std::ssize(records.rejects) * kCellsForReject);
      chunk.is_cut = cells > kBatchCells;
      if (chunk.is_cut) return chunk;
    }
    lines.remove_prefix(row->bytes);
    batch.Add(*row, chunk.lines, is_utf8 || IsUtf8(row->text), lines.empty() && is_unended,
              lines.size());
    chunk.lines += row->lines;
    chunk.bytes += row->bytes;
  }
  if (chunk.bytes > 0) chunk.batches.push_back(batch.Take());
  return chunk;
}

CsvBatch EmptyCsvBatch(const CsvShape& shape) {
  CsvContext context;
  return CsvBatchBuilder(shape, context).Take();
}

}  // namespace tarn
