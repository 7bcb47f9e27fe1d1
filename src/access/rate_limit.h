#pragma once

#include <map>
#include <mutex>
#include <string>

#include "core/time.h"

namespace tarn::access {

// Counts events by key, in minutes that begin with a key's first event. Safe to share between
// threads.
class RateLimit {
 public:
  explicit RateLimit(int per_minute) : per_minute_(per_minute) {}

  // False if the key had used up its minute.
  bool Count(const std::string& key, SteadyClock::time_point now = SteadyClock::now());
  // How long until the key may go on. Zero if it may now.
  std::chrono::seconds Wait(const std::string& key,
                            SteadyClock::time_point now = SteadyClock::now());

 private:
  struct Minute {
    SteadyClock::time_point end;
    int events = 0;
  };

  int per_minute_;
  std::mutex mutex_;
  std::map<std::string, Minute> minutes_;
  SteadyClock::time_point next_sweep_;
};

}  // namespace tarn::access
