#pragma once

#include <filesystem>

#include "project/project.h"
#include "project/section.h"

namespace tarn::project {

// The `lake` section of the project in `folder`.
void ReadLake(const Section& root, const std::filesystem::path& folder, Project& project);

}  // namespace tarn::project
