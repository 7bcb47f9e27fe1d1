#include "lake/index/value_encoding.h"

#include "core/error.h"

namespace tarn::lake {
namespace {

enum class Tag : char { kNull, kValue, kRescued };

void AppendSized(std::string_view bytes, EncodedBytes& out) {
  out.Append(static_cast<uint32_t>(bytes.size()));
  std::ranges::copy(bytes, out.Extend(bytes.size()));
}

std::string_view TakeEncoded(std::string_view& bytes, size_t count) {
  Invariant(count <= bytes.size(), "an encoded value is whole");
  return std::exchange(bytes, bytes.substr(count)).substr(0, count);
}

template <typename Number>
Number TakeNumber(std::string_view& bytes) {
  Number number{};
  std::memcpy(&number, TakeEncoded(bytes, sizeof number).data(), sizeof number);
  return number;
}

template <typename Builder, typename Encoded = Builder::value_type>
void DecodeNumber(std::string_view& bytes, arrow::ArrayBuilder& builder) {
  Check(static_cast<Builder&>(builder).Append(
      static_cast<Builder::value_type>(TakeNumber<Encoded>(bytes))));
}

}  // namespace

ValueEncoder::ValueEncoder(ArrayPtr values)
    : values_(std::move(values)),
      type_(values_->type_id()),
      validity_(values_->null_count() > 0 ? values_->null_bitmap_data() : nullptr),
      offset_(values_->offset()),
      width_(values_->type()->byte_width()) {
  if (width_ > 0) fixed_ = values_->data()->GetValues<char>(1, offset_ * width_);
  if (type_ == arrow::Type::LIST) elements_.emplace_back(As<arrow::ListArray>(*values_).values());
}

void ValueEncoder::Append(int64_t row, EncodedBytes& out) const {
  bool null =
      validity_ ? !arrow::bit_util::GetBit(validity_, offset_ + row) : type_ == arrow::Type::NA;
  out.Append(null ? Tag::kNull : Tag::kValue);
  if (null) return;
  switch (type_) {
    case arrow::Type::BOOL:
      return out.Append(As<arrow::BooleanArray>(*values_).Value(row));
    case arrow::Type::INT32:
      return out.Append(int64_t{As<arrow::Int32Array>(*values_).Value(row)});
    case arrow::Type::FLOAT:
      return out.Append(double{As<arrow::FloatArray>(*values_).Value(row)});
    case arrow::Type::STRING:
    case arrow::Type::BINARY:
      return AppendSized(As<arrow::BinaryArray>(*values_).GetView(row), out);
    case arrow::Type::LIST: {
      const auto& lists = As<arrow::ListArray>(*values_);
      out.Append(lists.value_length(row));
      for (int64_t i = lists.value_offset(row); i < lists.value_offset(row + 1); ++i)
        elements_.front().Append(i, out);
      return;
    }
    default:
      Invariant(width_ > 0, "a key has no struct or map");
      // A copy of a constant size needs no call.
      if (width_ == sizeof(int64_t)) {
        std::memcpy(out.Extend(sizeof(int64_t)), fixed_ + (row * width_), sizeof(int64_t));
      } else {
        std::memcpy(out.Extend(width_), fixed_ + (row * width_), width_);
      }
  }
}

void EncodeRescuedText(std::string_view text, EncodedBytes& out) {
  out.Append(Tag::kRescued);
  AppendSized(text, out);
}

bool IsDecodable(const arrow::DataType& type) {
  using enum arrow::Type::type;
  if (type.id() == LIST) return IsDecodable(*type.field(0)->type());
  return std::ranges::contains(std::array{BOOL, INT32, INT64, FLOAT, DOUBLE, DATE32, TIME64,
                                          TIMESTAMP, DECIMAL128, FIXED_SIZE_BINARY, STRING, BINARY},
                               type.id());
}

void DecodeValue(const arrow::DataType& type, std::string_view& bytes,
                 arrow::ArrayBuilder& builder) {
  if (TakeNumber<Tag>(bytes) == Tag::kNull) return Check(builder.AppendNull());
  switch (type.id()) {
    case arrow::Type::BOOL:
      return DecodeNumber<arrow::BooleanBuilder>(bytes, builder);
    case arrow::Type::INT32:
      return DecodeNumber<arrow::Int32Builder, int64_t>(bytes, builder);
    case arrow::Type::INT64:
      return DecodeNumber<arrow::Int64Builder>(bytes, builder);
    case arrow::Type::FLOAT:
      return DecodeNumber<arrow::FloatBuilder, double>(bytes, builder);
    case arrow::Type::DOUBLE:
      return DecodeNumber<arrow::DoubleBuilder>(bytes, builder);
    case arrow::Type::DATE32:
      return DecodeNumber<arrow::Date32Builder>(bytes, builder);
    case arrow::Type::TIME64:
      return DecodeNumber<arrow::Time64Builder>(bytes, builder);
    case arrow::Type::TIMESTAMP:
      return DecodeNumber<arrow::TimestampBuilder>(bytes, builder);
    case arrow::Type::STRING:
    case arrow::Type::BINARY: {
      auto size = TakeNumber<uint32_t>(bytes);
      return Check(static_cast<arrow::BinaryBuilder&>(builder).Append(TakeEncoded(bytes, size)));
    }
    case arrow::Type::LIST: {
      auto& lists = static_cast<arrow::ListBuilder&>(builder);
      Check(lists.Append());
      for (auto left = TakeNumber<int32_t>(bytes); left > 0; --left)
        DecodeValue(*type.field(0)->type(), bytes, *lists.value_builder());
      return;
    }
    default:
      return Check(static_cast<arrow::FixedSizeBinaryBuilder&>(builder).Append(
          TakeEncoded(bytes, type.byte_width())));
  }
}

}  // namespace tarn::lake
