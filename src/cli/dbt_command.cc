#include "cli/dbt_command.h"

#include "cli/stop_signals.h"
#include "server/sql_port.h"
#include "service/dbt/dbt_build.h"
#include "sql/worker/worker_pool.h"

namespace tarn::cli {

bool DbtBuild(const Arguments& arguments) {
  StopSignals signals;
  project::Project project = project::LoadProject(
      arguments.project, arguments.file.empty()
                             ? project::ProjectFiles()
                             : project::ProjectFiles(Secret(Storage().Read(arguments.file))));
  service::DbtRequest request = arguments.dbt;
  if (request.project_folder.empty()) request.project_folder = arguments.project;
  sql::WorkerPool workers(project.sql);
  service::ResultTable result =
      service::DbtBuild(project, request, server::OpenPrivatePort, signals.token());
  Print(result, arguments.format);
  return !result.failed;
}

}  // namespace tarn::cli
