#include "service/inspection.h"

#include <unistd.h>

#include <format>

#include "core/log.h"
#include "core/text.h"
#include "pipelines/connection.h"
#include "pipelines/verify.h"

namespace tarn::service {
namespace {

using pipelines::ConnectionOptions;

// One connection's failure does not keep the others from being looked at.
void ForEach(const std::vector<ConnectionOptions>& connections, Listing& listing,
             const std::function<void(const ConnectionOptions&)>& inspect) {
  for (const ConnectionOptions& options : connections) {
    try {
      inspect(options);
    } catch (const Error& error) {
      LogError(error.Within(options.name).Describe());
      listing.failed = true;
    }
  }
}

void PlanConnection(lake::Lake& lake, const ConnectionOptions& given_options, Listing& listing) {
  ConnectionOptions options = pipelines::WithSalt(lake, given_options);
  auto add = [&](const Json& table, pipelines::Action action, const std::string& reason) {
    listing.rows.push_back({options.name, table, action, reason.empty() ? Json() : Json(reason)});
  };
  catalog::Steering steering = catalog::Control(lake.catalog(), options.name).ReadSteering();
  if (steering.paused.contains(""))
    return add(nullptr, pipelines::Action::kSkip, "the connection is paused");

  postgres::Source source = pipelines::OpenSource(lake, options);
  pipelines::PlanInputs inputs{
      .options = options,
      .saved = pipelines::ParseCheckpoint(lake.catalog().ReadCheckpoint(options.name)),
      .tables = source.Describe(/*as_if_published=*/true),
      .steering = steering,
      .lake_tables = lake.catalog().Tables()};
  if (source.streams()) {
    source.RequireStreaming();
    if (!source.HasPublication()) add(nullptr, pipelines::Action::kCreate, "a publication");
    if (auto slot = source.FindSlot(); !slot || slot->lost)
      add(nullptr, pipelines::Action::kCreate, "a replication slot");
    inputs.broken = source.FindBreak(inputs.saved.connection.cursor);
  }
  for (const pipelines::TablePlan& plan : PlanTables(inputs)) {
    bool to_be_polled =
        plan.action == pipelines::Action::kCreate && plan.table && !plan.table->obstacle.empty();
    add(plan.state.target.ToString(), plan.action,
        to_be_polled ? "first copy; then polled, because " + plan.table->obstacle : plan.reason);
  }
}

// What does not exist yet is made in the nearest folder that does.
void RequireWritable(std::filesystem::path path) {
  while (!std::filesystem::exists(path)) path = path.parent_path();
  if (access(path.c_str(), R_OK | W_OK) != 0) throw SystemError(errno, "write to " + path.string());
}

}  // namespace

Listing ListTables(const project::Project& project) {
  lake::Lake lake(project.lake, catalog::Access::kRead);
  Listing listing{
      .columns = {"name", "rows", "data_files", "delete_files", "bytes", "metadata_location"}};
  for (const catalog::TableEntry& entry : lake.catalog().Tables()) {
    try {
      lake::TableTotals totals = lake::Totals(lake::LoadTable(lake.files().storage, entry));
      listing.rows.push_back({entry.name.ToString(), totals.rows, totals.data_files,
                              totals.delete_files, totals.bytes, entry.metadata_location});
    } catch (const Error& error) {
      LogError(error.Within(entry.name.ToString()).Describe());
      listing.failed = true;
    }
  }
  return listing;
}

Listing Verify(const project::Project& project, std::span<const std::string> names,
               int64_t list_limit) {
  lake::Lake lake(project.lake, catalog::Access::kRead);
  Listing listing{.columns = {"table", "difference", "key"}};
  ForEach(project.Connections(names), listing, [&](const ConnectionOptions& options) {
    int64_t rows = 0;
    bool equal = true;
    std::vector<pipelines::TableVerdict> verdicts = pipelines::Verify(lake, options, list_limit);
    for (const pipelines::TableVerdict& verdict : verdicts) {
      rows += verdict.source_rows;
      for (const auto& [kind, key] : verdict.listed)
        listing.rows.push_back({verdict.table, kind, key.empty() ? Json() : Json(key)});
      if (!verdict.error.empty()) LogError(std::format("{}: {}", verdict.table, verdict.error));
      if (verdict.differences > 0)
        LogWarning(std::format(
            "{}: differences from the source: {}. Changes since the last sync count too",
            verdict.table, verdict.differences));
      equal &= verdict.differences == 0 && verdict.error.empty();
    }
    if (equal)
      LogNotice(std::format("{}: the lake equals the source (tables: {}, rows: {})", options.name,
                            verdicts.size(), rows));
    listing.failed |= !equal;
  });
  return listing;
}

Listing Plan(const project::Project& project, std::span<const std::string> names) {
  lake::Lake lake(project.lake, catalog::Access::kRead);
  Listing listing{.columns = {"connection", "table", "action", "reason"}};
  ForEach(project.Connections(names), listing,
          [&](const ConnectionOptions& options) { PlanConnection(lake, options, listing); });
  return listing;
}

Listing Debug(const project::Project& project, std::span<const std::string> names) {
  using Result = postgres::Finding::Result;
  Listing listing{.columns = {"subject", "check", "result", "detail"}};
  auto add = [&](const std::string& subject, const postgres::Finding& finding) {
    listing.rows.push_back({subject, finding.check, finding.result, finding.detail});
    listing.failed |= finding.result == Result::kFailed;
  };
  auto test = [&](const std::string& subject, const std::string& check,
                  const std::function<void()>& run) {
    try {
      run();
    } catch (const Error& error) {
      add(subject, {.check = check,
                    .result = Result::kFailed,
                    .detail = std::format("{}. {}", error.what(), error.mend())});
    }
  };

  std::vector<ConnectionOptions> connections = project.Connections(names);
  lake::Lake lake(project.lake, catalog::Access::kRead);
  test("lake", "state", [&] {
    RequireWritable(project.lake.state);
    add("lake", {.check = "state", .detail = project.lake.state});
  });
  test("lake", "storage", [&] {
    lake.CheckStorage();
    RequireWritable(project.lake.storage);
    add("lake", {.check = "storage", .detail = project.lake.storage});
  });
  for (const ConnectionOptions& given_options : connections) {
    test(given_options.name, "connection", [&] {
      ConnectionOptions options = pipelines::WithSalt(lake, given_options);
      postgres::Source source = pipelines::OpenSource(lake, options);
      for (const postgres::Finding& finding : source.Diagnose()) add(options.name, finding);
      auto saved = pipelines::ParseCheckpoint(lake.catalog().ReadCheckpoint(options.name));
      for (const pipelines::TablePlan& plan : pipelines::PlanTables(
               {.options = options, .saved = saved, .tables = source.Describe()})) {
        if (plan.error && plan.table && plan.table->readable)
          test(options.name, "options of " + plan.state.source, [&] { throw Error(*plan.error); });
      }
    });
  }
  return listing;
}

}  // namespace tarn::service
