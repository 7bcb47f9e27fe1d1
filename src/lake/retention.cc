#include "lake/retention.h"

#include <algorithm>

#include "core/threads.h"
#include "iceberg/bounds.h"
#include "lake/transaction.h"

namespace tarn::lake {
namespace {

RowSet OldRows(const Storage& storage, const TableFile& file, const iceberg::Field& field,
               int64_t cutoff_micros) {
  const iceberg::DataFile& data = file.data;
  int64_t cutoff = field.type.id == iceberg::TypeId::kDate ? FloorDiv(cutoff_micros, kMicrosPerDay)
                                                           : cutoff_micros;
  auto nulls = data.null_value_counts.find(field.id);
  if (nulls != data.null_value_counts.end() && nulls->second == data.record_count) return {};
  if (data.lower_bounds.contains(field.id) && data.upper_bounds.contains(field.id)) {
    if (iceberg::DecodeInteger(data.lower_bounds.at(field.id)) >= cutoff) return {};
    if (iceberg::DecodeInteger(data.upper_bounds.at(field.id)) < cutoff &&
        nulls != data.null_value_counts.end() && nulls->second == 0) {
      return file.Remaining();
    }
  }
  RowSet old;
  ReadParquetRows(storage, data.file_path, arrow::schema({iceberg::ToArrow(field)}),
                  file.Remaining(), [&](const BatchPtr& rows, std::span<const uint32_t> positions) {
                    ArrayPtr values = rows->column(0);
                    for (int64_t i = 0; i < rows->num_rows(); ++i) {
                      if (IsOlder(*values, i, cutoff_micros)) old.add(positions[i]);
                    }
                  });
  return old;
}

}  // namespace

bool IsOlder(const arrow::Array& values, int64_t row, int64_t cutoff_micros) {
  if (values.IsNull(row)) return false;
  if (values.type_id() == arrow::Type::DATE32)
    return As<arrow::Date32Array>(values).Value(row) < FloorDiv(cutoff_micros, kMicrosPerDay);
  return As<arrow::TimestampArray>(values).Value(row) < cutoff_micros;
}

int64_t DropOldRows(Lake& lake, Table& table, int64_t now_millis, const std::stop_token& stop) {
  std::optional<Retention> retention = RetentionOf(table.metadata);
  if (!retention) return 0;
  iceberg::Field field = *table.metadata.schema().Find(retention->field_id);
  int64_t cutoff_micros = (now_millis - retention->millis) * kMicrosPerMilli;
  // Files are read before the commit's turn, and in it only those that have come since.
  DeletesByFile old;
  auto old_rows = [&](const TableFile& file) {
    auto [entry, added] = old.try_emplace(file.data.file_path);
    if (added) entry->second = OldRows(lake.files().storage, file, field, cutoff_micros);
    return entry->second - file.deleted;
  };
  bool any = false;
  for (const TableFile& file : table.files) {
    ThrowIfStopped(stop);
    any |= !old_rows(file).isEmpty();
  }
  if (!any) return 0;

  int64_t dropped = 0;
  auto change = [&](Draft& draft) {
    dropped = 0;
    if (RetentionOf(draft.table().metadata) != retention) return;
    for (size_t i = 0; i < draft.files().size(); ++i) {
      RowSet rows = old_rows(draft.files()[i]);
      dropped += static_cast<int64_t>(rows.cardinality());
      draft.Delete(i, rows);
      // Tells writers that the file's rows are gone, and have not moved.
      if (const TableFile& file = draft.files()[i]; file.remaining_rows() == 0)
        Moves().Save(lake.files(), table.entry.id, file.data.file_path);
    }
  };
  Amend(lake, table, change, stop);
  return dropped;
}

}  // namespace tarn::lake
