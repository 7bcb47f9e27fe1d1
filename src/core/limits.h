// The sizes that keep memory independent of the size of a table or a transaction.
#pragma once

#include <cstdint>

namespace tarn {

inline constexpr int64_t kKilobyte = 1024;
inline constexpr int64_t kMegabyte = 1024 * kKilobyte;

// A source hands over what it has decoded once it holds this much.
inline constexpr int64_t kBatchBytes = 4 * kMegabyte;

// Changes that wait to be folded, over all tables of a connection. Past it they are written to
// files that are not yet committed.
inline constexpr int64_t kPendingChangeBytes = 64 * kMegabyte;

// What folding a row costs beyond its values: its key, its place in the order and its fate.
inline constexpr int64_t kRowOverheadBytes = 96;

// A row group is the most that a reader holds at once, and a page the least that it decodes.
// Smaller pages speed up reading scattered rows, and slow down scans.
inline constexpr int64_t kRowGroupRows = 128 * kKilobyte;
inline constexpr int64_t kRowGroupBytes = 32 * kMegabyte;
inline constexpr int64_t kPageRows = 16 * kKilobyte;
inline constexpr int64_t kPageBytes = 64 * kKilobyte;

// A file's key index is sorted in memory, which is what bounds its rows.
inline constexpr int64_t kDataFileRows = 2 * kMegabyte;
inline constexpr int64_t kDataFileBytes = 256 * kMegabyte;

// The most that a compressed metadata file, or a block of one, may stand for.
inline constexpr int64_t kDecompressedBytes = 512 * kMegabyte;

}  // namespace tarn
