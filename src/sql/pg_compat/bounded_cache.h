#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace tarn::sql {

// Keeps immutable values by key, up to a total size. Safe to share between threads.
//
// A listing asks for every key in turn. If they do not all fit, evicting the least recently used
// would make each request a miss, so a new value evicts arbitrary ones instead.
template <typename Value>
class BoundedCache {
 public:
  explicit BoundedCache(size_t most_bytes) : most_bytes_(most_bytes) {}

  // Null if the key is absent.
  std::shared_ptr<const Value> Find(const std::string& key) const {
    std::scoped_lock lock(mutex_);
    auto found = slots_.find(PlaceOf(key));
    return found == slots_.end() ? nullptr : found->second.value;
  }

  void Put(const std::string& key, std::shared_ptr<const Value> value, size_t bytes) {
    bytes += key.size();
    if (bytes > most_bytes_) return;
    std::scoped_lock lock(mutex_);
    Place place = PlaceOf(key);
    if (auto old = slots_.extract(place)) bytes_ -= old.mapped().bytes;
    for (auto next = slots_.upper_bound(place); bytes_ + bytes > most_bytes_;) {
      if (next == slots_.end()) next = slots_.begin();
      bytes_ -= next->second.bytes;
      next = slots_.erase(next);
    }
    slots_[place] = {.value = std::move(value), .bytes = bytes};
    bytes_ += bytes;
  }

 private:
  struct Slot {
    std::shared_ptr<const Value> value;
    size_t bytes = 0;
  };

  // The hash comes first, so that the order of the slots is unrelated to that of the requests.
  using Place = std::pair<size_t, std::string>;
  static Place PlaceOf(const std::string& key) { return {std::hash<std::string>()(key), key}; }

  size_t most_bytes_;
  mutable std::mutex mutex_;
  std::map<Place, Slot> slots_;  // Guarded by `mutex_`.
  size_t bytes_ = 0;             // Guarded by `mutex_`.
};

}  // namespace tarn::sql
