// From text to types, for files and events alike.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "formats/read_options.h"
#include "formats/records.h"

namespace tarn {

// Learns the kinds of values in the columns of one file, and how it writes numbers and dates.
class Survey {
 public:
  explicit Survey(const ReadOptions& options = {});

  void Add(const Records& records);

  // Gives the columns, which were added, their notation and evidence. Returns why that cannot be
  // done if nothing so far tells how to read one.
  std::optional<Error> Annotate(Records& records) const;

 private:
  // Each cell is read in two notations, which differ in all that the options leave open.
  struct Column {
    Evidence first;
    Evidence second;
    std::string example;  // A cell that they read differently, by preference one with a comma.
    int64_t line = 0;

    bool is_number() const;
  };
  enum class Reading : uint8_t { kFirst, kSecond, kNeither, kOpen };

  void AddText(const RawColumn& raw, const Records& records, Column& column) const;
  static Reading ByItself(const Column& column);
  Reading Decide(const Column& column) const;

  Notation first_;
  Notation second_;
  std::map<std::pair<std::string, int>, Column> columns_;
};

// For records that are all there is, and have nothing ambiguous, as those from JSON.
void Infer(Records& records);

// `type` is that of the column's evidence, or of more.
ArrayPtr Convert(const RawColumn& column, const TypePtr& type);

}  // namespace tarn
