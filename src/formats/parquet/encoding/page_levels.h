// Works out the definition and repetition levels with which Parquet stores nulls and nesting.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "formats/parquet/encoding/plain_values.h"

namespace tarn::encoding {

// The way from a top-level field down to one of its leaves.
struct LeafPath {
  arrow::FieldVector fields;  // The top-level field first, the leaf last.
  std::vector<int> children;  // For each field but the first, its index in its parent.
};

// The leaves of `field`, in the order of their columns in a file.
std::vector<LeafPath> LeavesOf(const FieldPtr& field);

// The levels of one leaf column in the page that is being filled.
class PageLevels {
 public:
  // Receives a range of the leaf's array. Of those values, the page must store all but the nulls.
  using ValueSink = std::function<void(const arrow::Array& leaf, int64_t begin, int64_t end)>;

  PageLevels(LeafPath path, const parquet::ColumnDescriptor& column);

  // Adds the rows [begin, end) of the top-level column. Throws if a required field is null.
  void Append(const arrow::Array& column, int64_t begin, int64_t end, const ValueSink& sink);

  // The number of levels: one for each value, null and empty list.
  int64_t count() const { return count_; }
  // How many of those have no value.
  int64_t nulls() const { return nulls_; }

  // Appends the levels as a version 1 data page begins with them, and starts the next page.
  void Flush(ByteBuffer& out);

 private:
  class Walk;

  void AppendFlat(const arrow::Array& column, int64_t begin, int64_t end);

  LeafPath path_;
  uint8_t max_definition_;
  uint8_t max_repetition_;
  int64_t count_ = 0;
  int64_t nulls_ = 0;
  std::vector<uint8_t> definitions_;  // For a flat column, empty until the page has a null.
  std::vector<uint8_t> repetitions_;
};

}  // namespace tarn::encoding
