#include "formats/parquet/filtered_column.h"

#include <algorithm>
#include <format>
#include <ranges>

namespace tarn {
namespace {

constexpr const char* kKeyColumnsNote = "tarn:key";
constexpr int64_t kSampledKeys = 512;
// Fewer keys may ascend by chance.
constexpr size_t kLeastAscendingKeys = 16;
// A manifest keeps about this much of a bound.
constexpr size_t kKeptBoundBytes = 16;

// Bytes that are ordered as the values are, for evenly spaced values that are not null. Empty if
// the type cannot have a filter.
std::vector<std::string> SampledKeys(const arrow::Array& values) {
  arrow::Type::type type = values.type_id();
  int width = values.type()->byte_width();
  std::vector<std::string> keys;
  if (!arrow::is_binary_like(type) && (width <= 0 || arrow::is_floating(type))) return keys;
  for (int64_t row = 0; row < values.length(); row += 1 + (values.length() / kSampledKeys)) {
    if (values.IsNull(row)) continue;
    if (arrow::is_binary_like(type)) {
      keys.push_back(As<arrow::BinaryArray>(values).GetString(row));
      continue;
    }
    std::string& key = keys.emplace_back(
        values.data()->GetValues<char>(1, (values.offset() + row) * width), width);
    if (type == arrow::Type::FIXED_SIZE_BINARY) continue;
    std::ranges::reverse(key);
    key.front() = static_cast<char>(key.front() ^ 0x80);
  }
  return keys;
}

bool HasUsefulBounds(std::span<const std::string> keys) {
  return keys.size() >= kLeastAscendingKeys && std::ranges::is_sorted(keys) &&
         keys.front().substr(0, kKeptBoundBytes) != keys.back().substr(0, kKeptBoundBytes);
}

}  // namespace

SchemaPtr WithKeyColumns(const SchemaPtr& schema, std::span<const int> field_ids) {
  if (field_ids.empty()) return schema;
  std::string ids = ",";
  for (int id : field_ids) ids += std::format("{},", id);
  return schema->WithMetadata(arrow::key_value_metadata({kKeyColumnsNote}, {ids}));
}

std::optional<int> FilteredColumn(const arrow::RecordBatch& sample) {
  const arrow::Schema& schema = *sample.schema();
  std::string ids = schema.metadata() ? schema.metadata()->Get(kKeyColumnsNote).ValueOr("") : "";
  std::optional<int> best;
  size_t most_distinct = 0;
  for (int column = 0; !ids.empty() && column < sample.num_columns(); ++column) {
    if (!ids.contains(std::format(",{},", FieldId(*schema.field(column))))) continue;
    std::vector<std::string> keys = SampledKeys(*sample.column(column));
    bool has_useful_bounds = HasUsefulBounds(keys);
    std::ranges::sort(keys);
    size_t distinct = std::ranges::unique(keys).begin() - keys.begin();
    if (distinct * 2 <= keys.size()) continue;
    if (has_useful_bounds) return std::nullopt;
    if (distinct <= most_distinct) continue;
    best = column;
    most_distinct = distinct;
  }
  return best;
}

}  // namespace tarn
