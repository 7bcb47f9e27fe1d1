// The bytes that stand for one value, in a key's hash and in a row copy. docs/formats.md gives the
// encoding, which stored hashes depend on. A type promotion does not change a value's bytes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "core/arrow.h"

namespace tarn::lake {

// A string to which appending a few bytes is quick, because it needs no call.
class EncodedBytes {
 public:
  std::string_view view() const { return {room_.data(), size_}; }
  char* data() { return room_.data(); }
  size_t size() const { return size_; }
  void Clear() { size_ = 0; }
  void Reserve(size_t bytes) {
    if (bytes > room_.size())
      room_.resize_and_overwrite(bytes, [=](char*, size_t) { return bytes; });
  }

  // Adds `bytes` bytes, and returns them for the caller to fill.
  char* Extend(size_t bytes) {
    if (size_ + bytes > room_.size()) Reserve(std::max(size_ + bytes, 2 * size_));
    return room_.data() + std::exchange(size_, size_ + bytes);
  }
  void Append(auto number) { std::memcpy(Extend(sizeof number), &number, sizeof number); }

 private:
  std::string room_;
  size_t size_ = 0;
};

class ValueEncoder {
 public:
  explicit ValueEncoder(ArrayPtr values);

  void Append(int64_t row, EncodedBytes& out) const;

 private:
  ArrayPtr values_;
  arrow::Type::type type_;
  const uint8_t* validity_;  // Null if no value is null.
  int64_t offset_;
  int width_;
  const char* fixed_ = nullptr;         // The first value, if `width_` is positive.
  std::vector<ValueEncoder> elements_;  // Has one item, for a list.
};

// Appends the exact text of a rescued value, which stands in the place of the column's value.
void EncodeRescuedText(std::string_view text, EncodedBytes& out);

bool IsDecodable(const arrow::DataType& type);

// Moves one value of `type` from the start of `bytes` to `builder`. ValueEncoder must have written
// it.
void DecodeValue(const arrow::DataType& type, std::string_view& bytes,
                 arrow::ArrayBuilder& builder);

}  // namespace tarn::lake
