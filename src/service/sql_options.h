#pragma once

#include "project/project.h"
#include "sql/options.h"

namespace tarn::service {

// For the project's sessions, which may share one copy between threads.
sql::Options SqlOptions(const project::Project& project);

}  // namespace tarn::service
