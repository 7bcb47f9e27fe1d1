#include "lake/index/key.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <format>

#include "core/crypto.h"
#include "core/error.h"
#include "core/rescued.h"
#include "core/text.h"
#include "lake/index/key_sort.h"
#include "lake/index/value_encoding.h"

namespace tarn::lake {
namespace {

constexpr int kEncodingVersion = 1;
constexpr size_t kRowIdHashDigits = 16;

ArrayPtr ColumnOf(const arrow::RecordBatch& rows, const iceberg::Field& field) {
  ArrayPtr column = rows.GetColumnByName(field.name);
  Invariant(column != nullptr, "the rows have the key's columns");
  return column;
}

void HashRows(const KeySpec& spec, const arrow::RecordBatch& rows, std::vector<Key>& keys) {
  std::vector<ValueEncoder> columns;
  columns.reserve(spec.hashed.size());
  for (const iceberg::Field& field : spec.hashed) columns.emplace_back(ColumnOf(rows, field));
  ArrayPtr rescued_column = spec.rescued.id == 0 ? nullptr : ColumnOf(rows, spec.rescued);
  bool has_rescued = rescued_column && rescued_column->null_count() < rows.num_rows();
  EncodedBytes bytes;
  for (int64_t row = 0; row < rows.num_rows(); ++row) {
    bytes.Clear();
    if (has_rescued && rescued_column->IsValid(row)) {
      // Values that a column rounds or cannot hold differ only in their exact text.
      Rescued rescued = ReadRescued(*rescued_column, row);
      for (auto [field, column] : std::views::zip(spec.hashed, columns)) {
        auto exact = rescued.find(field.name);
        exact == rescued.end() ? column.Append(row, bytes)
                               : EncodeRescuedText(exact->second, bytes);
      }
    } else {
      for (const ValueEncoder& column : columns) column.Append(row, bytes);
    }
    XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
    keys[row] = {.high = hash.high64, .low = hash.low64};
  }
}

Key ParseRowId(std::string_view text) {
  Key id;
  if (text.size() <= kRowIdHashDigits) return id;
  std::from_chars(text.begin(), text.begin() + kRowIdHashDigits, id.high, 16);
  std::from_chars(text.begin() + kRowIdHashDigits + 1, text.end(), id.low);
  return id;
}

KeySpec SpecOf(const Layout& layout, std::vector<iceberg::Field> columns) {
  KeySpec spec{
      .hashed = std::move(columns), .current_flag = CurrentFlag(layout), .rescued = layout.rescued};
  if (layout.key.size() == 1) {
    iceberg::Field key = layout.KeyFields().front();
    if (key.type.id == iceberg::TypeId::kInt || key.type.id == iceberg::TypeId::kLong) {
      spec.ordered = key;
      std::erase(spec.hashed, key);
    }
  }
  return spec;
}

}  // namespace

KeySpec KeySpec::Identity(const Layout& layout) {
  KeySpec spec = CurrentIdentity(layout);
  // In soft-delete mode, a key that is inserted again replaces its deleted row.
  if (layout.mode == Mode::kSoftDelete && !layout.key.empty()) spec.current_flag.reset();
  return spec;
}

KeySpec KeySpec::CurrentIdentity(const Layout& layout) {
  return layout.key.empty() ? Content(layout) : SpecOf(layout, layout.KeyFields());
}

KeySpec KeySpec::Content(const Layout& layout) { return SpecOf(layout, layout.columns); }

KeySpec KeySpec::RowId(const Layout& layout) { return {.row_id = layout.System(kRowIdColumn)}; }

KeySpec KeySpec::Values(std::vector<iceberg::Field> columns) {
  KeySpec spec{.hashed = std::move(columns)};
  auto number = std::ranges::find_if(spec.hashed, [](const iceberg::Field& field) {
    return field.type.id == iceberg::TypeId::kInt || field.type.id == iceberg::TypeId::kLong;
  });
  if (number != spec.hashed.end()) {
    spec.ordered = *number;
    spec.hashed.erase(number);
  }
  return spec;
}

SchemaPtr KeySpec::Inputs() const {
  std::vector<iceberg::Field> fields = hashed;
  if (!hashed.empty() && rescued.id != 0) fields.push_back(rescued);
  for (const auto& field : {ordered, row_id, current_flag}) {
    if (field) fields.push_back(*field);
  }
  return iceberg::ToArrow(fields);
}

std::string KeySpec::Name() const {
  std::string ids;
  for (const auto& field : {ordered, row_id, current_flag})
    ids += std::format("{};", field ? field->id : 0);
  for (const iceberg::Field& field : hashed) ids += std::format("{},", field.id);
  if (!hashed.empty() && rescued.id == 0) ids += "shown";
  return std::format("{}.v{}", ToHex(Sha256(ids)).substr(0, 16), kEncodingVersion);
}

std::vector<Key> EncodeKeys(const KeySpec& spec, const arrow::RecordBatch& rows) {
  std::vector<Key> keys(rows.num_rows());
  if (spec.row_id) {
    ArrayPtr ids = ColumnOf(rows, *spec.row_id);
    for (int64_t row = 0; row < rows.num_rows(); ++row)
      keys[row] = ParseRowId(As<arrow::StringArray>(*ids).GetView(row));
  }
  if (!spec.hashed.empty()) HashRows(spec, rows, keys);
  if (spec.ordered) {
    ArrayPtr wide = Unwrap(Cast(ColumnOf(rows, *spec.ordered), arrow::int64()));
    const auto& numbers = As<arrow::Int64Array>(*wide);
    for (int64_t row = 0; row < rows.num_rows(); ++row) {
      // Only a row from before the column was the key can be null here.
      bool null = numbers.IsNull(row);
      keys[row] = {.high = null ? 0 : OrderedBits(numbers.Value(row)),
                   .low = null ? ~keys[row].low : keys[row].low};
    }
  }
  return keys;
}

std::vector<KeyedRow> SortedKeys(const KeySpec& spec, const arrow::RecordBatch& rows) {
  std::vector<KeyedRow> sorted;
  sorted.reserve(rows.num_rows());
  for (int32_t row = 0; const Key& key : EncodeKeys(spec, rows))
    sorted.push_back({.key = key, .row = row++});
  SortByKey(std::span(sorted));
  return sorted;
}

uint64_t HashOf(const Key& key) { return XXH3_64bits(&key, sizeof key); }

uint64_t OrderedBits(int64_t value) { return static_cast<uint64_t>(value) ^ (uint64_t{1} << 63); }

// As "{:016x}-{}", which takes std::format several times as long.
std::string FormatRowId(const Key& id) {
  std::array<char, 40> text{};
  for (size_t digit = 0; digit < kRowIdHashDigits; ++digit)
    text[kRowIdHashDigits - 1 - digit] = "0123456789abcdef"[(id.high >> (4 * digit)) & 15];
  text[kRowIdHashDigits] = '-';
  return {text.data(), std::to_chars(&text[kRowIdHashDigits + 1], text.end(), id.low).ptr};
}

std::optional<iceberg::Field> CurrentFlag(const Layout& layout) {
  if (layout.mode == Mode::kLive) return std::nullopt;
  return layout.System(layout.mode == Mode::kHistory ? kActiveColumn : kDeletedColumn);
}

bool IsCurrent(const iceberg::Field& flag, const arrow::Array& flags, int64_t row) {
  return As<arrow::BooleanArray>(flags).Value(row) == (flag.name == kActiveColumn);
}

}  // namespace tarn::lake
