#pragma once

#include <functional>
#include <span>
#include <string>

#include "pipelines/pipeline.h"
#include "project/project.h"
#include "service/result_table.h"

namespace tarn::service {

using ProgressHandler =
    std::function<void(const std::string& connection, const pipelines::Progress&)>;

// Brings the named pipelines, or all, up to date, and then maintains their tables. Connections run
// side by side, and `on_progress` is called by one at a time. If another process is running a
// pipeline, this asks it for a sync and waits. Failures are logged, and stop only their own table
// or pipeline.
ResultTable Sync(const project::Project& project, std::span<const std::string> names,
                 const ProgressHandler& on_progress);

// Syncs those of `names` that are in the project and are not paused, with no maintenance.
void SyncPipelines(const project::Project& project, lake::Lake& lake,
                   std::vector<std::string> names);

// As SyncPipelines, for the pipelines that read the table.
void SyncConsumers(const project::Project& project, lake::Lake& lake, const std::string& table_id);

}  // namespace tarn::service
