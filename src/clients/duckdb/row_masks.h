// Hides deleted rows from a scan of Parquet files, with bitmaps in memory.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <roaring/roaring.hh>
#include <shared_mutex>
#include <span>
#include <string>
#include <vector>

namespace tarn {
namespace duckdb_c {
struct Connection;
}

// The SQL function (id BIGINT, file_index UBIGINT, file_row_number BIGINT), which is true for the
// rows that the masks with that id do not hide.
inline constexpr const char* kRowMaskFunction = "_tarn_row_is_visible";

// `hidden` has the rows to hide in each of a scan's files, in the scan's order.
std::string EncodeRowMasks(std::span<const roaring::Roaring* const> hidden);

// The masks of one scan. Immutable, so safe to share between threads.
class RowMasks {
 public:
  explicit RowMasks(const std::string& encoded);

  // Sets `visible[i]` for row `rows[i]` of file `files[i]`. It is fastest for the ascending rows of
  // one file, which is what a scan gives.
  void Apply(std::span<const uint64_t> files, std::span<const int64_t> rows, bool* visible) const;

 private:
  std::vector<roaring::Roaring> hidden_;
};

// Implements kRowMaskFunction for one DuckDB, which it must outlive.
class RowMaskFunction {
 public:
  void Register(duckdb_c::Connection* connection);
  void Set(int64_t id, const std::string& encoded);
  void Clear();
  // Returns null if no masks have that id.
  std::shared_ptr<const RowMasks> Find(int64_t id) const;

 private:
  mutable std::shared_mutex mutex_;  // Guards `masks_`.
  std::map<int64_t, std::shared_ptr<const RowMasks>> masks_;
};

}  // namespace tarn
