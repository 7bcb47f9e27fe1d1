// The process's threads for fetching data before a reader asks for it.
#pragma once

#include <cstdint>
#include <functional>
#include <stop_token>

namespace tarn {

// The most tasks that run at once, whatever the number of sessions.
inline constexpr size_t kBackgroundThreads = 32;

enum class Urgency : uint8_t {
  kNeeded,  // A reader is about to wait for the result. These tasks run first.
  kGuess,
};

// Queues `task`, which is dropped if `stop` is requested before it starts. Its failure is ignored,
// so it may only do work that its reader would otherwise do for itself.
void RunInBackground(Urgency urgency, std::stop_token stop, std::function<void()> task);

// Returns once no task is queued or running.
void WaitForBackground();

}  // namespace tarn
