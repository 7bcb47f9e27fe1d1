#include "access/rate_limit.h"

namespace tarn::access {

bool RateLimit::Count(const std::string& key, SteadyClock::time_point now) {
  std::scoped_lock lock(mutex_);
  if (now >= next_sweep_) {
    std::erase_if(minutes_, [&](const auto& entry) { return entry.second.end <= now; });
    next_sweep_ = now + std::chrono::minutes(1);
  }
  Minute& minute = minutes_[key];
  if (minute.end <= now) minute = {.end = now + std::chrono::minutes(1)};
  return ++minute.events <= per_minute_;
}

std::chrono::seconds RateLimit::Wait(const std::string& key, SteadyClock::time_point now) {
  std::scoped_lock lock(mutex_);
  auto found = minutes_.find(key);
  if (found == minutes_.end() || found->second.events < per_minute_ || found->second.end <= now)
    return {};
  return std::chrono::ceil<std::chrono::seconds>(found->second.end - now);
}

}  // namespace tarn::access
