#include "sources/postgres/values/row_builder.h"

#include <algorithm>

#include "core/column_policy.h"

namespace tarn::postgres {
namespace {

constexpr int64_t kCellOverheadBytes = 8;
constexpr int64_t kDigestBytes = 64;
constexpr int64_t kFieldSizeBytes = sizeof(int32_t);

}  // namespace

ValueType Projection::SourceType(size_t index) const {
  ValueType type = TypeOf(table, SourceColumn(index));
  TypePtr stored = schema->field(static_cast<int>(index))->type();
  if (stored->id() == arrow::Type::LIST) stored = stored->field(0)->type();
  if ((type.kind == Kind::kUuid || type.kind == Kind::kTime) &&
      stored->id() == arrow::Type::STRING &&
      !std::ranges::contains(hashed, static_cast<int>(index))) {
    type.kind = Kind::kPrinted;
  }
  return type;
}

Projection Projection::OfKey() const {
  Projection key{{.salt = salt}, table};
  arrow::FieldVector fields;
  for (int i = 0; i < std::ssize(numbers); ++i) {
    if (!std::ranges::contains(table.key, numbers[i])) continue;
    if (std::ranges::contains(hashed, i)) key.hashed.push_back(static_cast<int>(fields.size()));
    key.numbers.push_back(numbers[i]);
    fields.push_back(schema->field(i));
  }
  fields.push_back(schema->fields().back());
  key.schema = arrow::schema(std::move(fields));
  return key;
}

RowBuilder::RowBuilder(Projection projection, bool check_text)
    : projection_(std::move(projection)),
      clear_fields_(projection_.schema->fields()),
      concealer_(projection_.members, projection_.salt, NumberText::kTrimmed),
      entered_names_(projection_.numbers.size()),
      rescued_(std::make_unique<arrow::StringBuilder>()),
      reported_(projection_.numbers.size()) {
  for (int i = 0; i < std::ssize(projection_.numbers); ++i) {
    ValueType type = projection_.SourceType(i);
    if (std::ranges::contains(projection_.hashed, i)) {
      clear_fields_[i] = clear_fields_[i]->WithType(ArrowType(type));
      // No need to report a rescued value, because the column's hash loses nothing.
      reported_[i] = true;
    }
    columns_.emplace_back(type, clear_fields_[i]->type(), check_text);
  }
  clear_schema_ = arrow::schema(clear_fields_);
  for (int index : projection_.entered)
    entered_names_[index] = projection_.SourceColumn(index).name;
}

void RowBuilder::EndRow() {
  if (!row_rescued_.empty()) {
    Check(rescued_->AppendNulls(rows_ - rescued_->length()));
    AppendRescued(std::exchange(row_rescued_, {}), *rescued_);
  }
  ++rows_;
  bytes_ += (kCellOverheadBytes * std::ssize(clear_fields_)) +
            (kDigestBytes * std::ssize(projection_.hashed));
}

void RowBuilder::AppendCopyRow(WireReader fields) {
  bytes_ += std::ssize(fields.rest()) - (kFieldSizeBytes * std::ssize(columns_));
  for (ColumnBuilder& column : columns_) {
    if (auto size = fields.Read<int32_t>(); size < 0) {
      column.AppendNull();
    } else if (!column.AppendBinary(fields.Bytes(size))) [[unlikely]] {
      Rescue(&column - columns_.data());
    }
  }
  EndRow();
}

BatchPtr RowBuilder::Finish() {
  arrow::ArrayVector arrays;
  for (ColumnBuilder& column : columns_) arrays.push_back(column.Finish());
  Check(rescued_->AppendNulls(rows_ - rescued_->length()));
  arrays.push_back(Unwrap(rescued_->Finish()));
  bytes_ = 0;
  BatchPtr clear =
      arrow::RecordBatch::Make(clear_schema_, std::exchange(rows_, 0), std::move(arrays));
  if (projection_.HasUncheckedValue(*clear))
    throw Error(ErrorKind::kConflict, "a column with private members has got its first values");
  if (!projection_.entered.empty()) clear = concealer_.Conceal(entered_names_, clear);
  return HashColumns(clear, projection_.hashed, projection_.salt);
}

void RowBuilder::Rescue(size_t column) {
  const std::string& name = clear_fields_[column]->name();
  row_rescued_[name] = columns_[column].exact_text();
  if (!reported_[column] && projection_.on_rescued) projection_.on_rescued(name);
  reported_[column] = true;
}

}  // namespace tarn::postgres
