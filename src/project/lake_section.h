#pragma once

#include <filesystem>

#include "lake/lake.h"
#include "project/section.h"

namespace tarn::project {

// The `lake` section of the project in `folder`.
lake::LakeOptions ReadLake(const Section& root, const std::filesystem::path& folder);

}  // namespace tarn::project
