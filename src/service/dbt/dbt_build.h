#pragma once

#include <stop_token>

#include "project/project.h"
#include "service/dbt/dbt_program.h"
#include "service/dbt/private_port.h"
#include "service/result_table.h"

namespace tarn::service {

// Builds a dbt project across the lake and a warehouse: see docs/warehouse.md. The result has a row
// for each node.
ResultTable DbtBuild(const project::Project& project, const DbtRequest& request,
                     const PortOpener& open_port, const std::stop_token& stop);

}  // namespace tarn::service
