#pragma once

#include <string>
#include <string_view>

#include "sources/postgres/values/array_buffers.h"
#include "sources/postgres/values/types.h"
#include "sources/postgres/values/wire.h"

namespace tarn::postgres {

// Builds one Arrow column from PostgreSQL's values. The text and binary forms of a value give the
// same cell, so a copy, which reads binary, agrees with the stream, which reads text.
class ColumnBuilder {
 public:
  // Set `check_text` if the database's text may not be valid UTF-8.
  ColumnBuilder(ValueType type, const TypePtr& arrow_type, bool check_text);

  // AppendText and AppendBinary return false if the Arrow type cannot hold the value exactly. The
  // value is then available from exact_text().
  bool AppendText(std::string_view text);
  // For arrays and Kind::kPrinted, `bytes` is the value's text.
  bool AppendBinary(std::string_view bytes) {
    if (is_verbatim_) {
      values_.AppendBytes(bytes);
    } else if (type_.kind == Kind::kLong && !type_.array) {
      values_.Append(WireReader(bytes).Read<int64_t>());
    } else if (type_.kind == Kind::kInt && !type_.array && bytes.size() == sizeof(int32_t)) {
      values_.Append(WireReader(bytes).Read<int32_t>());
    } else {
      return ConvertBinary(bytes);
    }
    return true;
  }
  void AppendNull() { values_.AppendNull(); }

  const std::string& exact_text() const { return exact_text_; }
  ArrayPtr Finish() { return arrow::MakeArray(values_.Finish()); }

 private:
  bool ConvertBinary(std::string_view bytes);
  bool AppendScalarText(std::string_view text, ArrayBuffers& scalars) const;
  bool AppendArrayText(std::string_view text);
  bool AppendBinaryNumeric(std::string_view bytes);
  bool AppendAsPrinted(std::string_view bytes);

  ValueType type_;
  bool check_text_;
  bool is_verbatim_;  // Whether a cell is the bytes that AppendBinary gets, with no check.
  ArrayBuffers values_;
  std::string exact_text_;
};

}  // namespace tarn::postgres
