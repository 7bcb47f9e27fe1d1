#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/concealer.h"
#include "core/rescued.h"
#include "sources/database/projection.h"
#include "sources/postgres/values/column_builder.h"

namespace tarn::postgres {

// A projection, together with the PostgreSQL table that it reads.
struct Projection : database::Projection {
  Table table;

  const Column& SourceColumn(size_t index) const { return *table.FindColumn(numbers[index]); }

  // The type as which a column is read. A uuid or a time that the lake stores as a string is read
  // as the server prints it.
  ValueType SourceType(size_t index) const;

  // Returns this projection with only the key columns.
  Projection OfKey() const;
};

// Builds the rows of a projection cell by cell. The clear values of hashed columns never leave this
// class.
class RowBuilder {
 public:
  RowBuilder(Projection projection, bool check_text);

  const Projection& projection() const { return projection_; }

  void AppendText(size_t column, std::string_view text) {
    bytes_ += std::ssize(text);
    if (!columns_[column].AppendText(text)) Rescue(column);
  }
  void AppendNull(size_t column) { columns_[column].AppendNull(); }
  void EndRow();
  // Appends and ends a row of a binary COPY, as NextCopyRow gives it.
  void AppendCopyRow(WireReader fields);

  int32_t rows() const { return rows_; }
  // Roughly the memory that the rows take.
  int64_t bytes() const { return bytes_; }

  // Returns the rows so far. Throws kConflict if a row has a value in one of the projection's
  // `unchecked` columns.
  BatchPtr Finish();

 private:
  void Rescue(size_t column);

  Projection projection_;
  std::vector<ColumnBuilder> columns_;
  arrow::FieldVector clear_fields_;
  SchemaPtr clear_schema_;
  Concealer concealer_;
  // By column: its name if it is in Projection::entered, or else "".
  std::vector<std::string> entered_names_;
  Rescued row_rescued_;
  // Builds `_tarn_rescued`. The NULLs for rows with no rescued value are appended later, in bulk.
  std::unique_ptr<arrow::StringBuilder> rescued_;
  std::vector<bool> reported_;
  int32_t rows_ = 0;
  int64_t bytes_ = 0;
};

}  // namespace tarn::postgres
