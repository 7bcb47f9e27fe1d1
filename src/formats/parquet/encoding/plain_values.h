// Converts Arrow values to Parquet's PLAIN encoding. The writer gathers every value in that form
// first, so its dictionaries, statistics and compression need not know Arrow's types.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "core/arrow.h"

namespace parquet {
class ColumnDescriptor;
}

namespace tarn::encoding {

// The bytes after the end of a ByteBuffer that may be read or overwritten, so that short values can
// be handled as whole words.
inline constexpr int64_t kSlackBytes = 32;

// Bytes that grow at their end. Unlike a string, it does not zero the room that it makes.
class ByteBuffer {
 public:
  int64_t size() const { return bytes_.length(); }
  std::string_view view() const {
    return {reinterpret_cast<const char*>(bytes_.data()), static_cast<size_t>(size())};
  }

  // Returns the end, after which there is room for `bytes` and the slack.
  char* Reserve(int64_t bytes) {
    if (size() + bytes + kSlackBytes > bytes_.capacity())
      Check(bytes_.Reserve(bytes + (2 * kSlackBytes)));
    return reinterpret_cast<char*>(bytes_.mutable_data()) + size();
  }
  // Takes in what was written to the reserved room, up to `end`.
  void ExtendTo(const char* end) { bytes_.Rewind(end - view().data()); }

  void Append(std::string_view bytes) {
    char* end = Reserve(std::ssize(bytes));
    ExtendTo(end + bytes.copy(end, bytes.size()));
  }
  void Prepend(std::string_view bytes);
  // Empties the buffer, and frees its memory if that is more than `kept_bytes`.
  void Clear(int64_t kept_bytes);

 private:
  arrow::BufferBuilder bytes_;
};

template <typename Number>
Number Load(const char* bytes) {
  Number number;
  std::memcpy(&number, bytes, sizeof number);
  return number;
}

// How the values of one leaf column are stored and ordered.
struct PlainType {
  enum class Kind : uint8_t {
    kBool,  // One byte for each value, until the page is written.
    kInt32,
    kInt64,
    kFloat,
    kDouble,
    kWideDecimal,  // Big-endian and signed.
    kFixed,
    kSized,  // Each value follows its size, which takes four bytes.
  };

  static PlainType Of(const parquet::ColumnDescriptor& column);

  Kind kind = Kind::kSized;
  int width = 0;  // The bytes of a value. 0 for kSized.
  bool is_decimal = false;
};

inline constexpr int kSizeBytes = sizeof(uint32_t);

// Calls `visit` with each of the plain values. A kSized value is given without its size.
void ForEachValue(const PlainType& type, std::string_view plain, auto visit) {
  for (const char *next = plain.data(), *end = next + plain.size(); next != end;) {
    std::string_view value = type.width > 0
                                 ? std::string_view(next, type.width)
                                 : std::string_view(next + kSizeBytes, Load<uint32_t>(next));
    next = value.data() + value.size();
    visit(value);
  }
}

// Appends those of the values [begin, end) that are not null.
void AppendPlain(const PlainType& type, const arrow::Array& values, int64_t begin, int64_t end,
                 ByteBuffer& plain);
// Appends one value, in the form that ForEachValue gives.
void AppendPlain(const PlainType& type, std::string_view value, ByteBuffer& plain);

// In the form that ForEachValue gives.
struct Bounds {
  std::string min;
  std::string max;
};

// The least and greatest values, NaN aside, or nullopt if there are none. A kSized bound is cut to
// `most_bytes`. A zero is -0 as the least value and +0 as the greatest, as Parquet requires.
std::optional<Bounds> BoundsOf(const PlainType& type, const ByteBuffer& plain, size_t most_bytes);

}  // namespace tarn::encoding
