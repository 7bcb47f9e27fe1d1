// Dates and timestamps, in the spellings that docs/files.md lists.
#include <algorithm>
#include <array>
#include <chrono>

#include "core/text.h"
#include "core/time.h"
#include "formats/inference/cell.h"

namespace tarn {
namespace {

constexpr int kAbsent = -1;
// Excel and POSIX put a two-digit year in the hundred years that begin with these years.
constexpr int kExcelCentury = 1930;
constexpr int kPosixCentury = 1969;

int FullYear(int short_year, int century_start) {
  return century_start + ((short_year + 100 - (century_start % 100)) % 100);
}

class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool done() const { return rest_.empty(); }
  size_t size() const { return rest_.size(); }
  char next() const { return done() ? '\0' : rest_.front(); }

  bool Take(std::string_view word) {
    bool found = rest_.starts_with(word);
    if (found) rest_.remove_prefix(word.size());
    return found;
  }

  // Takes the next character and returns it if it is one of `characters`. Otherwise returns 0.
  char TakeOneOf(std::string_view characters) {
    char c = next();
    if (done() || !std::ranges::any_of(characters, [c](char one) { return one == c; })) return '\0';
    rest_.remove_prefix(1);
    return c;
  }

  // Takes a number of up to `most` digits. With fewer than `least`, takes nothing and returns
  // kAbsent.
  int Number(size_t least, size_t most) {
    int value = 0;
    size_t count = 0;
#pragma GCC unroll 4
    for (; count < most; ++count) {
      if (count == rest_.size() || !IsDigit(rest_[count])) break;
      value = (value * 10) + (rest_[count] - '0');
    }
    if (count < least) return kAbsent;
    rest_.remove_prefix(count);
    return value;
  }

  // Takes an English month name, whole or cut to three letters, and returns its number or kAbsent.
  int MonthName() {
    static constexpr std::array<std::string_view, 12> kMonths = {
        "january", "february", "march",     "april",   "may",      "june",
        "july",    "august",   "september", "october", "november", "december"};
    std::string word = AsciiLower(rest_.substr(0, rest_.find_first_of(" -/")));
    for (size_t month = 0; month < kMonths.size(); ++month) {
      if (word != kMonths[month] && word != kMonths[month].substr(0, 3)) continue;
      rest_.remove_prefix(word.size());
      return static_cast<int>(month) + 1;
    }
    return kAbsent;
  }

