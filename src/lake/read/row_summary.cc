#include "lake/read/row_summary.h"

#include "core/time.h"
#include "iceberg/bounds.h"
#include "iceberg/transform.h"

namespace tarn::lake {
namespace {

using iceberg::Transform;
using iceberg::TypeId;

bool IsRealType(const iceberg::Type& type) {
  return type.id == TypeId::kFloat || type.id == TypeId::kDouble;
}

template <typename Value>
std::optional<Value> Statistic(const std::map<int, Value>& by_field, int id) {
  auto found = by_field.find(id);
  return found == by_field.end() ? std::nullopt : std::optional(found->second);
}

std::optional<std::string> UsableBound(const std::map<int, std::string>& bounds,
                                       const iceberg::Field& field) {
  std::optional<std::string> bound = Statistic(bounds, field.id);
  // Engines disagree on the order of uuids.
  if (!bound || field.type.id == TypeId::kUuid) return std::nullopt;
  bool was_date = field.type.id == TypeId::kTimestamp && bound->size() != sizeof(int64_t);
  return was_date || iceberg::IsNan(field.type, *bound) ? std::nullopt : bound;
}

ColumnRange RangeInStatistics(const iceberg::DataFile& file, const iceberg::Field& field) {
  std::optional<int64_t> nulls = Statistic(file.null_value_counts, field.id);
  ColumnRange range{.may_have_null = nulls != 0,
                    .may_have_value = nulls != file.record_count,
                    .lower = UsableBound(file.lower_bounds, field),
                    .upper = UsableBound(file.upper_bounds, field)};
  // Bounds leave out NaN.
  if (IsRealType(field.type) && Statistic(file.nan_value_counts, field.id) != 0)
    range.upper.reset();
  return range;
}

// The first microsecond of the year, month, day or hour with that number.
int64_t StartOf(Transform::Kind kind, int64_t number) {
  if (kind == Transform::Kind::kHour) return number * (kMicrosPerDay / 24);
  if (kind == Transform::Kind::kDay) return number * kMicrosPerDay;
  int64_t months = kind == Transform::Kind::kYear ? number * 12 : number;
  int64_t years = FloorDiv(months, 12);
  return DaysFromCivil(1970 + years, static_cast<int>(months - (years * 12)) + 1, 1) *
         kMicrosPerDay;
}

// Sets the bounds of a date or a timestamp from those of its time partition.
void BoundByTime(Transform::Kind kind, const ColumnRange& partition, const iceberg::Type& type,
                 ColumnRange& range) {
  // About 10,000 years in the transform's unit. The number for an infinite time is beyond that, and
  // for hours it has overflowed, so neither end can be trusted then.
  using enum Transform::Kind;
  int64_t limit = kind == kYear    ? 10'000
                  : kind == kMonth ? 120'000
                  : kind == kDay   ? 3'650'000
                                   : 87'600'000;
  int64_t first = iceberg::DecodeInteger(Required(partition.lower));
  int64_t last = iceberg::DecodeInteger(Required(partition.upper));
  if (std::abs(first) > limit || std::abs(last) > limit) return;
  auto encode = [&](int64_t micros) {
    return type.id == TypeId::kDate
               ? iceberg::BytesOf(static_cast<int32_t>(FloorDiv(micros, kMicrosPerDay)))
               : iceberg::BytesOf(micros);
  };
  if (!range.lower) range.lower = encode(StartOf(kind, first));
  if (!range.upper) range.upper = encode(StartOf(kind, last + 1) - 1);
}

}  // namespace

RowSummary::RowSummary(const iceberg::DataFile& file)
    : file_(&file), statistics_(file.content == iceberg::FileContent::kData ? &file : nullptr) {}

RowSummary::RowSummary(const iceberg::ManifestFile& manifest, const iceberg::DataFile* merged)
    : manifest_(&manifest), statistics_(merged) {}

ColumnRange RowSummary::PartitionRange(size_t index) const {
  if (file_) {
    if (index >= file_->partition.values.size()) return {};
    const std::optional<std::string>& value = file_->partition.values[index];
    return {.may_have_null = !value,
            .may_have_value = value.has_value(),
            .lower = value,
            .upper = value};
  }
  if (!manifest_->partitions || index >= manifest_->partitions->size()) return {};
  const iceberg::FieldSummary& summary = (*manifest_->partitions)[index];
  return {.may_have_null = summary.contains_null,
          .lower = summary.lower_bound,
          .upper = summary.upper_bound};
}

ColumnRange RowSummary::RangeOf(const iceberg::TableMetadata& table,
                                const iceberg::Field& field) const {
  ColumnRange range = statistics_ ? RangeInStatistics(*statistics_, field) : ColumnRange();
  for (auto [index, partition] : std::views::enumerate(table.spec(spec_id()).fields)) {
    if (partition.source_id != field.id || IsRealType(field.type)) continue;
    std::optional<Transform> transform = Transform::Parse(partition.transform);
    if (!transform || transform->kind == Transform::Kind::kVoid) continue;
    ColumnRange own = PartitionRange(index);
    range.may_have_null &= own.may_have_null;
    range.may_have_value &= own.may_have_value;
    if (!own.lower || !own.upper) continue;
    if (transform->IsTime()) BoundByTime(transform->kind, own, field.type, range);
    // Unlike a column's bounds, these are never shortened.
    if (transform->kind == Transform::Kind::kIdentity &&
        (field.type.id != TypeId::kUuid || own.lower == own.upper)) {
      range.lower = std::move(own.lower);
      range.upper = std::move(own.upper);
    }
  }
  return range;
}

iceberg::DataFile MergeStatistics(const iceberg::Schema& schema, const Manifest& manifest) {
  std::vector<const iceberg::DataFile*> files;
  iceberg::DataFile merged;
  for (const iceberg::ManifestEntry& entry : manifest.entries) {
    if (entry.status == iceberg::EntryStatus::kDeleted) continue;
    files.push_back(&entry.data_file);
    merged.record_count += entry.data_file.record_count;
  }
  for (const iceberg::Field& field : schema.fields) {
    if (field.type.id >= TypeId::kList) continue;
    std::optional<int64_t> nulls = 0;
    std::optional<ColumnRange> all;
    for (const iceberg::DataFile* file : files) {
      std::optional<int64_t> own_nulls = Statistic(file->null_value_counts, field.id);
      nulls = nulls && own_nulls ? std::optional(*nulls + *own_nulls) : std::nullopt;
      ColumnRange own = RangeInStatistics(*file, field);
      if (!own.may_have_value) continue;
      if (!all) all = own;
      if (all->lower && (!own.lower || iceberg::ValueLess(field.type, *own.lower, *all->lower)))
        all->lower = std::move(own.lower);
      if (all->upper && (!own.upper || iceberg::ValueLess(field.type, *all->upper, *own.upper)))
        all->upper = std::move(own.upper);
    }
    if (nulls) merged.null_value_counts[field.id] = *nulls;
    if (all && all->lower) merged.lower_bounds[field.id] = *all->lower;
    if (all && all->upper) {
      merged.upper_bounds[field.id] = *all->upper;
      merged.nan_value_counts[field.id] = 0;
    }
  }
  return merged;
}

}  // namespace tarn::lake
