// Reads one cell's text as a number, a date or a boolean. Text that would lose something in that
// conversion stays text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "formats/inference/evidence.h"

namespace tarn {

// Where a column's text comes from, which decides what it may be read as.
enum class Spelling : uint8_t {
  kCell,     // Anything, as people and spreadsheets write it.
  kLiteral,  // JSON's numbers and booleans.
  kString,   // JSON's strings, of which only ISO dates and timestamps are more than text.
  kPlain,    // Text that is never read as anything else.
  kTyped,    // Values that already have a type, as those from Parquet do.
};

// The order of the parts of dates like 01/02/2024 and 24/01/15.
enum class DateOrder : uint8_t { kDayFirst, kMonthFirst, kLeaveAsText, kYearFirst };

// How one column writes its numbers and dates.
struct Notation {
  bool decimal_comma = false;
  DateOrder date_order = DateOrder::kDayFirst;
  // A two-digit year falls in the hundred years that begin with this year. 0 means 1969.
  int century_start = 0;
  // By custom, 01.02.2024 and 01-Feb-24 begin with the day. If this is set they are read so,
  // whatever `date_order` is. It is set where the order was inferred and not given by the user.
  bool follows_custom = false;

  bool operator==(const Notation&) const = default;
};

// What the spelling of a cell says beyond its value. The rest of its column decides what follows.
enum Hint : uint8_t {
  kNoHint = 0,
  kBareExponent = 1U << 0,  // 12E3 may be a code.
  kPlusSign = 1U << 1,      // +49 may be a dialling code.
  kSurelyNumber = 1U << 2,  // No code is written as -5 or 2.5.
  kShortYear = 1U << 3,
  kDisputedYear = 1U << 4,  // From 30 to 68: Excel has it in the 1900s, and POSIX in the 2000s.
  kSurelyYear = 1U << 5,    // The date begins with two digits that cannot be a day.
  kNotWhole = 1U << 6,      // The number has a fraction. Set only in declared columns.
};

struct Cell {
  Kind kind = kText;  // kNoKind for a blank.
  uint8_t hints = kNoHint;
  int64_t integer = 0;  // Also holds a boolean, or the microseconds of a date or a timestamp.
  double real = 0;

  bool operator==(const Cell&) const = default;
};

Cell ReadCell(std::string_view text, Spelling spelling, Notation notation);

// Reads `true` or `false`, in any case.
Cell ReadBoolean(std::string_view text);

// Reads a date in ISO 8601, with or without a time and a zone.
Cell ReadIsoMoment(std::string_view cell);

// Reads a date, with or without a time and a zone. Without an `order`, it takes only ISO 8601.
Cell ReadMoment(std::string_view cell, std::optional<DateOrder> order);

// Reads a date or a timestamp in a column's notation. 10.11.12 may be a version and 10-11-12 a
// code, so they are dates only if the column `is_declared` to hold dates.
Cell ReadLocalMoment(std::string_view cell, const Notation& notation, bool is_declared);

// The microseconds of a time of day, like 13:45:10.5 or 1:45 PM.
std::optional<int64_t> ReadTimeOfDay(std::string_view cell);

// Rewrites a number like "−1.234,5" as "-1234.5", keeping leading zeros and any exponent. Returns
// nothing if the text is not a number.
std::optional<std::string> PlainNumber(std::string_view text, bool decimal_comma);

// Whether `value` has kept every digit of `number`: printed with the fewest digits, or with as many
// as `number` has, it gives the same digits.
template <typename Float>
bool HoldsAllDigits(Float value, std::string_view number);

}  // namespace tarn
