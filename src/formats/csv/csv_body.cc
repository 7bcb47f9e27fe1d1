// Each window of the input is a chunk. A quoted value may have line breaks, so only the parsing of
// one chunk tells for sure where the first row of the next begins. To parse both at once, the
// reader guesses that place. It checks the guess later, and parses the chunk again if it was wrong.
#include "formats/csv/csv_body.h"

#include <format>
#include <set>

#include "core/text.h"
#include "formats/parse_queue.h"

namespace tarn {
namespace {

// A guess is made from this much of a window's end.
constexpr size_t kGuessBytes = 32 * kKilobyte;

// A chunk, with what was assumed to parse it.
struct GuessedChunk {
  HeldText text;
  size_t carried = 0;  // How many bytes at the start of `text` the window before also had.
  CsvContext context;
  bool is_unended = false;
  CsvChunk parsed;
};

std::string_view WarningOf(CsvOddity oddity) {
  if (oddity == CsvOddity::kRepeatedHeader)
    return "it repeats the header, and is skipped as are others like it";
  if (oddity == CsvOddity::kComment) return "it is skipped as a comment, as are others like it";
  return "it has fewer values than there are columns. The last columns of such rows are NULL";
}

class CsvBodyReader {
 public:
  CsvBodyReader(TextInput& input, const CsvTop& top, const RecordsConsumer& consume)
      : input_(input), top_(top), consume_(consume), line_(top.line) {}

  void Read() {
    try {
      QueueWindows();
    } catch (...) {
      queue_.Drain();
      throw;
    }
    queue_.Drain();
    RequireClosedQuotes(rest_, line_);
    if (!has_batch_) HandOver(EmptyCsvBatch(top_.shape));
  }

 private:
  void QueueWindows() {
    GuessedChunk next{.context = context_};
    for (;;) {
      next.text = input_.Hold();
      next.is_unended = input_.is_unended();
      CsvContext context = next.context;
      if (!input_.ended()) SkipToLastRow(context);
      queue_.Add(
          [&shape = top_.shape, chunk = std::move(next)]() mutable {
            chunk.parsed = ParseCsvChunk(shape, chunk.text.view, chunk.context, chunk.is_unended);
            return std::move(chunk);
          },
          input_.ended());
      next = {.carried = input_.text().size(), .context = std::move(context)};
      // Windows grow while a line has no end, and only Accept finds that it is too long.
      if (std::ssize(input_.text()) > kBatchBytes) queue_.Drain();
      if (!input_.More()) return;
    }
  }

  // Consumes the input up to where its last whole row likely ends. Even if the splitter starts
  // within quotes, it nearly always falls into step with the true rows once those quotes close.
  void SkipToLastRow(CsvContext& context) {
    std::string_view lines = WholeLines(input_.text());
    size_t at = 0;
    if (lines.size() > kGuessBytes)
      at = WholeLines(lines.substr(0, lines.size() - kGuessBytes)).size();
    CsvSplitter splitter(top_.shape.dialect);
    while (const CsvRow* row = splitter.Split(lines.substr(at))) {
      at += row->bytes;
      if (!row->text.empty()) context.previous_width = row->width;
    }
    input_.Consume(at);
  }

  void Accept(GuessedChunk chunk) {
    bool is_right = chunk.carried == rest_.size() && chunk.context == context_;
    if (!is_right) {
      chunk.parsed = {};
      chunk.text = HeldText::Join(rest_, chunk.text.view.substr(chunk.carried));
    }
    std::string_view text = chunk.text.view;
    for (bool has_more = true; has_more; is_right = false) {
      CsvChunk parsed = is_right ? std::move(chunk.parsed)
                                 : ParseCsvChunk(top_.shape, text, context_, chunk.is_unended);
      for (CsvBatch& batch : parsed.batches) HandOver(std::move(batch));
      text.remove_prefix(parsed.bytes);
      line_ += parsed.lines;
      context_ = std::move(parsed.context);
      has_more = parsed.is_cut;
    }
    if (std::ssize(text) > kRecordBytes) throw RecordTooLong("line", line_);
    rest_ = text;
  }

  void HandOver(CsvBatch batch) {
    Records& records = batch.records;
    for (int64_t& line : records.lines) line += line_;
    for (Reject& reject : records.rejects) reject.line += line_;
    for (auto [oddity, line] : batch.oddities) {
      if (warned_.insert(oddity).second)
        records.warnings.push_back(std::format("line {}: {}", line_ + line, WarningOf(oddity)));
    }
    top_.heading.Fill(std::exchange(records.columns, {}), records);
    records.delimiter = top_.shape.dialect.delimiter;
    has_batch_ = true;
    consume_(std::move(records));
  }

  TextInput& input_;
  const CsvTop& top_;
  const RecordsConsumer& consume_;
  // These three describe the end of the last chunk that was accepted.
  int64_t line_;
  std::string rest_;  // The start of a row that the chunk did not have whole.
  CsvContext context_{.header = top_.repeats};
  std::set<CsvOddity> warned_;
  bool has_batch_ = false;
  ParseQueue<GuessedChunk> queue_{std::bind_front(&CsvBodyReader::Accept, this)};
};

}  // namespace

void ReadCsvBody(TextInput& input, const CsvTop& top, const RecordsConsumer& consume) {
  CsvBodyReader(input, top, consume).Read();
}

void RequireClosedQuotes(std::string_view rest, int64_t line) {
  if (Trim(rest).empty()) return;
  throw Error(ErrorKind::kInvalidInput, std::format("line {}: a quote is not closed", line),
              "The file may be cut off. " + QuoteAdvice());
}

}  // namespace tarn
