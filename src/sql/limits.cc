#include "sql/limits.h"

#include <algorithm>

#include "core/limits.h"

namespace tarn::sql {
namespace {

// With less than this for each of its threads, DuckDB fails where it would otherwise spill.
constexpr int64_t kMemoryPerThread = 64 * kMegabyte;
constexpr int64_t kLeastMemoryLimit = 32 * kMegabyte;
constexpr int64_t kHeadroom = 32 * kMegabyte;
// A thread has its own heap, and buffers for the Parquet pages that it reads.
constexpr int64_t kHeadroomPerThread = 48 * kMegabyte;
constexpr std::chrono::minutes kDefaultMemoryWait{2};

}  // namespace

Limits WithDefaults(Limits limits, const Machine& machine) {
  if (limits.total_memory_bytes == 0) limits.total_memory_bytes = machine.memory_bytes / 2;
  if (limits.memory_bytes == 0)
    limits.memory_bytes = std::max(limits.total_memory_bytes / 2, kLeastMemoryLimit);
  if (limits.threads == 0)
    limits.threads = static_cast<int>(
        std::clamp<int64_t>(limits.memory_bytes / kMemoryPerThread, 1, machine.cores));
  if (limits.memory_wait.count() == 0) limits.memory_wait = kDefaultMemoryWait;
  return limits;
}

Limits ForWorkers(const Limits& limits, const Machine& machine) {
  Limits filled = WithDefaults(limits, machine);
  auto least_total = [&] { return HardLimit(filled) / 3 * 4; };
  while (least_total() > filled.total_memory_bytes && filled.memory_bytes > kLeastMemoryLimit) {
    int64_t lower = std::min(filled.memory_bytes, filled.total_memory_bytes) / 32 * 31;
    filled.memory_bytes = std::max(lower / kMegabyte * kMegabyte, kLeastMemoryLimit);
    filled.threads = limits.threads;
    filled = WithDefaults(filled, machine);
  }
  filled.total_memory_bytes = std::max(filled.total_memory_bytes, least_total());
  return filled;
}

int64_t HardLimit(const Limits& filled) {
  return filled.memory_bytes + (filled.memory_bytes / 4) + kHeadroom +
         (filled.threads * kHeadroomPerThread);
}

}  // namespace tarn::sql
