#pragma once

#include <arrow/util/bit_util.h>

#include <cstdint>
#include <memory>
#include <string_view>

#include "core/arrow.h"
#include "formats/text_input.h"

namespace tarn {

// Builds a string array. It takes the place of Arrow's builder where a reader adds every cell of a
// file, since that one makes several calls and checks for each value.
class TextArrayBuilder {
 public:
  int64_t size() const { return rows_; }

  void Append(std::string_view text) { text.copy(Extend(text.size()), text.size()); }
  void AppendPadded(std::string_view text) { CopyPadded(text, Extend(text.size())); }

  void AppendNull() {
    Extend(0);
    arrow::bit_util::ClearBit(valid_, rows_ - 1);
    ++nulls_;
  }
  void AppendNulls(int64_t count);

  // Makes room for `factor` times what it holds, so that it need not grow by copying.
  void Expect(double factor);

  // Leaves the builder empty.
  ArrayPtr Finish();

 private:
  // Adds a row of `size` bytes, and returns where they go.
  char* Extend(size_t size) {
    int64_t begin = bytes_;
    int64_t end = begin + static_cast<int64_t>(size);
    if (rows_ == row_capacity_ || end > byte_capacity_) [[unlikely]]
      Grow(rows_ + 1, end);
    bytes_ = end;
    offsets_[++rows_] = static_cast<int32_t>(end);
    return chars_ + begin;
  }

  void Grow(int64_t rows, int64_t bytes);
  void Reserve(int64_t rows, int64_t bytes);

  int64_t rows_ = 0;
  int64_t bytes_ = 0;
  int64_t nulls_ = 0;
  int64_t row_capacity_ = 0;
  int64_t byte_capacity_ = -1;  // Without the padding. Negative while there is no buffer.
  uint8_t* valid_ = nullptr;    // The bits of the rows to come are already set.
  int32_t* offsets_ = nullptr;
  char* chars_ = nullptr;
  std::shared_ptr<arrow::ResizableBuffer> valid_buffer_;
  std::shared_ptr<arrow::ResizableBuffer> offset_buffer_;
  std::shared_ptr<arrow::ResizableBuffer> char_buffer_;
};

}  // namespace tarn
