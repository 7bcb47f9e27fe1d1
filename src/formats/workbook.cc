#include "formats/workbook.h"

#include <charconv>
#include <cmath>
#include <format>
#include <regex>

#include "core/json_members.h"
#include "core/text.h"
#include "core/time.h"
#include "formats/xml.h"

namespace tarn {
namespace {

// The serial numbers of 1970-01-01, and of 10000-01-01.
constexpr int64_t kEpochFrom1900 = 25'569;
constexpr int64_t kEpochFrom1904 = 24'107;
constexpr double kSerialLimit = 2'958'466;
// Spreadsheets count a 29 February 1900.
constexpr double kFalseLeapDay = 60;
constexpr double kMillisPerDay = 86'400'000;

template <typename Number>
Number Parsed(std::string_view text, Number otherwise) {
  Number value{};
  auto [end, failure] = std::from_chars(text.begin(), text.end(), value);
  return failure == std::errc() && end == text.end() ? value : otherwise;
}

// "AB12" is in column 27.
size_t ColumnOf(std::string_view reference) {
  size_t number = 0;
  for (char c : reference.substr(0, std::min<size_t>(reference.find_first_of("0123456789"), 4)))
    number = (number * 26) + (c & 0x1f);
  return number - 1;
}

// `_x000D_` stands for a character that XML cannot have, and `_x005F_` for an underscore.
std::string Unescape(std::string_view text) {
  std::string plain;
  for (size_t at = text.find("_x00"); at != std::string_view::npos; at = text.find("_x00")) {
    std::string_view code = text.substr(at + 4, 3);
    unsigned value = 0;
    bool is_escape = code.size() == 3 && code.back() == '_' &&
                     std::from_chars(code.begin(), code.end(), value, 16).ptr == &code.back() &&
                     value < 0x80;
    plain += text.substr(0, at);
    plain += is_escape ? static_cast<char>(value) : '_';
    text.remove_prefix(at + (is_escape ? 7 : 1));
  }
  return plain += text;
}

// Gathers the runs of a string, without their phonetic readings.
struct RichText {
  std::string text;
  bool in_reading = false;

  void Start(std::string_view name) { in_reading |= name == "rPh"; }

