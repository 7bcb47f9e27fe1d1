// The limits that keep memory use independent of the size of a table or a transaction.
#pragma once

#include <cstdint>

namespace tarn {

inline constexpr int64_t kKilobyte = 1024;
inline constexpr int64_t kMegabyte = 1024 * kKilobyte;

// A source hands over what it has decoded once it holds this much.
inline constexpr int64_t kBatchBytes = 4 * kMegabyte;

// The limit on buffered changes, for one table. Beyond it, they are written to files that are not
// yet committed. core/memory_budget.h has the limits for a connection and for the process.
inline constexpr int64_t kPendingChangeBytes = 64 * kMegabyte;

// The memory that merging a changed row takes beyond its values: its key, its place in the sort
// order and its outcome.
inline constexpr int64_t kRowOverheadBytes = 96;

// A row group is the most that a reader holds at once, and a page the least that it decodes.
// Smaller pages speed up reading scattered rows, and slow down scans.
inline constexpr int64_t kRowGroupRows = 128 * kKilobyte;
inline constexpr int64_t kRowGroupBytes = 32 * kMegabyte;
inline constexpr int64_t kPageRows = 16 * kKilobyte;
inline constexpr int64_t kPageBytes = 64 * kKilobyte;

// A data file's rows are limited because its key index is sorted in memory.
inline constexpr int64_t kDataFileRows = 2 * kMegabyte;
inline constexpr int64_t kDataFileBytes = 256 * kMegabyte;

// The most that a compressed metadata file, or a block of one, may expand to.
inline constexpr int64_t kDecompressedBytes = 512 * kMegabyte;

}  // namespace tarn
