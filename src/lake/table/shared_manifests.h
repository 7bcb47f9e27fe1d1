// Lets the whole process use a decoded manifest for as long as any part of it holds that manifest.
// So a query neither reads nor copies what a pipeline has just written. Safe from any thread.
#pragma once

#include <memory>
#include <string>

#include "lake/table/table.h"

namespace tarn::lake {

void ShareManifest(const std::shared_ptr<const Manifest>& manifest);
// Returns null if nothing holds the manifest at that location.
std::shared_ptr<const Manifest> FindSharedManifest(const std::string& location);

}  // namespace tarn::lake