  void End(std::string_view name, std::string_view piece) {
    if (name == "rPh") in_reading = false;
    if (name == "t" && !in_reading) text += Unescape(piece);
    Demand(std::ssize(text) <= kRecordBytes, "a value is longer than {} MB, which is the limit",
           kRecordBytes / kMegabyte);
  }
};

struct Relationship {
  std::string kind;
  std::string part;
};

std::map<std::string, Relationship> ReadRelationships(ZipArchive& zip) {
  std::map<std::string, Relationship> by_id;
  auto start = [&](const XmlElement& element) {
    std::string_view type = element.Attribute("Type");
    std::string target(element.Attribute("Target"));
    by_id[std::string(element.Attribute("Id"))] = {
        .kind = std::string(type.substr(type.rfind('/') + 1)),
        .part = target.starts_with('/') ? target.substr(1) : "xl/" + target};
  };
  ReadXml(zip.Open("xl/_rels/workbook.xml.rels"), {.start = start});
  return by_id;
}

}  // namespace

Workbook::Workbook(std::shared_ptr<arrow::io::RandomAccessFile> file,
                   std::optional<bool> decimal_comma)
    : zip_(std::move(file)), decimal_comma_(decimal_comma) {
  Demand(zip_.Has("xl/workbook.xml"), "it is not an xlsx workbook");
  std::map<std::string, Relationship> related = ReadRelationships(zip_);
  auto start = [&](const XmlElement& element) {
    std::string_view from_1904 = element.Attribute("date1904");
    counts_from_1904_ |= from_1904 == "1" || from_1904 == "true";
    if (element.name != "sheet") return;
    const Relationship& sheet = related[std::string(element.Attribute("id"))];
    if (sheet.kind != "worksheet") return;
    sheets_.emplace_back(std::string(element.Attribute("name")), sheet.part,
                         element.Attribute("state").ends_with("idden"));
  };
  ReadXml(zip_.Open("xl/workbook.xml"), {.start = start});
  for (const auto& [kind, part] : std::views::values(related)) {
    if (kind == "sharedStrings" && zip_.Has(part)) ReadSharedStrings(part);
    if (kind == "styles" && zip_.Has(part)) ReadStyles(part);
  }
}

void Workbook::ReadSharedStrings(const std::string& part) {
  RichText string;
  auto end = [&](std::string_view name, std::string_view text) {
    string.End(name, text);
    if (name != "si") return;
    strings_ += std::exchange(string.text, "");
    string_starts_.push_back(strings_.size());
    Demand(strings_.size() + (string_starts_.size() * sizeof(uint32_t)) <= kHeldBytes,
           "it has more than {} MB of distinct text, which is the limit", kHeldBytes / kMegabyte);
  };
  ReadXml(zip_.Open(part),
          {.start = [&](const XmlElement& element) { string.Start(element.name); }, .end = end});
}

void Workbook::ReadStyles(const std::string& part) {
  // The built-in formats, with those of East Asian editions.
  std::map<int, Style> formats;
  for (auto [first, last] : {std::pair(14, 22), {27, 36}, {50, 58}}) {
    for (int id = first; id <= last; ++id) formats[id] = Style::kMoment;
  }
  for (int id : {18, 19, 20, 21, 32, 33, 45, 46, 47}) formats[id] = Style::kClock;

  std::string list;
  auto start = [&](const XmlElement& element) {
    int id = Parsed(element.Attribute("numFmtId"), 0);
    if (element.name.ends_with("fs") || element.name == "numFmts") list = element.name;
    if (element.name == "numFmt" && list == "numFmts")
      formats[id] = StyleOf(element.Attribute("formatCode"));
    if (element.name == "xf" && list == "cellXfs") styles_.push_back(formats[id]);
  };
  ReadXml(zip_.Open(part), {.start = start});
}

Workbook::Style Workbook::StyleOf(std::string_view format) {
  constexpr size_t kFormatBytes = 255;
  // Literals, colours, conditions and locales. [h] counts hours past 24.
  static const std::regex kDecoration(R"("[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]|general)");
  std::string codes =
      std::regex_replace(AsciiLower(format.substr(0, kFormatBytes)), kDecoration, "");
  bool has_time = codes.find_first_of("hs") != std::string::npos;
  if (codes.find_first_of(has_time ? "dy" : "dmy") != std::string::npos) return Style::kMoment;
  return has_time ? Style::kClock : Style::kNumber;
}

void Workbook::ReadRows(const Sheet& sheet, const std::function<bool(SampleRow)>& take) {
  SampleRow row;
  RichText value;
  std::string type;
  size_t style = 0;
  size_t next_column = 0;
  bool enough = false;
  auto start = [&](const XmlElement& element) {
    value.Start(element.name);
    std::string_view place = element.Attribute("r");
    if (element.name == "row") {
      row.line = Parsed(place, row.line + 1);
      next_column = 0;
    } else if (element.name == "c") {
      next_column = (place.empty() ? next_column : ColumnOf(place)) + 1;
      type = element.Attribute("t");
      style = Parsed<size_t>(element.Attribute("s"), 0);
      value.text.clear();
    }
  };
  auto end = [&](std::string_view name, std::string_view text) {
    value.End(name, text);
    if (name == "v") value.text = Unescape(text);
    if (name == "c" && !value.text.empty()) {
      Demand(next_column > 0 && next_column <= kMostColumns,
             "row {}: it has more than {} columns, which is the limit", row.line, kMostColumns);
      row.cells.resize(std::max(row.cells.size(), next_column));
      row.cells[next_column - 1] = CellText(type, style, std::move(value.text));
      value.text.clear();
    }
    if (name == "row" && !enough && row.CountFilled() > 0) enough = !take(row);
    if (name == "row") row.cells.clear();
  };
  ReadXml(zip_.Open(sheet.part), {.start = start, .end = end, .enough = [&] { return enough; }});
}

std::string Workbook::CellText(std::string_view type, size_t style, std::string value) const {
  if (type == "s") {
    size_t index = Parsed(value, string_starts_.size());
    Demand(index < string_starts_.size() - 1, "a cell names a string that it does not have");
    return strings_.substr(string_starts_[index],
                           string_starts_[index + 1] - string_starts_[index]);
  }
  if (type == "b") return value == "0" || value == "false" ? "false" : "true";
  if (type == "d" && value.ends_with("T00:00:00")) return value.substr(0, value.find('T'));
  if (!type.empty() && type != "n") return value;
  return NumberText(style < styles_.size() ? styles_[style] : Style::kNumber, std::move(value));
}

std::string Workbook::NumberText(Style style, std::string value) const {
  double number = Parsed(value, std::nan(""));
  if (!std::isfinite(number)) return value;
  if (style == Style::kNumber || number < 0 || number >= kSerialLimit) {
    if (value.find_first_of(".eE") == std::string::npos) return value;
    bool is_whole = number == std::trunc(number) && std::abs(number) <= kLargestSmallInteger;
    return is_whole ? std::to_string(static_cast<int64_t>(number)) : FractionText(number);
  }
  // A sheet keeps no more than milliseconds.
  int64_t micros = std::llround(number * kMillisPerDay) * kMicrosPerMilli;
  if (style == Style::kClock) return FormatTime(micros);
  int64_t epoch = counts_from_1904_ ? kEpochFrom1904 : kEpochFrom1900;
  if (!counts_from_1904_ && number < kFalseLeapDay) --epoch;
  micros -= epoch * kMicrosPerDay;
  return micros % kMicrosPerDay == 0 ? FormatDate(micros / kMicrosPerDay)
                                     : FormatTimestamp(micros, false);
}

// Text cells beside it may have decimal commas, among which 1.234 would be over a thousand.
std::string Workbook::FractionText(double number) const {
  std::string text = std::format("{}", number);
  if (decimal_comma_ == true) {
    std::ranges::replace(text, '.', ',');
  } else if (!decimal_comma_ && text.contains('.') &&
             ReadCell(text, Spelling::kCell, {.decimal_comma = true}).kind != kText) {
    text += '0';
  }
  return text;
}

}  // namespace tarn