 private:
  std::string_view rest_;
};

struct Date {
  int year = kAbsent;
  int month = kAbsent;
  int day = kAbsent;
  uint8_t hints = kNoHint;
};

Date ScanYearFirst(Scanner& text, int year, bool strict) {
  Date date{.year = year};
  size_t least = strict ? 2 : 1;
  char mark = text.TakeOneOf(strict ? "-" : "-/.");
  if (mark != '\0') date.month = text.Number(least, 2);
  if (text.Take({&mark, 1})) date.day = text.Number(least, 2);
  return date;
}

// Scans a date like "Jan 31, 2024".
Date ScanMonthNameFirst(Scanner& text) {
  Date date{.month = text.MonthName()};
  if (text.Take(" ")) date.day = text.Number(1, 2);
  if (text.Take(", ") || text.Take(" ")) date.year = text.Number(4, 4);
  return date;
}

// Puts the parts of a date with a two-digit year, which were scanned as day, month and year, into
// the given order.
Date OrderShortDate(Date date, DateOrder order, bool may_begin_with_year) {
  constexpr int kLastDay = 31;
  date.hints = kShortYear;
  if (order == DateOrder::kMonthFirst) std::swap(date.day, date.month);
  if (order != DateOrder::kYearFirst) return date;
  if (!may_begin_with_year) return {};
  std::swap(date.day, date.year);
  if (date.year == 0 || date.year > kLastDay) date.hints |= kSurelyYear;
  return date;
}

// Without a `notation`, it takes only ISO 8601.
Date ScanDate(Scanner& text, const Notation* notation, bool is_declared) {
  int year = text.Number(4, 4);
  if (year != kAbsent) return ScanYearFirst(text, year, !notation);
  if (!notation) return {};
  size_t size = text.size();
  Date date{.day = text.Number(1, 2)};
  if (date.day == kAbsent) return ScanMonthNameFirst(text);
  bool may_begin_with_year = size - text.size() == 2;
  char mark = text.TakeOneOf("/.- ");
  if (mark == '\0') return {};
  DateOrder order = notation->date_order;
  date.month = text.Number(1, 2);
  bool is_named = date.month == kAbsent;
  if (is_named) {
    date.month = text.MonthName();
    if (order != DateOrder::kYearFirst || notation->follows_custom) order = DateOrder::kDayFirst;
  } else if (mark == ' ' || order == DateOrder::kLeaveAsText) {
    return {};
  }
  if (!text.Take({&mark, 1})) return {};
  date.year = text.Number(4, 4);
  if (date.year == kAbsent) {
    if (!is_named && mark != '/' && !is_declared) return {};
    date.year = text.Number(order == DateOrder::kYearFirst ? 1 : 2, 2);
    return date.year == kAbsent ? Date() : OrderShortDate(date, order, may_begin_with_year);
  }
  if (is_named || (mark == '.' && (notation->follows_custom || order == DateOrder::kYearFirst)))
    return date;
  if (order == DateOrder::kMonthFirst) std::swap(date.day, date.month);
  return order == DateOrder::kYearFirst ? Date() : date;
}

// Returns a fraction of a second in microseconds, or nothing if it is finer than that.
std::optional<int64_t> ScanFraction(Scanner& text) {
  int64_t micros = 0;
  int64_t unit = kMicrosPerSecond;
  for (int digit = text.Number(1, 1); digit != kAbsent; digit = text.Number(1, 1)) {
    unit /= 10;
    if (unit == 0 && digit != 0) return std::nullopt;
    micros += digit * unit;
  }
  return unit == kMicrosPerSecond ? std::nullopt : std::optional(micros);
}

std::optional<int64_t> ScanTime(Scanner& text) {
  int64_t hour = text.Number(1, 2);
  int64_t minute = text.Take(":") ? text.Number(2, 2) : kAbsent;
  bool has_seconds = text.Take(":");
  int64_t second = has_seconds ? text.Number(2, 2) : 0;
  std::optional<int64_t> fraction = has_seconds && text.Take(".") ? ScanFraction(text) : 0;
  if (text.next() == ' ') {
    bool afternoon = text.Take(" PM") || text.Take(" pm");
    if (afternoon || text.Take(" AM") || text.Take(" am"))
      hour = hour < 1 || hour > 12 ? kAbsent : (hour % 12) + (afternoon ? 12 : 0);
  }
  if (!fraction || std::min({hour, minute, second}) < 0 || hour > 23 ||
      std::max(minute, second) > 59)
    return std::nullopt;
  return (((((hour * 60) + minute) * 60) + second) * kMicrosPerSecond) + *fraction;
}

// Returns the zone's offset, in microseconds east of UTC.
std::optional<int64_t> ScanZone(Scanner& text) {
  text.Take(" ");
  if (text.Take("Z") || text.Take("UTC")) return 0;
  char sign = text.TakeOneOf("+-");
  int64_t hours = text.Number(2, 2);
  int64_t minutes = text.Take(":") || !text.done() ? text.Number(2, 2) : 0;
  if (sign == '\0' || hours < 0 || hours > 23 || minutes < 0 || minutes > 59) return std::nullopt;
  return (sign == '-' ? -1 : 1) * ((hours * 60) + minutes) * 60 * kMicrosPerSecond;
}

Cell ScanMoment(std::string_view cell, const Notation* notation, bool is_declared) {
  namespace chrono = std::chrono;
  Scanner text(cell);
  auto [year, month, day, hints] = ScanDate(text, notation, is_declared);
  if (notation && (hints & kShortYear) != 0) {
    if (FullYear(year, kExcelCentury) != FullYear(year, kPosixCentury)) hints |= kDisputedYear;
    year = FullYear(year, notation->century_start == 0 ? kPosixCentury : notation->century_start);
  }
  chrono::year_month_day date{chrono::year(year), chrono::month(month), chrono::day(day)};
  if (std::min({year, month, day}) < 1 || !date.ok()) return {};
  int64_t micros = chrono::sys_days(date).time_since_epoch().count() * kMicrosPerDay;
  if (text.done()) return {.kind = kDate, .hints = hints, .integer = micros};

  bool parted = text.TakeOneOf("T ") != '\0' || (notation && text.Take(", "));
  std::optional<int64_t> time = ScanTime(text);
  if (!parted || !time) return {};
  if (text.done()) return {.kind = kTimestamp, .hints = hints, .integer = micros + *time};
  std::optional<int64_t> zone = ScanZone(text);
  if (!zone || !text.done()) return {};
  return {.kind = kTimestampTz, .hints = hints, .integer = micros + *time - *zone};
}

}  // namespace

std::optional<int64_t> ReadTimeOfDay(std::string_view cell) {
  Scanner text(cell);
  std::optional<int64_t> time = ScanTime(text);
  return text.done() ? time : std::nullopt;
}

// With all calls inlined, the compiler drops the other spellings and knows each part's length.
[[gnu::flatten]] Cell ReadIsoMoment(std::string_view cell) {
  return ScanMoment(cell, nullptr, false);
}

Cell ReadMoment(std::string_view cell, std::optional<DateOrder> order) {
  if (!order) return ReadIsoMoment(cell);
  return ReadLocalMoment(cell, {.date_order = *order, .follows_custom = true}, false);
}

Cell ReadLocalMoment(std::string_view cell, const Notation& notation, bool is_declared) {
  return ScanMoment(cell, &notation, is_declared);
}

}  // namespace tarn
