#include "core/change_batch.h"

#include <algorithm>

namespace tarn {

ChangeBatch ChangeBatch::Inserts(BatchPtr rows, SourceTransaction transaction) {
  std::vector<Operation> operations(rows->num_rows(), Operation::kInsert);
  return {
      .rows = std::move(rows), .operations = std::move(operations), .transactions = {transaction}};
}

ChangeBatch ChangeBatch::Concatenate(std::span<const ChangeBatch> batches) {
  if (batches.size() == 1) return batches.front();
  ChangeBatch whole;
  arrow::RecordBatchVector parts;
  for (const ChangeBatch& batch : batches) {
    int32_t offset = whole.size();
    parts.push_back(batch.rows);
    whole.operations.insert(whole.operations.end(), batch.operations.begin(),
                            batch.operations.end());
    for (UnchangedCell cell : batch.unchanged) {
      whole.unchanged.push_back({.row = cell.row + offset, .column = cell.column});
    }
    for (SourceTransaction transaction : batch.transactions) {
      if (offset > 0 && whole.transactions.back().position == transaction.position) continue;
      transaction.first_row += offset;
      whole.transactions.push_back(transaction);
    }
  }
  whole.rows = Unwrap(arrow::ConcatenateRecordBatches(parts));
  return whole;
}

const SourceTransaction& ChangeBatch::TransactionOf(int32_t row) const {
  return *std::prev(std::ranges::upper_bound(transactions, row, {}, &SourceTransaction::first_row));
}

int32_t ChangeBatch::TransactionEnd(size_t index) const {
  return index + 1 < transactions.size() ? transactions[index + 1].first_row : size();
}

ChangeBatch ChangeBatch::Slice(int32_t begin, int32_t end) const {
  ChangeBatch slice{.rows = rows->Slice(begin, end - begin),
                    .operations = {operations.begin() + begin, operations.begin() + end}};
  if (begin == end) return slice;
  for (auto cell = std::ranges::lower_bound(unchanged, UnchangedCell{.row = begin});
       cell != unchanged.end() && cell->row < end; ++cell) {
    slice.unchanged.push_back({.row = cell->row - begin, .column = cell->column});
  }
  for (SourceTransaction transaction :
       std::span(&TransactionOf(begin), &TransactionOf(end - 1) + 1)) {
    transaction.first_row = std::max(transaction.first_row - begin, 0);
    slice.transactions.push_back(transaction);
  }
  return slice;
}

ChangeBatch ChangeBatch::Select(std::span<const int32_t> chosen) const {
  ChangeBatch selected{.rows = Take(rows, chosen)};
  const SourceTransaction* last = nullptr;
  for (int32_t row : chosen) {
    if (const SourceTransaction* own = &TransactionOf(row); std::exchange(last, own) != own)
      selected.transactions.emplace_back(*own).first_row = selected.size();
    for (const UnchangedCell& cell :
         std::ranges::equal_range(unchanged, row, {}, &UnchangedCell::row))
      selected.unchanged.push_back({.row = selected.size(), .column = cell.column});
    selected.operations.push_back(operations[row]);
  }
  return selected;
}

}  // namespace tarn
