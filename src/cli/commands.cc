#include "cli/commands.h"

#include <unistd.h>

#include <charconv>
#include <format>
#include <iostream>

#include "cli/progress_bar.h"
#include "cli/stop_signals.h"
#include "core/log.h"
#include "core/text.h"
#include "server/server.h"
#include "server/sql_port.h"
#include "service/alerts/alerts.h"
#include "service/definitions/pipeline_definition.h"
#include "service/erasure/erase_subject.h"
#include "service/inspect/inspection.h"
#include "service/maintenance/maintenance_loop.h"
#include "service/monitoring/run_history.h"
#include "service/operations/backup.h"
#include "service/operations/client_config.h"
#include "service/operations/disconnect.h"
#include "service/operations/lost_metadata.h"
#include "service/operations/tables.h"
#include "service/scheduler/assignment.h"
#include "service/scheduler/serve.h"
#include "service/scheduler/sync.h"
#include "sql/worker/worker_pool.h"

namespace tarn::cli {
namespace {

project::Project Load(const Arguments& arguments) {
  return project::LoadProject(arguments.project);
}

bool Show(const service::ResultTable& result, const Arguments& arguments) {
  Print(result, arguments.format);
  return !result.failed;
}

std::string Subject(const Arguments& arguments) {
  return arguments.table.empty() ? arguments.name
                                 : std::format("{} of {}", arguments.table, arguments.name);
}

bool ShowWithProgress(const Arguments& arguments, const auto& run) {
  std::optional<ProgressBar> bar;
  service::ProgressHandler on_progress;
  if (isatty(STDERR_FILENO) != 0) on_progress = std::bind_front(&ProgressBar::Show, &bar.emplace());
  service::ResultTable result = run(on_progress);
  bar.reset();
  return Show(result, arguments);
}

}  // namespace

bool Init(const Arguments& arguments) {
  std::vector<std::string> files = project::InitProject(arguments.project, Secret(arguments.url));
  LogNotice(std::format("wrote {}\n  Next, {}run `tarn debug` and then `tarn sync`.",
                        Join(files, ", "),
                        arguments.url.empty() ? "add a connection to tarn.yaml and " : ""));
  return true;
}

bool Sync(const Arguments& arguments) {
  project::Project project = Load(arguments);
  // Pipelines run side by side here too, so a model that is too large must fail alone.
  sql::WorkerPool workers(project.sql);
  service::ServePortsForChildren(server::OpenPrivatePort);
  return ShowWithProgress(arguments, std::bind_front(service::Sync, project, arguments.names));
}

bool LoadFile(const Arguments& arguments) {
  return ShowWithProgress(arguments,
                          std::bind_front(service::Load, Load(arguments), arguments.load));
}

bool Serve(const Arguments& arguments) {
  StopSignals signals;
  project::Project project = Load(arguments);
  sql::WorkerPool workers(project.sql);
  workers.Prepare();
  service::ServePortsForChildren(server::OpenPrivatePort);
  service::DefinitionsInRunOrder(project);  // Throws if models depend on each other in a cycle.
  lake::Lake(project.lake, state::Access::kWrite).CheckStorage();
  server::Server server(project);
  auto reconfigure = [&](const project::Project& changed) {
    workers.Reconfigure(changed.sql);
    server.Reconfigure(changed);
  };
  service::Serve(arguments.project, project, reconfigure, signals.token());
  LogNotice("stopped");
  return true;
}

bool Maintain(const Arguments& arguments) {
  return Show(service::Maintain(Load(arguments), arguments.table), arguments);
}

bool Register(const Arguments& arguments) {
  int64_t rows = service::RegisterTable(Load(arguments), arguments.table, arguments.file);
  LogNotice(std::format("registered {} (rows: {})", arguments.table, rows));
  return true;
}

bool Unregister(const Arguments& arguments) {
  service::UnregisterTable(Load(arguments), arguments.table);
  LogNotice(std::format("unregistered {}. Its files stay", arguments.table));
  return true;
}

bool Tables(const Arguments& arguments) {
  return Show(service::ListTables(Load(arguments)), arguments);
}
bool Status(const Arguments& arguments) {
  return Show(service::Status(Load(arguments)), arguments);
}
bool Plan(const Arguments& arguments) {
  return Show(service::Plan(Load(arguments), arguments.names), arguments);
}
bool Debug(const Arguments& arguments) {
  return Show(service::Debug(Load(arguments), arguments.names), arguments);
}
bool Verify(const Arguments& arguments) {
  return Show(service::Verify(Load(arguments), arguments.names, arguments.limit), arguments);
}

bool Pause(const Arguments& arguments) {
  service::DefinitionOf(Load(arguments), arguments.name)->SetPaused(arguments.table, true);
  LogNotice("paused " + Subject(arguments));
  return true;
}

bool Resume(const Arguments& arguments) {
  service::DefinitionOf(Load(arguments), arguments.name)->SetPaused(arguments.table, false);
  LogNotice("resumed " + Subject(arguments));
  return true;
}

bool Resync(const Arguments& arguments) {
  project::Project project = Load(arguments);
  if (arguments.name.contains('.') && service::RepairOwnTable(project, arguments.name)) return true;
  service::DefinitionOf(project, arguments.name)
      ->RequestResync({arguments.table, arguments.discard_history, arguments.since});
  if (!arguments.no_wait)
    return Sync(
        {.project = arguments.project, .format = arguments.format, .names = {arguments.name}});
  LogNotice(std::format("the next sync copies {} again", Subject(arguments)));
  return true;
}

bool Disconnect(const Arguments& arguments) {
  std::vector<std::string> dropped = service::Disconnect(
      Load(arguments),
      {.name = arguments.name, .url = Secret(arguments.url), .forget = arguments.forget});
  if (arguments.forget) {
    LogNotice(arguments.name + ": its slot is no longer reported, and was not dropped");
    return true;
  }
  LogNotice(std::format(
      "{}: {}. Its lake tables stay", arguments.name,
      dropped.empty() ? "the source has nothing of Tarn's" : "dropped " + Join(dropped, " and ")));
  return true;
}

bool Erase(const Arguments& arguments) {
  auto erase = arguments.erasure.subject.empty() ? service::Erase : service::EraseSubject;
  return Show(erase(Load(arguments), arguments.erasure), arguments);
}

bool Connect(const Arguments& arguments) {
  std::cout << service::ConnectText(Load(arguments), arguments.engine, arguments.url);
  return true;
}

bool CreateCredential(const Arguments& arguments) {
  return Show(service::CreateCredential(Load(arguments), arguments.credential), arguments);
}
bool ListCredentials(const Arguments& arguments) {
  return Show(service::ListCredentials(Load(arguments)), arguments);
}
bool RotateCredential(const Arguments& arguments) {
  return Show(service::RotateCredential(Load(arguments), arguments.credential), arguments);
}
bool RevokeCredential(const Arguments& arguments) {
  service::RevokeCredential(Load(arguments), arguments.credential);
  LogNotice("revoked " + arguments.credential.name);
  return true;
}
bool Audit(const Arguments& arguments) {
  return Show(service::Audit(Load(arguments), arguments.limit), arguments);
}

bool Logs(const Arguments& arguments) {
  project::Project project = Load(arguments);
  lake::Lake lake(project.lake, state::Access::kRead);
  service::ResultTable runs =
      service::ListRuns(lake, arguments.name, arguments.run.empty() ? arguments.limit : 1);
  // A pipeline that was removed from the project may still have runs, so those are looked up first.
  if (runs.rows.empty() && !arguments.name.empty()) project.RequirePipeline(arguments.name);
  if (arguments.run.empty()) return Show(runs, arguments);

  std::string_view text = arguments.run;
  int64_t id = 0;
  if (text == "last") {
    if (runs.rows.empty()) throw Error(ErrorKind::kNotFound, "there has been no run yet");
    id = runs.rows[0][0];
  } else if (std::from_chars(text.begin(), text.end(), id).ptr != text.end()) {
    throw Error(ErrorKind::kUsage, "--run takes the number of a run, or `last`");
  }
  service::ResultTable run = service::DescribeRun(lake, id);
  if (arguments.format != Format::kTable) return Show(run, arguments);
  std::string log = run.rows[0].back();
  run.rows[0].back() = nullptr;
  Show(run, arguments);
  if (!log.empty()) std::cout << '\n' << log;
  return true;
}

bool Usage(const Arguments& arguments) {
  lake::Lake lake(Load(arguments).lake, state::Access::kRead);
  return Show(service::ListUsage(lake, arguments.month), arguments);
}

bool Backup(const Arguments& arguments) {
  return Show(service::Backup(Load(arguments), arguments.file), arguments);
}

bool Restore(const Arguments& arguments) {
  return Show(service::Restore(Load(arguments), arguments.restore), arguments);
}

bool TakeOver(const Arguments& arguments) {
  service::TakeOver(Load(arguments));
  LogNotice("this state database now writes the lake, and every other copy of it is refused");
  return true;
}

bool MoveState(const Arguments& arguments) {
  return Show(service::MoveState(Load(arguments), arguments.file), arguments);
}

bool Nodes(const Arguments& arguments) {
  return Show(service::ListNodes(Load(arguments)), arguments);
}

bool TestAlerts(const Arguments& arguments) {
  return Show(service::TestAlerts(Load(arguments)), arguments);
}

}  // namespace tarn::cli
