#pragma once

#include <filesystem>
#include <string>

#include "pipelines/connection_options.h"
#include "project/section.h"

namespace tarn::project {

// One entry of the `connections` section of the project in `folder`.
pipelines::ConnectionOptions ReadConnection(const Section& connections, const std::string& name,
                                            const std::filesystem::path& folder);

}  // namespace tarn::project
