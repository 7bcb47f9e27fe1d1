#include "sources/postgres/values/array_buffers.h"

#include <arrow/util/bitmap_generate.h>

#include "core/error.h"
#include "core/limits.h"

namespace tarn::postgres {
namespace {

constexpr int64_t kLeastBufferBytes = 64;

std::shared_ptr<arrow::Buffer> PackedBooleans(const arrow::Buffer& bytes) {
  std::shared_ptr<arrow::Buffer> bits = Unwrap(arrow::AllocateEmptyBitmap(bytes.size()));
  arrow::internal::GenerateBitsUnrolled(bits->mutable_data(), 0, bytes.size(),
                                        [next = bytes.data()]() mutable { return *next++ != 0; });
  return bits;
}

std::shared_ptr<arrow::Buffer> ValidityBitmap(int64_t length, std::span<const int32_t> null_rows) {
  if (null_rows.empty()) return nullptr;
  std::shared_ptr<arrow::Buffer> valid = Unwrap(arrow::AllocateEmptyBitmap(length));
  uint8_t* bits = valid->mutable_data();
  arrow::bit_util::SetBitsTo(bits, 0, length, true);
  for (int32_t row : null_rows) arrow::bit_util::ClearBit(bits, row);
  return valid;
}

// Arrow's offsets are the ends with a zero before them.
std::shared_ptr<arrow::Buffer> OffsetsOfEnds(const arrow::Buffer& ends) {
  constexpr int64_t kOffsetBytes = sizeof(int32_t);
  std::shared_ptr<arrow::Buffer> offsets =
      Unwrap(arrow::AllocateBuffer(ends.size() + kOffsetBytes));
  std::memset(offsets->mutable_data(), 0, kOffsetBytes);
  std::memcpy(offsets->mutable_data() + kOffsetBytes, ends.data(), ends.size());
  return offsets;
}

}  // namespace

ArrayBuffers::ArrayBuffers(TypePtr type)
    : type_(std::move(type)),
      has_offsets_(!arrow::is_fixed_width(type_->id())),
      width_(has_offsets_ ? static_cast<int>(sizeof(int32_t)) : std::max(type_->byte_width(), 1)) {
  Invariant(width_ == 1 || width_ == 4 || width_ == 8 || width_ == 16,
            "the type is one that PostgreSQL's types map to");
  if (type_->id() == arrow::Type::LIST)
    elements_ = std::make_unique<ArrayBuffers>(type_->field(0)->type());
}

void ArrayBuffers::AppendNull() {
  null_rows_.push_back(static_cast<int32_t>(length()));
  if (elements_) return AppendList();
  if (has_offsets_) return AppendBytes({});
  switch (width_) {
    case sizeof(bool):
      return Append(false);
    case sizeof(int32_t):
      return Append(int32_t{0});
    case sizeof(int64_t):
      return Append(int64_t{0});
    default:
      return Append(__int128_t{0});
  }
}

std::shared_ptr<arrow::ArrayData> ArrayBuffers::Finish() {
  int64_t rows = length();
  arrow::BufferVector buffers = {ValidityBitmap(rows, null_rows_), values_.Finish()};
  if (type_->id() == arrow::Type::BOOL) buffers[1] = PackedBooleans(*buffers[1]);
  if (has_offsets_) buffers[1] = OffsetsOfEnds(*buffers[1]);
  if (has_offsets_ && !elements_) buffers.push_back(bytes_.Finish());
  auto data = arrow::ArrayData::Make(type_, rows, std::move(buffers), std::ssize(null_rows_));
  if (elements_) data->child_data.push_back(elements_->Finish());
  null_rows_.clear();
  return data;
}

// The next array is likely to be as large. Growing step by step would copy every value again.
std::shared_ptr<arrow::Buffer> ArrayBuffers::Buffer::Finish() {
  int64_t used = size();
  if (!memory_) memory_ = Unwrap(arrow::AllocateResizableBuffer(0));
  Check(memory_->Resize(used, /*shrink_to_fit=*/memory_->capacity() > used + (used / 4)));
  begin_ = end_ = limit_ = nullptr;
  expected_size_ = std::min(used + (used / 8), kBatchBytes);
  return std::move(memory_);
}

void ArrayBuffers::Buffer::Grow(size_t count) {
  int64_t used = size();
  int64_t needed = used + static_cast<int64_t>(count);
  constexpr int64_t kMostBytes = std::numeric_limits<int32_t>::max();
  if (needed > kMostBytes) throw Error(ErrorKind::kInvalidInput, "a value is larger than 2 GB");
  int64_t room =
      std::min(std::max({needed, 2 * used, expected_size_, kLeastBufferBytes}), kMostBytes);
  if (memory_) {
    Check(memory_->Resize(room));
  } else {
    memory_ = Unwrap(arrow::AllocateResizableBuffer(room));
  }
  begin_ = memory_->mutable_data();
  end_ = begin_ + used;
  limit_ = begin_ + room;
}

}  // namespace tarn::postgres
