#include "core/kernels.h"

#include <arrow/compute/api_vector.h>
#include <arrow/compute/initialize.h>

namespace tarn {

void LoadKernels() {
  static const arrow::Status kLoaded = arrow::compute::Initialize();
  Check(kLoaded);
}

std::vector<int32_t> SortRanks(const arrow::RecordBatchVector& rows,
                               const std::vector<bool>& descending) {
  namespace compute = arrow::compute;
  if (rows.empty()) return {};
  LoadKernels();
  std::vector<compute::SortKey> keys;
  keys.reserve(descending.size());
  for (int column = 0; bool down : descending) {
    keys.emplace_back(arrow::FieldRef(column++),
                      down ? compute::SortOrder::Descending : compute::SortOrder::Ascending,
                      down ? compute::NullPlacement::AtStart : compute::NullPlacement::AtEnd);
  }
  auto table = Unwrap(Unwrap(arrow::Table::FromRecordBatches(rows))->CombineChunks());
  ArrayPtr order = Unwrap(compute::SortIndices(table, compute::SortOptions(keys)));
  std::vector<int32_t> ranks(order->length());
  for (int32_t rank = 0; rank < order->length(); ++rank)
    ranks[As<arrow::UInt64Array>(*order).Value(rank)] = rank;
  return ranks;
}

}  // namespace tarn
