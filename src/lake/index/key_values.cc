#include "lake/index/key_values.h"

#include <algorithm>
#include <format>
#include <mutex>
#include <set>
#include <variant>

#include "core/rescued.h"
#include "formats/parquet/bloom_filters.h"
#include "formats/parquet/page_bounds.h"
#include "iceberg/bounds.h"
#include "lake/table/packing.h"

namespace tarn::lake {
namespace {

using iceberg::TypeId;

// Of a table with no key, only the first columns are tried.
constexpr size_t kMostBoundedColumns = 16;
// A filter lets about one absent value in a thousand pass, so with more most row groups pass.
constexpr int64_t kMostFilteredValues = 256;
// If one of this many values lies within the bounds, the others need not be sorted.
constexpr int64_t kTriedValues = 16;
constexpr size_t kDecimalBytes = 16;

// Types that Iceberg orders as signed numbers.
bool IsBoundedNumber(TypeId type) {
  using enum TypeId;
  return std::ranges::contains(
      std::array{kInt, kLong, kDate, kTime, kTimestamp, kTimestampTz, kDecimal}, type);
}

// Types that Iceberg and Parquet order by their unsigned bytes.
bool IsBoundedBytes(TypeId type) {
  return type == TypeId::kString || type == TypeId::kBinary || type == TypeId::kUuid;
}

// The columns in which any of the rows has a rescued value. Such a key is hashed by its exact text,
// whatever the column shows.
std::set<std::string> ColumnsWithRescued(const KeySpec& spec, const arrow::RecordBatch& rows) {
  std::set<std::string> names;
  ArrayPtr rescued = spec.rescued.id == 0 ? nullptr : rows.GetColumnByName(spec.rescued.name);
  if (!rescued || rescued->null_count() == rescued->length()) return names;
  for (int64_t row = 0; row < rows.num_rows(); ++row) {
    for (const auto& [name, text] : ReadRescued(*rescued, row)) names.insert(name);
  }
  return names;
}

}  // namespace

class KeyValues::Column {
 public:
  Column(iceberg::Field field, ArrayPtr values)
      : field_(std::move(field)), values_(std::move(values)) {}

  const iceberg::Field& field() const { return field_; }
  const ArrayPtr& values() const { return values_; }

  // Whether a row of the file may match one of the nulls among the values. A file that lacks the
  // column has no count.
  bool MayMatchNull(const iceberg::DataFile& file) const {
    auto nulls = file.null_value_counts.find(field_.id);
    return values_->null_count() > 0 &&
           (nulls == file.null_value_counts.end() || nulls->second > 0);
  }

  // Whether a value lies within the bounds, which are in Iceberg's encoding. A shortened bound is
  // still a bound, so it needs no care.
  bool HasValueWithin(std::string_view lower, std::string_view upper) const {
    if (IsBoundedBytes(field_.type.id))
      return HasWithin(lower, upper, sorted_bytes_, [this](int64_t row) { return BytesAt(row); });
    std::optional<arrow::Decimal128> least = DecodeNumber(lower);
    std::optional<arrow::Decimal128> most = DecodeNumber(upper);
    return !least || !most ||
           HasWithin(*least, *most, sorted_numbers_, [this](int64_t row) { return NumberAt(row); });
  }

 private:
  std::string_view BytesAt(int64_t row) const {
    return field_.type.id == TypeId::kUuid ? As<arrow::FixedSizeBinaryArray>(*values_).GetView(row)
                                           : As<arrow::BinaryArray>(*values_).GetView(row);
  }

  arrow::Decimal128 NumberAt(int64_t row) const {
    if (field_.type.id == TypeId::kDecimal)
      return arrow::Decimal128(As<arrow::Decimal128Array>(*values_).GetValue(row));
    if (field_.type.id == TypeId::kInt || field_.type.id == TypeId::kDate)
      return values_->data()->GetValues<int32_t>(1)[row];
    return values_->data()->GetValues<int64_t>(1)[row];
  }

  // Returns nullopt for a bound in another unit, as after a date has been promoted to a timestamp.
  std::optional<arrow::Decimal128> DecodeNumber(std::string_view bound) const {
    if (field_.type.id == TypeId::kDecimal) {
      if (bound.empty() || bound.size() > kDecimalBytes) return std::nullopt;
      return Unwrap(arrow::Decimal128::FromBigEndian(reinterpret_cast<const uint8_t*>(bound.data()),
                                                     static_cast<int32_t>(bound.size())));
    }
    bool is_promoted_int = field_.type.id == TypeId::kLong && bound.size() == sizeof(int32_t);
    if (!is_promoted_int && std::ssize(bound) != values_->type()->byte_width()) return std::nullopt;
    return iceberg::DecodeInteger(bound);
  }

