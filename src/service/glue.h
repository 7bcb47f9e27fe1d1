// Keeps AWS Glue's tables pointing at the lake's.
#pragma once

#include <thread>

#include "project/project.h"

namespace tarn::service {

// Does nothing unless the project asks for it. False if any table is left behind.
bool PublishOrLog(const project::Project& project, lake::Lake& lake);

// Publishes until the thread is stopped. `project` must outlive it.
std::jthread PublishInBackground(const project::Project& project);

}  // namespace tarn::service
