#include <format>

#include "core/text.h"
#include "formats/header/header.h"
#include "formats/json/json_chunks.h"
#include "formats/readers.h"

namespace tarn {
namespace {

constexpr size_t kUnended = std::string_view::npos;
constexpr std::string_view kSpaces = " \t\r\n";

// The length of the first value in `text`, judged only by its quotes and brackets, or kUnended.
size_t MeasureValue(std::string_view text) {
  if (!std::string_view("{[\"").contains(text.front())) return text.find_first_of(",] \t\r\n", 1);
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    char c = text[i];
    if (in_string && c == '\\') {
      ++i;
    } else if (c == '"') {
      in_string = !in_string;
    } else if (!in_string) {
      depth += (c == '{' || c == '[' ? 1 : 0) - (c == '}' || c == ']' ? 1 : 0);
    }
    if (depth == 0 && !in_string) return i + 1;
  }
  return kUnended;
}

class Splitter {
 public:
  Splitter(TextInput& input, const JsonVisitor& visit) : input_(input), visit_(visit) {}

  void Run() {
    std::optional<char> first = Peek();
    if (!first) return;
    if (first == '[') {
      while (Peek()) ReadArray();
    } else if (HasOnePerLine()) {
      ReadLines();
    } else {
      while (Peek()) ReadValue("line", line_);
    }
  }

 private:
  // Skips spaces, and returns the next character without consuming it. Returns nothing at the end.
  std::optional<char> Peek() {
    do {
      std::string_view text = input_.text();
      Advance(std::min(text.find_first_not_of(kSpaces), text.size()));
      if (!input_.text().empty()) return input_.text().front();
    } while (input_.More());
    return std::nullopt;
  }

  void Advance(size_t bytes) {
    line_ += std::ranges::count(input_.text().substr(0, bytes), '\n');
    input_.Consume(bytes);
  }

  // Reads more input until `measure` finds an end, the input ends, or the size limit is passed.
  size_t Measure(const auto& measure) {
    size_t size = measure(input_.text());
    while (size == kUnended && std::ssize(input_.text()) <= kRecordBytes && input_.More())
      size = measure(input_.text());
    return size;
  }

  size_t MeasureLine() {
    return Measure([](std::string_view text) { return text.find('\n'); });
  }

  bool HasOnePerLine() {
    size_t size = Measure(MeasureValue);
    size_t line_size = MeasureLine();
    std::string_view line = Trim(input_.text().substr(0, line_size));
    return size == kUnended ? line != "{" : size == line.size() || !line.starts_with('{');
  }

  void ReadLines() {
    for (;; ++line_) {
      size_t size = MeasureLine();
      if (size == kUnended && input_.text().empty()) return;
      if (size > kRecordBytes) throw RecordTooLong("line", line_);
      std::string_view line = input_.text().substr(0, size);
      if (!line.starts_with('{') || !line.ends_with('}')) line = Trim(line);
      if (!line.empty()) visit_(line, "line", line_);
      input_.Consume(size + 1);
    }
  }

  void ReadArray() {
    Expect("[");
    if (Peek() == ']') return Advance(1);
    do {
      if (!Peek()) throw Malformed("it ends in the middle of an array");
      if (Peek() == ']') throw Malformed("a comma follows the last item");
      ReadValue("item", ++items_);
    } while (Expect(",]") == ',');
  }

  void ReadValue(std::string_view unit, int64_t place) {
    size_t size = Measure(MeasureValue);
    if (std::ssize(input_.text().substr(0, size)) > kRecordBytes)
      throw RecordTooLong("line", line_);
    if (size == kUnended) throw Malformed("a quote or a bracket is not closed");
    visit_(input_.text().substr(0, size), unit, place);
    Advance(size);
  }

  char Expect(std::string_view characters) {
    std::optional<char> next = Peek();
    if (!next) throw Malformed("it ends in the middle of an array");
    if (!characters.contains(*next))
      throw Malformed(characters == "[" ? "more follows the array" : "a comma is missing");
    Advance(1);
    return *next;
  }

  Error Malformed(std::string_view cause) const {
    return {ErrorKind::kInvalidInput,
            std::format("line {}: it is not valid JSON: {}", line_, cause)};
  }

  TextInput& input_;
  const JsonVisitor& visit_;
  int64_t line_ = 1;
  int64_t items_ = 0;
};

// Adds a hint that suits files. The parser cannot give it, because it also parses events.
void AddAdvice(Reject& reject) {
  std::string_view text = reject.text;
  if (reject.reason == NotUtf8().reason) {
    reject.hint = NotUtf8().hint;
  } else if (text.starts_with('/') || text.starts_with('#')) {
    reject.hint = "Remove the comment, which JSON does not allow.";
  } else if (text.starts_with("```")) {
    reject.hint = "Remove the Markdown fence.";
  } else if (text.starts_with('[')) {
    reject.hint = "It is an array. Write each row as an object, whose keys name the columns.";
  }
}

}  // namespace

void SplitJson(TextInput& input, const JsonVisitor& visit) { Splitter(input, visit).Run(); }

void ReadJson(TextInput& input, const JsonPacker& pack, const RecordsConsumer& consume) {
  input.RequireText();
  std::string_view file_unit = "line";
  JsonChunks chunks(pack, [&](Records records) {
    records.unit = file_unit;
    for (Reject& reject : records.rejects) AddAdvice(reject);
    consume(std::move(records));
  });
  try {
    SplitJson(input, [&](std::string_view text, std::string_view unit, int64_t place) {
      file_unit = unit;
      chunks.Add(input, text, place);
    });
  } catch (...) {
    chunks.Drain();
    throw;
  }
  chunks.Finish();
}

}  // namespace tarn
