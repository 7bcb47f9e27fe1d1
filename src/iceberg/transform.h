// Iceberg's partition transforms.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "iceberg/schema.h"

namespace tarn::iceberg {

struct Transform {
  enum class Kind : uint8_t { kIdentity, kBucket, kTruncate, kYear, kMonth, kDay, kHour, kVoid };

  Kind kind = Kind::kIdentity;
  int width = 0;  // The number of buckets, or the width to truncate to.

  // Parses text such as "month" or "bucket[16]". Returns nullopt if it is not a transform.
  static std::optional<Transform> Parse(std::string_view text);

  bool IsTime() const { return kind >= Kind::kYear && kind <= Kind::kHour; }
  bool Accepts(const Type& source) const;
  Type ResultType(const Type& source) const;

  // The result for one of `values`, which are of type `source`, encoded as in iceberg/bounds.h.
  std::optional<std::string> Apply(const Type& source, const arrow::Array& values,
                                   int64_t row) const;
  // The same for a value that is encoded already. Not for kVoid.
  std::string Apply(const Type& source, std::string value) const;
};

}  // namespace tarn::iceberg
