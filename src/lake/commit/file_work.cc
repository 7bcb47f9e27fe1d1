#include "lake/commit/file_work.h"

#include <sys/prctl.h>

#include <algorithm>
#include <mutex>

#include "core/error.h"
#include "core/thread_pool.h"

namespace tarn::lake {
namespace {

// Changes are joined into one batch, and the surviving rows are copied out of that.
constexpr int64_t kCopiesOfChanges = 3;
constexpr int64_t kIndexBytesPerRow = 24;

// A data file is described both in its manifest and in Table::files.
constexpr int64_t kDescriptionBytesPerFile = 2 * kKilobyte;
constexpr int64_t kDescriptionBytesPerColumn = 700;
constexpr int64_t kDescriptionBytesPerSnapshot = 2 * kKilobyte;

// Arrow's allocator asks for transparent huge pages, with which each thread that has used it keeps
// about 5 MB. So a process that works on many tables at once does without them from then on.
void AvoidHugePagesFor(size_t tables) {
  constexpr size_t kMostTablesWithHugePages = 8;
  if (tables > kMostTablesWithHugePages) prctl(PR_SET_THP_DISABLE, 1UL, 0UL, 0UL, 0UL);
}

}  // namespace

std::vector<std::exception_ptr> RunFileWork(std::span<FileWork> work) {
  std::vector<size_t> wanted;
  for (size_t i = 0; i < work.size(); ++i) {
    if (work[i]) wanted.push_back(i);
  }
  AvoidHugePagesFor(wanted.size());
  std::vector<std::exception_ptr> failures(work.size());
  std::mutex mutex;  // Guards `transient`.
  std::exception_ptr transient;
  ParallelFor(wanted.size(), Bound::kIo, [&](size_t i) {
    std::exception_ptr& failure = failures[wanted[i]];
    if (std::scoped_lock lock(mutex); transient) {
      failure = transient;
      return;
    }
    try {
      // The work is destroyed at once, since it may hold rows.
      std::exchange(work[wanted[i]], nullptr)();
    } catch (...) {
      failure = std::current_exception();
      if (CurrentError().kind() != ErrorKind::kTransient) return;
      std::scoped_lock lock(mutex);
      transient = failure;
    }
  });
  return failures;
}

// Looking rows up builds one key index, or reads one row group, at a time.
int64_t MemoryToApply(const Table& table, int64_t change_bytes) {
  TableTotals totals = TotalsOf(table.manifests);
  int64_t lookup_bytes = std::max(totals.bytes, totals.records * kIndexBytesPerRow);
  return kSmallWriteBytes + (kCopiesOfChanges * change_bytes) +
         std::min(lookup_bytes, kRowGroupBytes);
}

int64_t MemoryOfMetadata(const Table& table) {
  int64_t columns = table.metadata.schemas.empty() ? 0 : std::ssize(table.metadata.schema().fields);
  int64_t per_file = kDescriptionBytesPerFile + (columns * kDescriptionBytesPerColumn);
  return ((1 + std::ssize(table.files)) * per_file) +
         (std::ssize(table.deletes) * kDescriptionBytesPerFile) +
         (std::ssize(table.metadata.snapshots) * kDescriptionBytesPerSnapshot);
}

}  // namespace tarn::lake
