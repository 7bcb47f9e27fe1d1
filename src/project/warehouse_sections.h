#pragma once

#include <filesystem>

#include "project/section.h"
#include "project/warehouse_options.h"

namespace tarn::project {

// The sections `catalogs` and `snowflake` of the project in `folder`.
std::vector<CatalogOptions> ReadCatalogs(const Section& root, const std::filesystem::path& folder);
std::optional<SnowflakeOptions> ReadSnowflake(const Section& root,
                                              const std::filesystem::path& folder);

}  // namespace tarn::project
