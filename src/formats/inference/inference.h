// Infers the types of columns from their text, for files and events alike.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>

#include "formats/read_options.h"
#include "formats/records.h"

namespace tarn {

// Learns which kinds of values each column of one file has, and how it writes numbers and dates.
//
// A column's notation comes from the options, or else from its own values, or else from what its
// table has stored about it. Other columns and the delimiter never decide a value. They can only
// turn a default into an error that asks the user: the default that 1.234 has a decimal point, and
// the default that 1.234.567 is text.
class Survey {
 public:
  explicit Survey(ReadOptions options = {}) : options_(std::move(options)) {}

  // Turns off those two defaults, for text that may have come from a file with decimal commas.
  void DoubtDecimalPoint() { doubts_point_ = true; }

  void Add(const Records& records);

  // Sets the notation and evidence of each column, which must have been passed to Add. Returns an
  // error for the user if the rows so far leave a column ambiguous.
  std::optional<Error> Annotate(Records& records) const;

  // The notation that each column has proved or was assumed to have, as Trait bits.
  std::map<std::pair<std::string, int>, uint32_t> Proofs() const;

 private:
  // Each cell is read in up to three ways. A column has either numbers or dates, so one way can try
  // a decimal mark and a date order at once.
  enum Way : uint8_t {
    kFirst,   // A decimal point, or the day first.
    kSecond,  // A decimal comma, or the month first.
    kThird,   // The year first. It reads no numbers.
  };
  // A cell to show in an error.
  struct Example {
    std::string text;
    int64_t line = 0;
  };
  // What one way of reading has found in a column.
  struct Reading {
    Notation notation;
    Evidence evidence;
    uint8_t hints = kNoHint;
    Example disputed_year;
  };
  struct Choice {
    Way way = kFirst;
    uint32_t trait = 0;           // What the table should remember for later files.
    std::optional<Reject> doubt;  // Set if the column is ambiguous.
  };
  struct Column {
    std::string name;
    Evidence known;
    TypePtr declared;
    bool is_key = false;
    std::array<Reading, 3> readings;
    Example differing;      // The first two ways disagree on it. One with a comma is preferred.
    Example year_first;     // The third way reads it as a date that the others do not.
    std::string key_shape;  // How a key's first date or timestamp is written.
    bool has_bare_number = false;  // Like 950, with no mark. Zero does not count.
    bool has_final_zero = false;   // A number with a mark ends in 0, like 1.200.

    bool is_number() const;
    bool keeps_spelling() const;
    bool ReadsAll(Way way) const { return (readings[way].evidence.kinds & kText) == 0; }
    // Whether the examples of a ParsedColumn of `type` can stand for all its rows.
    bool LearnsAllFromExamples(const arrow::DataType& type) const;
    Cell Read(std::string_view text, Spelling spelling, Way way);
    Evidence EvidenceOf(Way way) const;
    uint32_t TraitOf(Way way) const;
    // The decimal mark, if only one makes numbers of all the cells.
    std::optional<Way> ProvenMark() const;
    // The decimal mark, if the declared type holds only whole numbers and only one mark gives them.
    std::optional<Way> MarkOfWholeNumbers() const;
    Choice Take(Way way) const;
    // Like Take, but doubts a decimal comma if earlier files were assumed to have a point.
    Choice TakeMark(Way way) const;
    Choice Doubt(const Example& cell, std::string_view cause, std::string hint) const;
  };

  Column Begin(const RawColumn& raw) const;
  static void AddText(const RawColumn& raw, const Records& records, Column& column);
  std::optional<Way> GivenOrder() const;
  bool SuggestsCommas() const;
  Choice Choose(const Column& column, bool suggests_commas) const;
  Choice ChooseMark(const Column& column, bool suggests_commas) const;
  Choice ChooseOrder(const Column& column) const;

  ReadOptions options_;
  bool doubts_point_ = false;
  bool has_typed_cells_ = false;  // The records come from a workbook.
  std::map<std::pair<std::string, int>, Column> columns_;
};

// Surveys and annotates one batch on its own. Its columns must be of a kind that cannot be
// ambiguous, as those from JSON are.
void Infer(Records& records);

// Converts an annotated column to `type`, which is the type of its evidence or a wider one.
ArrayPtr Convert(const RawColumn& column, const TypePtr& type);
// The same for `count` rows from `begin` on.
ArrayPtr Convert(const RawColumn& column, const TypePtr& type, int64_t begin, int64_t count);

}  // namespace tarn
