#include "formats/text_array_builder.h"

#include <algorithm>
#include <limits>

#include "core/error.h"

namespace tarn {
namespace {

constexpr int64_t kLeastBuilderRows = 64;
constexpr int64_t kLeastBuilderBytes = 256;

uint8_t* Enlarge(std::shared_ptr<arrow::ResizableBuffer>& buffer, int64_t bytes) {
  if (buffer) {
    Check(buffer->Resize(bytes));
  } else {
    buffer = Unwrap(arrow::AllocateResizableBuffer(bytes));
  }
  return buffer->mutable_data();
}

// Giving memory back takes a copy, so it is done only if much of the buffer is unused.
std::shared_ptr<arrow::Buffer> CutTo(std::shared_ptr<arrow::ResizableBuffer> buffer,
                                     int64_t bytes) {
  Check(buffer->Resize(bytes, /*shrink_to_fit=*/bytes < buffer->capacity() / 3 * 2));
  return buffer;
}

}  // namespace

void TextArrayBuilder::AppendNulls(int64_t count) {
  if (count == 0) return;
  Grow(rows_ + count, bytes_);
  std::fill_n(offsets_ + rows_ + 1, count, static_cast<int32_t>(bytes_));
  arrow::bit_util::SetBitsTo(valid_, rows_, count, false);
  rows_ += count;
  nulls_ += count;
}

void TextArrayBuilder::Expect(double factor) {
  // Later values are often a little longer, as ids are.
  constexpr double kMargin = 1.125;
  auto scale = [&](int64_t count) {
    return static_cast<int64_t>(static_cast<double>(count) * factor * kMargin);
  };
  Reserve(scale(rows_), scale(bytes_));
}

void TextArrayBuilder::Grow(int64_t rows, int64_t bytes) {
  Reserve(rows > row_capacity_ ? std::max({rows, 2 * row_capacity_, kLeastBuilderRows}) : 0,
          bytes > byte_capacity_ ? std::max({bytes, 2 * byte_capacity_, kLeastBuilderBytes}) : 0);
}

void TextArrayBuilder::Reserve(int64_t rows, int64_t bytes) {
  if (rows > row_capacity_) {
    int64_t had = arrow::bit_util::BytesForBits(row_capacity_);
    int64_t has = arrow::bit_util::BytesForBits(rows);
    valid_ = Enlarge(valid_buffer_, has);
    std::fill(valid_ + had, valid_ + has, std::numeric_limits<uint8_t>::max());
    offsets_ =
        reinterpret_cast<int32_t*>(Enlarge(offset_buffer_, (rows + 1) * int64_t{sizeof(int32_t)}));
    offsets_[0] = 0;
    row_capacity_ = rows;
  }
  if (bytes > byte_capacity_) {
    Invariant(bytes <= std::numeric_limits<int32_t>::max(), "a batch's text is under 2 GB");
    chars_ = reinterpret_cast<char*>(Enlarge(char_buffer_, bytes + int64_t{kTextPadding}));
    byte_capacity_ = bytes;
  }
}

ArrayPtr TextArrayBuilder::Finish() {
  Reserve(1, 0);
  TextArrayBuilder built = std::exchange(*this, {});
  return std::make_shared<arrow::StringArray>(
      built.rows_, CutTo(built.offset_buffer_, (built.rows_ + 1) * int64_t{sizeof(int32_t)}),
      CutTo(built.char_buffer_, built.bytes_),
      built.nulls_ == 0 ? nullptr
                        : CutTo(built.valid_buffer_, arrow::bit_util::BytesForBits(built.rows_)),
      built.nulls_);
}

}  // namespace tarn
