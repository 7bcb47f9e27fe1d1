#include "lake/table/shared_manifests.h"

#include <mutex>
#include <unordered_map>

namespace tarn::lake {
namespace {

struct SharedManifests {
  std::mutex mutex;  // Guards the rest.
  std::unordered_map<std::string, std::weak_ptr<const Manifest>> by_location;
  size_t next_sweep = 0;  // The size at which the manifests that nothing holds are removed.
};

SharedManifests& AllSharedManifests() {
  static SharedManifests shared;
  return shared;
}

}  // namespace

void ShareManifest(const std::shared_ptr<const Manifest>& manifest) {
  auto& [mutex, by_location, next_sweep] = AllSharedManifests();
  std::scoped_lock lock(mutex);
  by_location[manifest->file.manifest_path] = manifest;
  if (by_location.size() < next_sweep) return;
  std::erase_if(by_location, [](const auto& entry) { return entry.second.expired(); });
  next_sweep = 2 * by_location.size();
}

std::shared_ptr<const Manifest> FindSharedManifest(const std::string& location) {
  auto& [mutex, by_location, next_sweep] = AllSharedManifests();
  std::scoped_lock lock(mutex);
  auto found = by_location.find(location);
  return found == by_location.end() ? nullptr : found->second.lock();
}

}  // namespace tarn::lake
