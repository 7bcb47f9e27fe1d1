// The expected values are the specification's.
#include "iceberg/transform.h"

#include <arrow/json/from_string.h>

#include "core/text.h"
#include "iceberg/bounds.h"
#include "iceberg/puffin.h"
#include "unit/temporary_folder.h"

namespace tarn::iceberg {
namespace {

using enum TypeId;

std::string Apply(std::string_view transform, const Type& type, const std::string& json) {
  ArrayPtr values = Unwrap(arrow::json::ArrayFromJSONString(ToArrow(type), "[" + json + "]"));
  return Required(Required(Transform::Parse(transform)).Apply(type, *values, 0));
}

int64_t Number(std::string_view transform, TypeId type, const std::string& json) {
  return DecodeInteger(Apply(transform, {.id = type, .precision = 4, .scale = 2}, json));
}

TEST(Transform, BucketsComeFromMurmur3) {
  auto expect = [](TypeId type, const std::string& json, int32_t hash) {
    EXPECT_EQ(Number("bucket[1000003]", type, json), (hash & 0x7fff'ffff) % 1'000'003) << json;
  };
  expect(kInt, "34", 2017239379);
  expect(kLong, "34", 2017239379);
  expect(kDecimal, R"("14.20")", -500754589);
  expect(kDate, "17486", -653330422);
  expect(kTime, "81068000000", -662762989);
  expect(kTimestamp, R"("2017-11-16T22:31:08.000001")", -1207196810);
  expect(kString, R"("iceberg")", 1210000089);
  expect(kBinary, R"("\u0000\u0001\u0002\u0003")", -188683207);
}

TEST(Transform, TimesAndNumbersRoundTowardsThePast) {
  for (const char* unit : {"year", "month", "day", "hour"})
    EXPECT_EQ(Number(unit, kTimestampTz, "-1"), -1);
  EXPECT_EQ(Number("month", kDate, "17486"), 574);
  EXPECT_EQ(Number("year", kTimestamp, "9000000000000000000"), 285'198);
  EXPECT_EQ(Number("truncate[10]", kInt, "-1"), -10);
  EXPECT_EQ(
      ToHex(Apply("truncate[50]", {.id = kDecimal, .precision = 4, .scale = 2}, R"("10.65")")),
      "041a");
  EXPECT_EQ(Apply("truncate[2]", {.id = kString}, R"("日本語")"), "日本");
}

TEST(Transform, MalformedNamesAreRefused) {
  for (const char* text : {"", "bucket", "bucket[]", "bucket[0]", "bucket[-1]", "bucket[2x]",
                           "bucket[99999999999]", "day[1]", "week"}) {
    EXPECT_FALSE(Transform::Parse(text)) << text;
  }
}

TEST(Puffin, AnyDamagedByteOfAVectorIsNoticed) {
  PuffinWriter writer("v.puffin");
  writer.Add({.file_path = "a"}, {3, 70'000});
  auto [bytes, vectors] = std::move(writer).Finish();
  std::string blob =
      bytes.substr(Required(vectors[0].content_offset), Required(vectors[0].content_size_in_bytes));
  EXPECT_EQ(DecodeDeletionVector(blob), roaring::Roaring({3, 70'000}));
  for (char& byte : blob) {
    byte ^= 1;
    EXPECT_EQ(KindThrownBy([&] { DecodeDeletionVector(blob); }), ErrorKind::kInvalidInput);
    byte ^= 1;
  }
}

}  // namespace
}  // namespace tarn::iceberg
