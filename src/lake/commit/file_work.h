// Reads and writes the files of many tables at once. Such work must not use the catalog, which is
// for one thread at a time.
#pragma once

#include <exception>
#include <functional>
#include <span>
#include <vector>

#include "lake/table/table.h"

namespace tarn::lake {

// The work on one table's files. It may be empty.
using FileWork = std::function<void()>;

// Runs all the work side by side, and returns the failure of each piece, or null. After a transient
// failure no more work starts, and the pieces that were left out get that failure too.
std::vector<std::exception_ptr> RunFileWork(std::span<FileWork> work);

// The memory to reserve for work that writes only small files.
inline constexpr int64_t kSmallWriteBytes = 2 * kMegabyte;

// Roughly the memory that it takes to apply `change_bytes` of changes to the table.
int64_t MemoryToApply(const Table& table, int64_t change_bytes);

// Roughly the memory that the table's metadata takes.
int64_t MemoryOfMetadata(const Table& table);

}  // namespace tarn::lake
