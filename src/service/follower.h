#pragma once

#include <stop_token>

#include "service/pipelines.h"
#include "service/roster.h"

namespace tarn::service {

// Keeps one pipeline's tables fresh until `stop`, whatever fails, unless another node does.
void Follow(const project::Project& project, Roster& roster, const Runnable& runnable,
            const std::stop_token& stop);

}  // namespace tarn::service
