#pragma once

#include <cstddef>
#include <functional>
#include <stop_token>

#include "core/time.h"

namespace tarn {

// Calls `work` with each index below `count`, on up to `threads` threads, this one included. The
// first failure stops the handing out of more, and is thrown once all have ended.
void ParallelFor(size_t count, size_t threads, const std::function<void(size_t)>& work);

// False if it ended early because a stop was requested.
bool Sleep(Duration duration, const std::stop_token& stop);

// Throws a transient error if a stop was requested.
void ThrowIfStopped(const std::stop_token& stop);

}  // namespace tarn
