#pragma once

#include <string>
#include <vector>

#include "project/project.h"

namespace tarn::service {

std::vector<std::string> Engines();

// What to paste into one of those to reach the lake. `url` is the server's, or empty for the
// project's own.
std::string ConnectText(const project::Project& project, const std::string& engine,
                        const std::string& url);

}  // namespace tarn::service
