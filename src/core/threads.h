// Waits that a stop request can interrupt.
#pragma once

#include <stop_token>

#include "core/time.h"

namespace tarn {

// Returns false if a stop was requested, which ends the sleep early.
bool Sleep(Duration duration, const std::stop_token& stop);

// Throws a transient error if a stop was requested.
void ThrowIfStopped(const std::stop_token& stop);

}  // namespace tarn
