// Decides whether the cache has room for data that it can do without. A cache that evicts the least
// recently used entries keeps nothing useful of a repeated scan that is larger than itself, and
// loses everything else too. So such data is stored only while it displaces nothing that is in use.
#pragma once

#include <cstdint>

#include "storage/cache.h"

namespace tarn {

enum class CachePriority : uint8_t {
  kLow,     // May fill half of the cache. For data that nobody has asked for yet.
  kNormal,  // May fill three quarters. For data that has been read.
};

// Whether `bytes` fit in the priority's part of the cache, beside the entries that were used in the
// last hour. If so, they count as stored. What other processes store is noticed within a minute.
bool ReserveCacheRoom(const Cache& cache, int64_t bytes, CachePriority priority);

// Whether a read stores what it fetches.
enum class Caching : uint8_t { kAlways, kIfRoom };

}  // namespace tarn
