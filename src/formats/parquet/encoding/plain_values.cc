#include "formats/parquet/encoding/plain_values.h"

#include <parquet/schema.h>

#include <bit>
#include <limits>

#include "core/error.h"

namespace tarn::encoding {
namespace {

using Kind = PlainType::Kind;

constexpr int kDecimalBytes = sizeof(__uint128_t);

// `put(row, out)` writes the `width` bytes of a row's value. It is called for null rows too, whose
// bytes the next value overwrites, because that is faster than a branch that is hard to predict.
void AppendFixedWidth(const arrow::Array& values, int64_t begin, int64_t end, int width,
                      ByteBuffer& plain, auto put) {
  char* out = plain.Reserve((end - begin) * width);
  const uint8_t* valid = values.null_count() > 0 ? values.null_bitmap_data() : nullptr;
  for (int64_t row = begin + values.offset(), last = end + values.offset(); row < last; ++row) {
    put(row, out);
    out += width * static_cast<ptrdiff_t>(!valid || arrow::bit_util::GetBit(valid, row));
  }
  plain.ExtendTo(out);
}

// Copies the first `Bytes` bytes of each value. Arrow's values lie `stride` bytes apart.
template <int Bytes>
void AppendWords(const arrow::Array& values, int64_t begin, int64_t end, int stride,
                 ByteBuffer& plain) {
  const char* data = values.data()->GetValues<char>(1, 0);
  AppendFixedWidth(values, begin, end, Bytes, plain,
                   [=](int64_t row, char* out) { std::memcpy(out, data + (row * stride), Bytes); });
}

void AppendSized(const arrow::BinaryArray& values, int64_t begin, int64_t end, ByteBuffer& plain) {
  const int32_t* offsets = values.raw_value_offsets();
  const uint8_t* data = values.raw_data();
  const uint8_t* valid = values.null_count() > 0 ? values.null_bitmap_data() : nullptr;
  int64_t first_bit = values.offset();
  int64_t last_short = offsets[end] - kSlackBytes;  // The last offset with that many bytes to read.
  char* out = plain.Reserve(offsets[end] - offsets[begin] + ((end - begin) * kSizeBytes));
  for (int64_t row = begin; row < end; ++row) {
    if (valid && !arrow::bit_util::GetBit(valid, first_bit + row)) continue;
    int32_t offset = offsets[row];
    int32_t size = offsets[row + 1] - offset;
    std::memcpy(out, &size, kSizeBytes);
    out += kSizeBytes;
    if (size <= kSlackBytes && offset <= last_short) {
      std::memcpy(out, data + offset, kSlackBytes);
    } else if (size > 0) {
      std::memcpy(out, data + offset, size);
    }
    out += size;
  }
  plain.ExtendTo(out);
}

template <typename Number>
std::optional<Bounds> NumberBounds(std::string_view plain) {
  using Limits = std::numeric_limits<Number>;
  Number min = Limits::has_infinity ? Limits::infinity() : Limits::max();
  Number max = Limits::has_infinity ? -Limits::infinity() : Limits::min();
  for (size_t at = 0; at < plain.size(); at += sizeof(Number)) {
    auto value = Load<Number>(plain.data() + at);
    min = value < min ? value : min;
    max = value > max ? value : max;
  }
  if (min > max) return std::nullopt;
  if (min == 0) min = -Number{0};
  if (max == 0) max = Number{0};
  auto bytes = [](Number bound) {
    return std::string(reinterpret_cast<const char*>(&bound), sizeof bound);
  };
  return Bounds{.min = bytes(min), .max = bytes(max)};
}

// A number that orders values as their first 16 bytes do. Reads into the buffer's slack.
__uint128_t LeadingBytes(std::string_view value) {
  __uint128_t bytes = (__uint128_t{std::byteswap(Load<uint64_t>(value.data()))} << 64) |
                      std::byteswap(Load<uint64_t>(value.data() + sizeof(uint64_t)));
  return value.size() >= sizeof bytes ? bytes : bytes & ~(~__uint128_t{0} >> (8 * value.size()));
}

std::optional<Bounds> BytesBounds(const PlainType& type, std::string_view plain,
                                  size_t most_bytes) {
  if (plain.empty()) return std::nullopt;
  __uint128_t sign = type.kind == Kind::kWideDecimal ? __uint128_t{1} << 127 : 0;
  std::string_view min = type.width > 0 ? plain.substr(0, type.width)
                                        : plain.substr(kSizeBytes, Load<uint32_t>(plain.data()));
  std::string_view max = min;
  __uint128_t min_key = LeadingBytes(min) ^ sign;
  __uint128_t max_key = min_key;
  ForEachValue(type, plain, [&](std::string_view value) {
    __uint128_t key = LeadingBytes(value) ^ sign;
    if (key <= min_key && (key < min_key || value < min)) {
      min = value;
      min_key = key;
    } else if (key >= max_key && (key > max_key || value > max)) {
      max = value;
      max_key = key;
    }
  });
  if (type.width > 0) most_bytes = type.width;
  return Bounds{.min = std::string(min.substr(0, most_bytes)),
                .max = std::string(max.substr(0, most_bytes))};
}

}  // namespace

void ByteBuffer::Prepend(std::string_view bytes) {
  char* end = Reserve(std::ssize(bytes));
  char* begin = end - size();
  std::memmove(begin + bytes.size(), begin, size());
  ExtendTo(end + bytes.copy(begin, bytes.size()));
}

void ByteBuffer::Clear(int64_t kept_bytes) {
  if (bytes_.capacity() > kept_bytes) bytes_ = arrow::BufferBuilder();
  bytes_.Rewind(0);
}

PlainType PlainType::Of(const parquet::ColumnDescriptor& column) {
  bool decimal = column.logical_type()->is_decimal();
  switch (column.physical_type()) {
    case parquet::Type::BOOLEAN:
      return {.kind = Kind::kBool, .width = 1};
    case parquet::Type::INT32:
      return {.kind = Kind::kInt32, .width = 4, .is_decimal = decimal};
    case parquet::Type::INT64:
      return {.kind = Kind::kInt64, .width = 8, .is_decimal = decimal};
    case parquet::Type::FLOAT:
      return {.kind = Kind::kFloat, .width = 4};
    case parquet::Type::DOUBLE:
      return {.kind = Kind::kDouble, .width = 8};
    case parquet::Type::BYTE_ARRAY:
      return {.kind = Kind::kSized};
    default:
      return {.kind = decimal ? Kind::kWideDecimal : Kind::kFixed,
              .width = column.type_length(),
              .is_decimal = decimal};
  }
}

void AppendPlain(const PlainType& type, const arrow::Array& values, int64_t begin, int64_t end,
                 ByteBuffer& plain) {
  if (begin == end || values.null_count() == values.length()) return;
  if (type.kind == Kind::kSized) {
    Invariant(arrow::is_binary_like(values.type_id()), "a column has the type of its field");
    return AppendSized(As<arrow::BinaryArray>(values), begin, end, plain);
  }
  int width = type.width;
  int stride = type.is_decimal ? kDecimalBytes : width;
  Invariant(values.type()->bit_width() == (type.kind == Kind::kBool ? 1 : 8 * stride),
            "a column has the type of its field");
  const char* data = values.data()->GetValues<char>(1, 0);
  if (type.kind == Kind::kBool) {
    AppendFixedWidth(values, begin, end, 1, plain, [=](int64_t row, char* out) {
      *out = static_cast<char>((data[row >> 3] >> (row & 7)) & 1);
    });
  } else if (type.kind == Kind::kWideDecimal) {
    AppendFixedWidth(values, begin, end, width, plain, [=](int64_t row, char* out) {
      __uint128_t number = Load<__uint128_t>(data + (row * stride)) << (8 * (stride - width));
      std::array halves = {std::byteswap(static_cast<uint64_t>(number >> 64)),
                           std::byteswap(static_cast<uint64_t>(number))};
      std::memcpy(out, halves.data(), sizeof halves);
    });
  } else if (stride == width && values.null_count() == 0) {
    plain.Append(
        std::string_view(data + ((values.offset() + begin) * width), (end - begin) * width));
  } else if (width == 4) {
    AppendWords<4>(values, begin, end, stride, plain);
  } else if (width == 8) {
    AppendWords<8>(values, begin, end, stride, plain);
  } else {
    AppendFixedWidth(values, begin, end, width, plain, [=](int64_t row, char* out) {
      std::memcpy(out, data + (row * width), width);
    });
  }
}

void AppendPlain(const PlainType& type, std::string_view value, ByteBuffer& plain) {
  auto size = static_cast<uint32_t>(value.size());
  if (type.width == 0) plain.Append({reinterpret_cast<const char*>(&size), kSizeBytes});
  plain.Append(value);
}

std::optional<Bounds> BoundsOf(const PlainType& type, const ByteBuffer& plain, size_t most_bytes) {
  switch (type.kind) {
    case Kind::kBool:
      return NumberBounds<uint8_t>(plain.view());
    case Kind::kInt32:
      return NumberBounds<int32_t>(plain.view());
    case Kind::kInt64:
      return NumberBounds<int64_t>(plain.view());
    case Kind::kFloat:
      return NumberBounds<float>(plain.view());
    case Kind::kDouble:
      return NumberBounds<double>(plain.view());
    default:
      return BytesBounds(type, plain.view(), most_bytes);
  }
}

}  // namespace tarn::encoding
