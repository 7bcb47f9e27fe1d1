#include "lake/index/spent_work.h"

#include <mutex>
#include <unordered_map>

namespace tarn::lake {
namespace {

constexpr size_t kMostSpentSums = 65'536;

struct SpentSums {
  std::mutex mutex;
  std::unordered_map<size_t, double> by_hash;
};

}  // namespace

double AddSpentWork(const Cache& cache, const std::string& name, double work) {
  // It is never destroyed, since a pool thread may still use it while the process exits.
  static auto* const kSums = new SpentSums;
  size_t hash = std::hash<std::string>()(cache.root().string() + name);
  std::scoped_lock lock(kSums->mutex);
  if (kSums->by_hash.size() >= kMostSpentSums) kSums->by_hash.clear();
  return kSums->by_hash[hash] += work;
}

}  // namespace tarn::lake
