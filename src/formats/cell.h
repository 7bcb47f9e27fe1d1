// What one piece of text stands for. Whatever would not come back as the same value stays text.
#pragma once

#include <cstdint>
#include <string_view>

#include "formats/evidence.h"

namespace tarn {

// What a column's text may stand for.
enum class Spelling : uint8_t {
  kCell,     // Anything, as people and spreadsheets write it.
  kLiteral,  // JSON's numbers and booleans.
  kString,   // JSON's strings, of which only ISO dates and timestamps are more than text.
  kPlain,    // Only itself.
  kTyped,    // It is not text.
};

// Of dates like 01/02/2024.
enum class DateOrder : uint8_t { kDayFirst, kMonthFirst, kLeaveAsText };

struct Notation {
  bool decimal_comma = false;
  DateOrder date_order = DateOrder::kDayFirst;

  bool operator==(const Notation&) const = default;
};

struct Cell {
  Kind kind = kText;    // kNoKind for a blank.
  int64_t integer = 0;  // Or a boolean, or the microseconds of a date or a timestamp.
  double real = 0;

  bool operator==(const Cell&) const = default;
};

Cell ReadCell(std::string_view text, Spelling spelling, Notation notation);

// A date, with or without a time and a zone. Without an `order`, only as ISO writes it.
Cell ReadMoment(std::string_view cell, std::optional<DateOrder> order);

}  // namespace tarn
