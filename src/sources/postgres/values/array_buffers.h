#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>
#include <vector>

#include "core/arrow.h"

namespace tarn::postgres {

// Collects the values of one Arrow array. Unlike Arrow's builders, it does nothing for a value but
// check for room and store it, in code that the caller inlines. The caller must use the Append
// function that suits the type.
class ArrayBuffers {
 public:
  explicit ArrayBuffers(TypePtr type);

  // For a type of fixed width, which `Value` must have. A bool takes one byte.
  template <typename Value>
  void Append(const Value& value) {
    values_.Append(&value, sizeof value);
  }
  // For a string or binary type.
  void AppendBytes(std::string_view bytes) {
    if (!bytes.empty()) bytes_.Append(bytes.data(), bytes.size());
    Append(static_cast<int32_t>(bytes_.size()));
  }
  // For a list type: makes a list of the values that elements() has got since the last list.
  void AppendList() { Append(static_cast<int32_t>(elements_->length())); }
  ArrayBuffers& elements() { return *elements_; }

  void AppendNull();

  // Returns the values so far, and starts a new array.
  std::shared_ptr<arrow::ArrayData> Finish();

 private:
  class Buffer {
   public:
    int64_t size() const { return end_ - begin_; }
    [[gnu::always_inline]] void Append(const void* bytes, size_t count) {
      if (count > static_cast<size_t>(limit_ - end_)) [[unlikely]]
        Grow(count);
      std::memcpy(end_, bytes, count);
      end_ += count;
    }
    std::shared_ptr<arrow::Buffer> Finish();

   private:
    [[gnu::cold]] void Grow(size_t count);

    std::shared_ptr<arrow::ResizableBuffer> memory_;
    uint8_t* begin_ = nullptr;
    uint8_t* end_ = nullptr;
    uint8_t* limit_ = nullptr;
    int64_t expected_size_ = 0;
  };

  int64_t length() const { return values_.size() >> std::countr_zero<unsigned>(width_); }

  TypePtr type_;
  bool has_offsets_;
  int width_;
  // The values or, with `has_offsets_`, where each of them ends.
  Buffer values_;
  Buffer bytes_;
  std::unique_ptr<ArrayBuffers> elements_;
  std::vector<int32_t> null_rows_;
};

}  // namespace tarn::postgres
