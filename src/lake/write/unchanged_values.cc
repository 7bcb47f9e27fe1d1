#include "lake/write/unchanged_values.h"

#include <algorithm>

#include "core/error.h"
#include "core/limits.h"
#include "core/rescued.h"
#include "core/row_bytes.h"

namespace tarn::lake {

UnchangedValues::UnchangedValues(const ChangeBatch& changes, std::span<const Origin> prior)
    : changes_(changes),
      sent_(changes.rows->columns()),
      sent_bytes_(RowBytes(sent_, changes.size())) {
  for (auto [row, column] : changes.unchanged) {
    auto& origins = origins_[column];
    origins.resize(changes.size());
    bool has_before = row > 0 && changes.operations[row - 1] == Operation::kBefore;
    Origin origin = prior[has_before ? row - 1 : row];
    // The earlier row may have left the value out too.
    if (const auto* earlier = std::get_if<int32_t>(&origin))
      origin = origins[*earlier].value_or(origin);
    origins[row] = origin;
  }
}

bool UnchangedValues::Lacks(int32_t row) const {
  return std::ranges::any_of(std::views::values(origins_), [&](const auto& origins) {
    return std::holds_alternative<std::monostate>(origins[row].value_or(row));
  });
}

void UnchangedValues::Complete(const TableUpdate& update, std::span<const int32_t> rows,
                               const Consumer& consume) const {
  std::vector<Wanted> from_changes;
  std::vector<Wanted> from_table;
  for (int32_t place = 0; int32_t row : rows) {
    std::optional<RowLocation> at = StoredAt(row);
    (at ? from_table : from_changes)
        .push_back({.row = row, .place = place++, .stored_at = at.value_or(RowLocation())});
  }
  Deliver(from_changes, {}, consume);
  std::ranges::stable_sort(from_table, {}, &Wanted::stored_at);
  auto same_file = [](const Wanted& a, const Wanted& b) {
    return a.stored_at.file == b.stored_at.file;
  };
  for (auto wanted : from_table | std::views::chunk_by(same_file))
    CompleteFromFile(update, wanted, consume);
}

// All the columns lead back through the same earlier rows, so to at most one row of the table.
std::optional<RowLocation> UnchangedValues::StoredAt(int32_t row) const {
  std::optional<RowLocation> found;
  for (const auto& [column, origins] : origins_) {
    Origin origin = origins[row].value_or(row);
    if (std::holds_alternative<std::monostate>(origin)) {
      throw Error(ErrorKind::kConflict, "an update left out a value of " +
                                            changes_.rows->column_name(column) +
                                            " that the lake does not have");
    }
    if (const auto* at = std::get_if<RowLocation>(&origin)) found = *at;
  }
  return found;
}

void UnchangedValues::CompleteFromFile(const TableUpdate& update, std::span<Wanted> wanted,
                                       const Consumer& consume) const {
  std::vector<int> columns;
  for (const auto& [column, origins] : origins_) {
    auto is_stored = [&](const Wanted& one) {
      return std::holds_alternative<RowLocation>(origins[one.row].value_or(one.row));
    };
    if (std::ranges::any_of(wanted, is_stored)) columns.push_back(column);
  }
  columns.push_back(changes_.rows->num_columns() - 1);  // `_tarn_rescued`
  RowSet positions;
  for (const Wanted& one : wanted) positions.add(one.stored_at.row);

  auto deliver = [&](const BatchPtr& rows, std::span<const uint32_t> read) {
    Stored stored(sent_.size());
    for (auto [column, values] : std::views::zip(columns, rows->columns())) stored[column] = values;
    size_t count = 0;
    for (; count < wanted.size() && wanted[count].stored_at.row <= read.back(); ++count) {
      wanted[count].stored_row = static_cast<int32_t>(
          std::ranges::lower_bound(read, wanted[count].stored_at.row) - read.begin());
    }
    Deliver(wanted.first(count), stored, consume);
    wanted = wanted.subspan(count);
  };
  const iceberg::DataFile& file = update.files()[wanted.front().stored_at.file].data;
  ReadParquetRows(update.io().storage, file.file_path,
                  Unwrap(changes_.rows->SelectColumns(columns))->schema(), positions, deliver,
                  file.file_size_in_bytes);
}

// Cuts the output into batches again. In history mode many rows can take the same large value, so
// the size of what was read does not bound it.
void UnchangedValues::Deliver(std::span<const Wanted> wanted, const Stored& stored,
                              const Consumer& consume) const {
  std::vector<int64_t> sizes;
  sizes.reserve(wanted.size());
  for (const Wanted& one : wanted) {
    int64_t& bytes = sizes.emplace_back(sent_bytes_[one.row] + kRowOverheadBytes);
    for (const auto& [column, origins] : origins_) {
      if (!origins[one.row]) continue;
      auto [source, at] = Source(one, column, stored);
      bytes += ValueBytes(*(*source)[column], at, at + 1) + ValueBytes(*source->back(), at, at + 1);
    }
  }
  ForEachRun(sizes, 2 * kBatchBytes, [&](int64_t first, int64_t count, int64_t) {
    std::span<const Wanted> run = wanted.subspan(first, count);
    consume(Assemble(run, stored),
            run | std::views::transform(&Wanted::place) | std::ranges::to<std::vector>());
  });
}

BatchPtr UnchangedValues::Assemble(std::span<const Wanted> wanted, const Stored& stored) const {
  // A single row may be very large, and is put together without a copy.
  bool single = wanted.size() == 1;
  BatchPtr taken = single ? changes_.rows->Slice(wanted.front().row, 1)
                          : Take(changes_.rows, wanted | std::views::transform(&Wanted::row) |
                                                    std::ranges::to<std::vector>());
  if (origins_.empty()) return taken;
  arrow::ArrayVector columns = taken->columns();
  std::vector<Rescued> rescued(wanted.size());
  for (int64_t i = 0; i < taken->num_rows(); ++i) rescued[i] = ReadRescued(*columns.back(), i);

  for (int32_t column : std::views::keys(origins_)) {
    const FieldPtr& field = taken->schema()->field(column);
    auto values = Unwrap(arrow::MakeBuilder(field->type()));
    for (auto [one, exact] : std::views::zip(wanted, rescued)) {
      auto [source, at] = Source(one, column, stored);
      const ArrayPtr& from = (*source)[column];
      if (single) {
        columns[column] = from->Slice(at, 1);
      } else {
        Check(values->AppendArraySlice(arrow::ArraySpan(*from->data()), at, 1));
      }
      exact.insert(ReadRescued(*source->back(), at).extract(field->name()));
    }
    if (!single) columns[column] = Unwrap(values->Finish());
  }

  arrow::StringBuilder rescued_values;
  for (const Rescued& row : rescued) AppendRescued(row, rescued_values);
  columns.back() = Unwrap(rescued_values.Finish());
  return arrow::RecordBatch::Make(taken->schema(), taken->num_rows(), std::move(columns));
}

std::pair<const arrow::ArrayVector*, int64_t> UnchangedValues::Source(const Wanted& wanted,
                                                                      int32_t column,
                                                                      const Stored& stored) const {
  Origin origin = origins_.at(column)[wanted.row].value_or(wanted.row);
  if (const auto* row = std::get_if<int32_t>(&origin)) return {&sent_, *row};
  return {&stored, wanted.stored_row};
}

}  // namespace tarn::lake
