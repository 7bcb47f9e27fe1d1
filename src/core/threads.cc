#include "core/threads.h"

#include <condition_variable>
#include <mutex>

#include "core/error.h"

namespace tarn {

bool Sleep(Duration duration, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, duration, [] { return false; });
  return !stop.stop_requested();
}

void ThrowIfStopped(const std::stop_token& stop) {
  if (stop.stop_requested()) throw Error(ErrorKind::kTransient, "the work was stopped");
}

}  // namespace tarn
