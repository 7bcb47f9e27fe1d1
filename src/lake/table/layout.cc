#include "lake/table/layout.h"

#include <algorithm>

#include "core/error.h"
#include "core/rescued.h"
#include "core/time.h"
#include "lake/table/filtered_key.h"

namespace tarn::lake {
namespace {

using iceberg::TypeId;

template <typename Builder>
ArrayPtr Collect(Builder builder, std::span<const RowStamp> stamps, const auto& value_of) {
  Check(builder.Reserve(std::ssize(stamps)));
  for (const RowStamp& stamp : stamps) builder.UnsafeAppend(value_of(stamp));
  return Unwrap(builder.Finish());
}

ArrayPtr SystemValues(const iceberg::Field& field, std::span<const RowStamp> stamps) {
  if (field.type.id == TypeId::kBoolean) {
    bool when_current = field.name == kActiveColumn;
    return Collect(arrow::BooleanBuilder(), stamps,
                   [&](const RowStamp& stamp) { return stamp.current == when_current; });
  }
  auto times = [&](const auto& value_of) {
    return Collect(
        arrow::TimestampBuilder(iceberg::ToArrow(field.type), arrow::default_memory_pool()), stamps,
        value_of);
  };
  if (field.name == kStartColumn) return times([](const RowStamp& stamp) { return stamp.start; });
  if (field.name == kEndColumn) return times([](const RowStamp& stamp) { return stamp.end; });
  return times([now = NowMicros()](const RowStamp&) { return now; });
}

constexpr auto kLayoutKeys = std::to_array<StoredKey>({{"properties", "arrangement"}});

}  // namespace

TARN_DEFINE_JSON_WITH_KEYS(Layout, kLayoutKeys, columns, key, mode, system, rescued, last_field_id,
                           properties)

std::vector<std::string> SystemColumnNames() {
  std::vector<std::string> names;
  for (std::string_view name : {kSyncedColumn, kDeletedColumn, kActiveColumn, kStartColumn,
                                kEndColumn, kRowIdColumn, kRescuedColumn}) {
    names.emplace_back(name);
  }
  return names;
}

void Layout::AssignSystemColumns() {
  std::vector<iceberg::Field> former = std::exchange(system, {});
  auto need = [&](std::string_view name, TypeId type) {
    auto kept = std::ranges::find(former, name, &iceberg::Field::name);
    int id = kept == former.end() ? ++last_field_id : kept->id;
    system.push_back({.id = id, .name = std::string(name), .type = {.id = type}});
  };
  if (key.empty()) need(kRowIdColumn, TypeId::kString);
  if (mode == Mode::kSoftDelete) need(kDeletedColumn, TypeId::kBoolean);
  if (mode == Mode::kHistory) {
    need(kActiveColumn, TypeId::kBoolean);
    need(kStartColumn, TypeId::kTimestampTz);
    need(kEndColumn, TypeId::kTimestampTz);
  }
  need(kSyncedColumn, TypeId::kTimestampTz);
  if (rescued.id == 0) rescued = {.id = ++last_field_id, .name = std::string(kRescuedColumn)};
}

const iceberg::Field& Layout::System(std::string_view name) const {
  auto field = std::ranges::find(system, name, &iceberg::Field::name);
  Invariant(field != system.end(), "the mode has the system column");
  return *field;
}

std::vector<iceberg::Field> Layout::KeyFields() const {
  std::vector<iceberg::Field> fields;
  fields.reserve(key.size());
  for (int id : key) fields.push_back(*std::ranges::find(columns, id, &iceberg::Field::id));
  return fields;
}

SchemaPtr Layout::ChangeSchema() const {
  std::vector<iceberg::Field> fields = columns;
  fields.push_back(rescued);
  return iceberg::ToArrow(fields);
}

std::vector<iceberg::Field> Layout::StoredFields() const {
  std::vector<iceberg::Field> fields = columns;
  fields.push_back(rescued);
  fields.insert(fields.end(), system.begin(), system.end());
  return fields;
}

void Describe(const Layout& layout, bool with_rescued, iceberg::TableMetadata& table) {
  std::vector<iceberg::Field> fields = layout.columns;
  fields.insert(fields.end(), layout.system.begin(), layout.system.end());
  if (with_rescued) fields.push_back(layout.rescued);
  table.SetSchema(fields);
  table.last_column_id = std::max(table.last_column_id, layout.last_field_id);
  SetProperties(layout.properties, table);
  SetFilteredKey(layout, table);
}

BatchPtr Stamp(const Layout& layout, const BatchPtr& rows, std::span<const RowStamp> stamps,
               const ArrayPtr& row_ids) {
  arrow::ArrayVector columns = rows->columns();
  for (const iceberg::Field& field : layout.system) {
    columns.push_back(field.name == kRowIdColumn ? row_ids : SystemValues(field, stamps));
  }
  return arrow::RecordBatch::Make(layout.StoredSchema(), rows->num_rows(), std::move(columns));
}

StampedRows Unstamp(const Layout& layout, const BatchPtr& stored) {
  auto column = [&](std::string_view name) { return stored->GetColumnByName(std::string(name)); };
  arrow::ArrayVector values = stored->columns();
  values.resize(layout.columns.size() + 1);
  StampedRows parts{
      .rows = arrow::RecordBatch::Make(layout.ChangeSchema(), stored->num_rows(), values),
      .row_ids = column(kRowIdColumn)};

  bool history = layout.mode == Mode::kHistory;
  ArrayPtr flags = column(history ? kActiveColumn : kDeletedColumn);
  ArrayPtr starts = column(history ? kStartColumn : kSyncedColumn);
  ArrayPtr ends = column(history ? kEndColumn : kSyncedColumn);
  for (int64_t row = 0; row < stored->num_rows(); ++row) {
    bool current = !flags || As<arrow::BooleanArray>(*flags).Value(row) == history;
    parts.stamps.push_back(
        {.current = current,
         .start = HistoryTime(As<arrow::TimestampArray>(*starts).Value(row)),
         .end = current ? kEndOfTime : HistoryTime(As<arrow::TimestampArray>(*ends).Value(row))});
  }
  return parts;
}

int64_t HistoryTime(int64_t micros) { return micros - (micros % kMicrosPerMilli); }

}  // namespace tarn::lake
