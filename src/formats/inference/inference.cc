#include "formats/inference/inference.h"

#include <charconv>
#include <cmath>
#include <format>
#include <set>

#include "core/text.h"
#include "core/thread_pool.h"
#include "formats/inference/declared_types.h"
#include "formats/inference/parsed_column.h"

namespace tarn {
namespace {

constexpr uint32_t kMoments = kDate | kTimestamp | kTimestampTz;

Evidence EvidenceOfTyped(const arrow::Array& values) {
  if (values.type_id() != arrow::Type::INT64) return Evidence::Of(*values.type());
  bool small = std::ranges::all_of(std::views::iota(int64_t{0}, values.length()), [&](int64_t row) {
    int64_t value = values.IsNull(row) ? 0 : As<arrow::Int64Array>(values).Value(row);
    return value >= -kLargestSmallInteger && value <= kLargestSmallInteger;
  });
  return {.kinds = small ? kSmallInteger : kLong};
}

// Whether every notation reads the text alike, as it does an ISO date or a plain integer.
bool IsUniversal(std::string_view text, const Cell& cell) {
  if ((cell.kind & kMoments) != 0) return text.size() > 7 && text[4] == '-' && text[7] == '-';
  return cell.kind != kText && text.find_first_of(".,") == std::string_view::npos;
}

// Whether a cell is a date with the year first, and the other orders give another date or none.
bool DiffersAsDate(const Cell& year_first, const Cell& day_first, const Cell& month_first) {
  if ((year_first.kind & kMoments) == 0) return false;
  auto differs = [&](const Cell& other) {
    return other.kind != kText && other.integer != year_first.integer;
  };
  return differs(day_first) || differs(month_first) ||
         (day_first.kind == kText && month_first.kind == kText);
}

// Reads a cell of a declared column, only to learn the notation. Whether the value fits the type is
// checked later, once the notation is known.
Cell ReadAsDeclared(std::string_view text, const arrow::DataType& type, const Notation& notation) {
  if (type.id() == arrow::Type::DATE32 || type.id() == arrow::Type::TIMESTAMP)
    return ReadLocalMoment(text, notation, /*is_declared=*/true);
  if (!arrow::is_numeric(type.id()) && !arrow::is_decimal(type.id())) return {};
  std::optional<std::string> number = PlainNumber(text, notation.decimal_comma);
  if (!number) return {};
  Cell cell{.kind = kFraction};
  std::from_chars(number->data(), number->data() + number->size(), cell.real);
  if (cell.real != std::trunc(cell.real)) cell.hints = kNotWhole;
  return cell;
}

// Whether a key's cell prints as it was written once it has a type. ISO dates and timestamps count,
// and ShapeOf then checks that they all have one form.
bool PrintsAsWritten(std::string_view text, const Cell& cell) {
  if (cell.kind == kBoolean) return text == "true" || text == "false";
  if ((cell.kind & kMoments) != 0)
    return IsUniversal(text, cell) && text.size() > 9 && IsDigit(text[9]);
  return text != "-0" && text.front() != '+' && std::ranges::all_of(text.substr(1), IsDigit) &&
         (IsDigit(text.front()) || text.front() == '-');
}

// The form of an ISO date or timestamp, without the digits of its time. Two values of one form are
// equal only if their text is.
std::string ShapeOf(std::string_view moment) {
  constexpr size_t kDateSize = 10;
  std::string shape = "d" + std::string(moment.substr(kDateSize));
  size_t zone = std::min(shape.find_first_of("+-"), shape.size());
  std::ranges::replace_if(std::span(shape).first(zone), IsDigit, '0');
  return shape;
}

}  // namespace

bool Survey::Column::is_number() const {
  return std::ranges::none_of(
      readings, [](const Reading& reading) { return (reading.evidence.kinds & kMoments) != 0; });
}

// Whether two spellings of one value are two keys in this column. A key that the table has stored
// by value must stay so, or its rows would not be found again. So must a key of timestamps, which
// cannot widen to string.
bool Survey::Column::keeps_spelling() const {
  return is_key && !declared && (known.kinds & (kTimestamp | kTimestampTz)) == 0 &&
         (known.empty() || (known.traits & kVerbatimKey) != 0);
}

// The forms of a ParsedColumn cover neither how a declared type reads a text, nor the spellings
// that tell keys apart, nor what the other ways find once the first has failed.
bool Survey::Column::LearnsAllFromExamples(const arrow::DataType& type) const {
  return !declared && ReadsAll(kFirst) && (!is_key || type.id() == arrow::Type::INT64);
}

Cell Survey::Column::Read(std::string_view text, Spelling spelling, Way way) {
  const Notation& notation = readings[way].notation;
  if (declared) return ReadAsDeclared(Trim(text), *declared, notation);
  Cell cell = ReadCell(text, spelling, notation);
  if (!is_key || cell.kind == kText || cell.kind == kNoKind) return cell;
  // 1.1 and 1.10 are two keys.
  if (cell.kind == kFraction) return (known.kinds & (kFraction | kFloat)) != 0 ? cell : Cell();
  if (!keeps_spelling()) return cell;
  if (Trim(text).size() != text.size() || !PrintsAsWritten(text, cell)) return {};
  if ((cell.kind & kMoments) == 0) return cell;
  // For JSON, the form of the time is ignored: programs leave out a fraction of zero, and a batch
  // of events may begin with either form.
  std::string shape = ShapeOf(spelling == Spelling::kCell ? text : text.substr(0, 11));
  if (key_shape.empty()) key_shape = known.kinds == kDate ? "d" : shape;
  return shape == key_shape ? cell : Cell();
}

Evidence Survey::Column::EvidenceOf(Way way) const {
  Evidence evidence = readings[way].evidence;
  uint8_t hints = readings[way].hints;
  bool may_be_code = ((hints & kBareExponent) != 0 && (known.kinds & kFraction) == 0) ||
                     ((hints & kPlusSign) != 0 && known.empty());
  if (may_be_code && (hints & kSurelyNumber) == 0) evidence.kinds |= kText;
  return evidence;
}

Survey::Column Survey::Begin(const RawColumn& raw) const {
  Column column{
      .name = raw.name, .known = raw.known, .declared = raw.declared, .is_key = raw.is_key};
  constexpr std::array kOrders = {DateOrder::kDayFirst, DateOrder::kMonthFirst,
                                  DateOrder::kYearFirst};
  for (Way way : {kFirst, kSecond, kThird}) {
    Notation& notation = column.readings[way].notation;
    notation.decimal_comma = way == kSecond;
    notation.date_order = kOrders[way];
    if (options_.date_order == DateOrder::kLeaveAsText && !raw.declared)
      notation.date_order = DateOrder::kLeaveAsText;
    notation.follows_custom = !GivenOrder() && (raw.known.traits & kGivenOrder) == 0;
    notation.century_start = options_.century_start.value_or(raw.known.century_start);
    // A column of text takes any value as it is.
    if (!raw.declared && raw.known.is_text()) column.readings[way].evidence.kinds = kText;
  }
  return column;
}

void Survey::Add(const Records& records) {
  // Spreadsheets write semicolons where the comma is the decimal mark.
  doubts_point_ |= records.delimiter == ';';
  has_typed_cells_ = records.unit == "row";
  std::vector<std::pair<const RawColumn*, Column*>> texts;
  for (const RawColumn& raw : records.columns) {
    auto [entry, is_new] = columns_.try_emplace({raw.name, raw.repeat});
    Column& column = entry->second;
    if (is_new) column = Begin(raw);
    if (raw.declared &&
        (raw.spelling != Spelling::kCell || raw.declared->id() == arrow::Type::STRING))
      continue;
    if (raw.spelling != Spelling::kTyped) {
      texts.emplace_back(&raw, &column);
      continue;
    }
    Evidence evidence = EvidenceOfTyped(*raw.values);
    for (Reading& reading : column.readings) reading.evidence.Add(evidence);
  }
  // A column that a connector sets beside a file's may have the name of one of them.
  bool is_parallel = IsWorthThreads(records.size(), texts.size()) &&
                     std::ranges::to<std::set>(std::views::values(texts)).size() == texts.size();
  ParallelFor(texts.size(), Bound::kCpu, is_parallel ? texts.size() : 1,
              [&](size_t i) { AddText(*texts[i].first, records, *texts[i].second); });
}

void Survey::AddText(const RawColumn& raw, const Records& records, Column& column) {
  const auto& texts = As<arrow::StringArray>(*raw.values);
  bool is_cell = raw.spelling == Spelling::kCell;
  auto example = [&](int64_t row) { return Example{texts.GetString(row), records.lines[row]}; };
  auto note = [&](Way way, const Cell& cell, int64_t row) {
    Reading& reading = column.readings[way];
    reading.evidence.kinds |= cell.kind;
    if (is_cell) reading.hints |= cell.hints;
    if ((cell.hints & kDisputedYear) != 0 && reading.disputed_year.text.empty())
      reading.disputed_year = example(row);
  };
  // A declared column never becomes text, so every way stays in use to the end.
  auto is_in_use = [&](Way way) { return column.declared || column.ReadsAll(way); };
  const ParsedColumn* parsed = ParsedOf(raw);
  bool reads_examples = parsed && column.LearnsAllFromExamples(*parsed->values->type());
  int64_t count = reads_examples ? std::ssize(parsed->examples) : texts.length();
  for (int64_t index = 0; index < count; ++index) {
    int64_t row = reads_examples ? parsed->examples[index] : index;
    bool reads_first = is_in_use(kFirst);
    bool reads_second = is_in_use(kSecond);
    bool reads_third = is_in_use(kThird);
    if (!reads_first && !reads_second && !reads_third) return;
    if (texts.IsNull(row)) continue;
    std::string_view text = texts.GetView(row);
    Cell first = reads_first ? column.Read(text, raw.spelling, kFirst) : Cell();
    if (!reads_second && !reads_third) {
      note(kFirst, first, row);
      continue;
    }
    bool same = reads_first && (!is_cell || IsUniversal(text, first));
    Cell second = same ? first : Cell();
    if (!same && reads_second) second = column.Read(text, raw.spelling, kSecond);
    Cell third;
    if (reads_third && ((first.kind | second.kind) & ~(kMoments | kText)) == 0) {
      third = same ? first : column.Read(text, raw.spelling, kThird);
      if (column.year_first.text.empty() && DiffersAsDate(third, first, second))
        column.year_first = example(row);
    }
    // In a declared column, a cell like `n/a` or 30/02/24 is a bad row that rules out no way.
    if (column.declared && first.kind == kText && second.kind == kText &&
        (third.hints & kSurelyYear) == 0) {
      if (third.kind != kText) note(kThird, third, row);
      continue;
    }
    note(kFirst, first, row);
    note(kSecond, second, row);
    if (reads_third) note(kThird, third, row);
    if (first == second) {
      if (!column.has_bare_number) column.has_bare_number = first.kind != kNoKind && text != "0";
      continue;
    }
    column.has_final_zero |= text.ends_with('0');
    const std::string& shown = column.differing.text;
    if (shown.empty() || (text.contains(',') && !shown.contains(',')))
      column.differing = example(row);
  }
}

std::optional<Error> Survey::Annotate(Records& records) const {
  bool suggests_commas = SuggestsCommas();
  for (RawColumn& raw : records.columns) {
    const Column& column = columns_.at({raw.name, raw.repeat});
    Choice choice = Choose(column, suggests_commas);
    if (choice.doubt) return records.Describe(*choice.doubt);
    const Reading& reading = column.readings[choice.way];
    raw.notation = reading.notation;
    raw.evidence =
        column.declared ? DeclaredEvidence(*column.declared) : column.EvidenceOf(choice.way);
    Evidence all = column.known;
    all.Add(raw.evidence);
    if (raw.evidence.empty() || (column.declared ? raw.evidence : all).is_text()) continue;
    raw.evidence.traits |= choice.trait | (column.keeps_spelling() ? kVerbatimKey : 0U);
    if ((reading.hints & kShortYear) != 0) raw.evidence.century_start = raw.notation.century_start;
    if ((reading.hints & kDisputedYear) == 0 || raw.notation.century_start != 0) continue;
    return records.Describe(
        {.line = reading.disputed_year.line,
         .reason = std::format("{} in column {} is ambiguous: its year has two digits, and may be "
                               "in the 1900s or the 2000s",
                               Trim(reading.disputed_year.text), raw.name),
         .hint = std::format("Set {} to the earliest year that it may be, like 1930 or 2000. To "
                             "keep the text, declare it a string in `columns` (--column).",
                             OptionName("century_start"))});
  }
  return std::nullopt;
}

std::map<std::pair<std::string, int>, uint32_t> Survey::Proofs() const {
  std::map<std::pair<std::string, int>, uint32_t> proofs;
  bool suggests_commas = SuggestsCommas();
  for (const auto& [name, column] : columns_) proofs[name] = Choose(column, suggests_commas).trait;
  return proofs;
}

void Infer(Records& records) {
  Survey survey;
  survey.Add(records);
  Invariant(!survey.Annotate(records), "only cells can be ambiguous");
}

}  // namespace tarn