  template <typename Value>
  bool HasWithin(Value lower, Value upper, std::vector<Value>& sorted, const auto& value_at) const {
    int64_t count = values_->length();
    for (int64_t row = 0; row < count; row += 1 + (count / kTriedValues)) {
      if (values_->IsValid(row) && lower <= value_at(row) && value_at(row) <= upper) return true;
    }
    std::call_once(is_sorted_, [&] {
      for (int64_t row = 0; row < count; ++row) {
        if (values_->IsValid(row)) sorted.push_back(value_at(row));
      }
      std::sort(sorted.begin(), sorted.end());
    });
    auto next = std::lower_bound(sorted.begin(), sorted.end(), lower);
    return next != sorted.end() && *next <= upper;
  }

  iceberg::Field field_;
  ArrayPtr values_;
  // One of these two gets the values that are not null, when they are first needed.
  mutable std::once_flag is_sorted_;
  mutable std::vector<std::string_view> sorted_bytes_;
  mutable std::vector<arrow::Decimal128> sorted_numbers_;
};

KeyValues::KeyValues() = default;
KeyValues::~KeyValues() = default;

KeyValues::KeyValues(const KeySpec& spec, const arrow::RecordBatch& rows) {
  if (spec.hashed.empty()) return;
  std::set<std::string> rescued = ColumnsWithRescued(spec, rows);
  for (const iceberg::Field& field : spec.hashed) {
    if (columns_.size() == kMostBoundedColumns) break;
    if ((IsBoundedNumber(field.type.id) || IsBoundedBytes(field.type.id)) &&
        !rescued.contains(field.name))
      columns_.push_back(std::make_unique<Column>(field, rows.GetColumnByName(field.name)));
  }
}

bool KeyValues::MayBeIn(const iceberg::DataFile& file) const {
  return std::ranges::all_of(columns_, [&](const std::unique_ptr<Column>& column) {
    auto lower = file.lower_bounds.find(column->field().id);
    auto upper = file.upper_bounds.find(column->field().id);
    // Iceberg's libraries disagree on the order of UUIDs, so a manifest's bounds for them are not
    // used.
    return column->field().type.id == TypeId::kUuid || lower == file.lower_bounds.end() ||
           upper == file.upper_bounds.end() || column->MayMatchNull(file) ||
           column->HasValueWithin(lower->second, upper->second);
  });
}

bool KeyValues::UuidsMayBeIn(const Files& io, const std::string& table_id,
                             const iceberg::DataFile& file) const {
  return std::ranges::all_of(columns_, [&](const std::unique_ptr<Column>& column) {
    const iceberg::Field& field = column->field();
    if (field.type.id != TypeId::kUuid || column->MayMatchNull(file)) return true;
    std::string name =
        Files::CacheName(table_id, file.file_path, std::format("{}.v1.bounds", field.id));
    std::shared_ptr<arrow::Buffer> packed = io.cache.Find(name);
    if (!packed) {
      auto [lower, upper] =
          BytesBounds(ParquetFile::Open(io.storage, file.file_path, file.file_size_in_bytes),
                      field.id)
              .value_or(std::pair<std::string, std::string>());
      packed = arrow::Buffer::FromString(Packer().Text(lower).Text(upper).bytes());
      io.cache.Put(name, std::string_view(*packed));
    }
    Unpacker bounds(*packed);
    std::string_view lower = bounds.Text();
    return lower.empty() || column->HasValueWithin(lower, bounds.Text());
  });
}

std::optional<RowSet> KeyValues::PassFilters(const Storage& storage,
                                             const iceberg::DataFile& file) const {
  std::map<int, ArrayPtr> wanted;
  for (const std::unique_ptr<Column>& column : columns_) {
    if (column->values()->length() <= kMostFilteredValues && !column->MayMatchNull(file))
      wanted[column->field().id] = column->values();
  }
  if (wanted.empty()) return std::nullopt;
  return RowsPassingFilters(ParquetFile::Open(storage, file.file_path, file.file_size_in_bytes),
                            wanted);
}

}  // namespace tarn::lake
