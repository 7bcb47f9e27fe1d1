// The `sql` section of the project file, and the limits that follow from it on a given machine.
#pragma once

#include <cstdint>

#include "core/machine.h"
#include "core/time.h"

namespace tarn::sql {

// A member that is 0 has its default.
struct Limits {
  int64_t memory_bytes = 0;        // A statement spills beyond this.
  int64_t total_memory_bytes = 0;  // For all worker processes together.
  int threads = 0;
  Duration timeout{0};  // Per statement. By default there is none.
  // How long a statement waits for the memory of another user's statement before that one is ended.
  Duration memory_wait{0};

  bool operator==(const Limits&) const = default;
};

// Fills in the defaults of the memory limits and of `threads`.
Limits WithDefaults(Limits limits, const Machine& machine);

// As WithDefaults, and lowers `memory_bytes` until one statement's hard limit leaves a quarter of
// the total to the others. Raises a total that is too small for any statement.
Limits ForWorkers(const Limits& limits, const Machine& machine);

// The memory at which a worker's allocations fail. It exceeds `memory_bytes` by room for what
// DuckDB does not count, so that a query that can spill never reaches it.
int64_t HardLimit(const Limits& filled);

}  // namespace tarn::sql
