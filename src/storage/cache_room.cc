#include "storage/cache_room.h"

#include <map>
#include <mutex>

#include "core/error.h"
#include "core/time.h"

namespace tarn {
namespace {

constexpr int64_t kInUseMicros = kMicrosPerSecond * 60 * 60;
constexpr std::chrono::minutes kMeasurementLife{1};

struct CacheUsage {
  int64_t bytes = 0;
  SteadyClock::time_point measured;
};

struct CacheUsages {
  std::mutex mutex;
  std::map<std::filesystem::path, CacheUsage> by_root;
};

int64_t BytesInUse(const Cache& cache) try {
  int64_t since = NowMicros() - kInUseMicros;
  int64_t bytes = 0;
  for (const StoredFile& entry : LocalDisk().List(cache.root())) {
    if (entry.modified_micros > since) bytes += entry.bytes;
  }
  return bytes;
} catch (const Error&) {
  return cache.limit_bytes();  // A folder that cannot be listed cannot be trimmed either.
}

}  // namespace

bool ReserveCacheRoom(const Cache& cache, int64_t bytes, CachePriority priority) {
  // It is never destroyed, since a pool thread may still use it while the process exits.
  static auto* const kUsages = new CacheUsages;
  std::scoped_lock lock(kUsages->mutex);
  auto [entry, is_new] = kUsages->by_root.try_emplace(cache.root());
  CacheUsage& usage = entry->second;
  if (is_new || SteadyClock::now() - usage.measured > kMeasurementLife)
    usage = {.bytes = BytesInUse(cache), .measured = SteadyClock::now()};
  int64_t quarters = priority == CachePriority::kLow ? 2 : 3;
  if (usage.bytes + bytes > cache.limit_bytes() / 4 * quarters) return false;
  usage.bytes += bytes;
  return true;
}

}  // namespace tarn
