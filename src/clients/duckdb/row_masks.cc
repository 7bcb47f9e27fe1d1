#include "clients/duckdb/row_masks.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "clients/duckdb/c_api.h"
#include "core/error.h"

namespace tarn {
namespace {

// A scan's rows come at most this many at a time, from a range of that length.
constexpr int64_t kVectorRows = 2048;

// Sets `visible[i]` for row `first + i`, at the cost of the hidden rows in the range.
void MarkRange(const roaring::Roaring& hidden, int64_t first, int64_t count, bool* visible) {
  std::fill_n(visible, count, true);
  roaring::api::roaring_uint32_iterator_t next;
  roaring_iterator_init(&hidden.roaring, &next);
  roaring_uint32_iterator_move_equalorlarger(&next, static_cast<uint32_t>(first));
  std::array<uint32_t, 64> rows;
  while (uint32_t read = roaring_uint32_iterator_read(&next, rows.data(), rows.size())) {
    for (uint32_t row : std::span(rows).first(read)) {
      if (row - first >= count) return;
      visible[row - first] = false;
    }
  }
}

// Whether the rows ascend within one file. The loop has no branch, so that it is vectorized.
bool IsAscendingInOneFile(std::span<const uint64_t> files, std::span<const int64_t> rows) {
  uint64_t differs = 0;
  for (size_t i = 1; i < rows.size(); ++i)
    differs |= (files[i] ^ files[0]) | (static_cast<uint64_t>(rows[i] - rows[i - 1] - 1) >> 63);
  return differs == 0;
}

void CallRowMasks(duckdb_c::FunctionInfo* info, duckdb_c::Chunk* input, duckdb_c::Vector* output) {
  using namespace duckdb_c;
  size_t count = duckdb_data_chunk_get_size(input);
  if (count == 0) return;
  auto argument = [&](int index) {
    return duckdb_vector_get_data(duckdb_data_chunk_get_vector(input, index));
  };
  const auto* function =
      static_cast<const RowMaskFunction*>(duckdb_scalar_function_get_extra_info(info));
  std::shared_ptr<const RowMasks> masks = function->Find(*static_cast<int64_t*>(argument(0)));
  if (!masks) return duckdb_scalar_function_set_error(info, "the scan's deleted rows are unknown");
  masks->Apply({static_cast<uint64_t*>(argument(1)), count},
               {static_cast<int64_t*>(argument(2)), count},
               static_cast<bool*>(duckdb_vector_get_data(output)));
}

}  // namespace

std::string EncodeRowMasks(std::span<const roaring::Roaring* const> hidden) {
  std::string encoded;
  for (const roaring::Roaring* rows : hidden) {
    size_t at = encoded.size();
    encoded.resize(at + rows->getSizeInBytes());
    rows->write(encoded.data() + at);
  }
  return encoded;
}

RowMasks::RowMasks(const std::string& encoded) {
  for (size_t at = 0; at < encoded.size(); at += hidden_.back().getSizeInBytes())
    hidden_.push_back(roaring::Roaring::readSafe(encoded.data() + at, encoded.size() - at));
}

void RowMasks::Apply(std::span<const uint64_t> files, std::span<const int64_t> rows,
                     bool* visible) const {
  if (rows.empty()) return;
  int64_t first = rows.front();
  if (files[0] < hidden_.size() && first >= 0 && rows.back() <= UINT32_MAX &&
      rows.back() >= first && rows.back() - first < kVectorRows &&
      IsAscendingInOneFile(files, rows)) {
    int64_t range = rows.back() - first + 1;
    if (range == std::ssize(rows)) return MarkRange(hidden_[files[0]], first, range, visible);
    std::array<bool, kVectorRows> in_range;
    MarkRange(hidden_[files[0]], first, range, in_range.data());
    for (size_t i = 0; i < rows.size(); ++i) visible[i] = in_range[rows[i] - first];
    return;
  }
  for (size_t i = 0; i < rows.size(); ++i)
    visible[i] =
        files[i] < hidden_.size() && !hidden_[files[i]].contains(static_cast<uint32_t>(rows[i]));
}

void RowMaskFunction::Register(duckdb_c::Connection* connection) {
  using namespace duckdb_c;
  Owned<ScalarFunction, duckdb_destroy_scalar_function> function(duckdb_create_scalar_function());
  duckdb_scalar_function_set_name(function.get(), kRowMaskFunction);
  for (TypeId id : {TypeId::kBigint, TypeId::kUbigint, TypeId::kBigint})
    duckdb_scalar_function_add_parameter(function.get(),
                                         OwnedType(duckdb_create_logical_type(id)).get());
  duckdb_scalar_function_set_return_type(
      function.get(), OwnedType(duckdb_create_logical_type(TypeId::kBoolean)).get());
  duckdb_scalar_function_set_extra_info(function.get(), this, nullptr);
  duckdb_scalar_function_set_function(function.get(), CallRowMasks);
  Invariant(duckdb_register_scalar_function(connection, function.get()) == State::kSuccess,
            "DuckDB accepts a scalar function");
}

void RowMaskFunction::Set(int64_t id, const std::string& encoded) {
  auto masks = std::make_shared<const RowMasks>(encoded);
  std::scoped_lock lock(mutex_);
  masks_[id] = std::move(masks);
}

void RowMaskFunction::Clear() {
  std::scoped_lock lock(mutex_);
  masks_.clear();
}

std::shared_ptr<const RowMasks> RowMaskFunction::Find(int64_t id) const {
  std::shared_lock lock(mutex_);
  auto found = masks_.find(id);
  return found == masks_.end() ? nullptr : found->second;
}

}  // namespace tarn
