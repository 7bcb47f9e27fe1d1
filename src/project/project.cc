#include "project/project.h"

#include <algorithm>
#include <format>

#include "core/crypto.h"
#include "core/text.h"
#include "pipelines/ingest/options.h"
#include "project/lake_key.h"
#include "project/sections/alert_section.h"
#include "project/sections/connection_section.h"
#include "project/sections/lake_section.h"
#include "project/sections/materialization_section.h"
#include "project/sections/model_section.h"
#include "project/sections/serve_section.h"
#include "project/sections/spark_section.h"
#include "project/sections/transformation_section.h"
#include "project/sections/warehouse_sections.h"

namespace tarn::project {
namespace {

namespace fs = std::filesystem;
using pipelines::ConnectionOptions;

// DuckDB evaluates expectations, so they get the same limits as any other query.
void LimitExpectations(Project& project) {
  auto limit = [&](std::vector<pipelines::Expectation>& expectations) {
    for (pipelines::Expectation& expectation : expectations) expectation.limits = project.sql;
  };
  for (pipelines::ModelOptions& model : project.models) limit(model.expectations);
  for (pipelines::ConnectionOptions& connection : project.connections) {
    for (auto& [name, table] : connection.tables) limit(table.expectations);
    if (!connection.ingest) continue;
    auto ingest = std::make_shared<pipelines::IngestOptions>(*connection.ingest);
    limit(ingest->defaults.expectations);
    connection.ingest = ingest;
  }
}

sql::Limits ReadSqlLimits(const Section& root) {
  constexpr int kMostThreads = 1024;
  Section section =
      root.Child("sql", {"memory_limit", "total_memory", "threads", "timeout", "memory_wait"});
  sql::Limits limits;
  section.ReadBytes("memory_limit", limits.memory_bytes);
  section.ReadBytes("total_memory", limits.total_memory_bytes);
  section.ReadInteger("threads", limits.threads, 1, kMostThreads);
  section.Read("timeout", limits.timeout);
  section.Read("memory_wait", limits.memory_wait);
  return limits;
}

std::map<std::string, SubjectColumns> ReadSubjects(const Section& root) {
  std::map<std::string, SubjectColumns> subjects;
  Section kinds = root.Child("subjects", {});
  for (const std::string& kind : kinds.keys()) {
    Section tables = kinds.Child(kind, {});
    if (tables.keys().empty())
      throw kinds.Problem(kind, "lists no table", "Add a line such as `shop_public.orders: id`.");
    for (const std::string& table : tables.keys()) {
      if (!table.contains('.') || table.starts_with('.') || table.ends_with('.'))
        throw tables.Problem(table, "is not a table's name", "Write it as namespace.table.");
      subjects[kind][table] = tables.Require(table);
    }
  }
  return subjects;
}

std::string DigestOf(ProjectFiles files, const fs::path& folder) {
  files.Replace(folder / ".env", WithoutLakeKey(files.Read(folder / ".env").value_or("")));
  return ToHex(Sha256(files.Encode().Reveal()));
}

// Leaves out what may differ between nodes: their folders, their addresses and their .env.
std::string DigestForNodes(const YAML::Node& yaml, const Project& project) {
  YAML::Node shared = YAML::Clone(yaml);
  shared.remove("serve");
  shared.remove("lake");
  std::string text = YAML::Dump(shared);
  for (const pipelines::ModelOptions& model : project.models) text += Sha256(model.query);
  return ToHex(Sha256(text));
}

}  // namespace

std::string Project::FileText(const char* name) const {
  return ProjectFiles(files).Read(folder / name).value_or("");
}

std::vector<std::string> Project::Names() const {
  auto names = connections | std::views::transform(&ConnectionOptions::name) |
               std::ranges::to<std::vector>();
  for (const pipelines::ModelOptions& model : models) names.push_back(model.name);
  for (const auto& transformation : transformations) names.push_back(transformation.name);
  for (const auto& materialization : materializations) names.push_back(materialization.name);
  return names;
}

const pipelines::ModelOptions* Project::FindModel(const std::string& name) const {
  auto found = std::ranges::find(models, name, &pipelines::ModelOptions::name);
  return found == models.end() ? nullptr : &*found;
}

void Project::RequirePipeline(const std::string& name) const {
  std::vector<std::string> names = Names();
  if (std::ranges::contains(names, name)) return;
  throw Error(ErrorKind::kUsage,
              std::format("the project has no {} named {}",
                          name.contains('.') ? "model" : "connection", name),
              names.empty() ? "Run `tarn init URL`, or give --project."
                            : std::format("Did you mean {}?", Nearest(name, names)));
}

const ConnectionOptions& Project::Connection(const std::string& name) const {
  RequirePipeline(name);
  auto found = std::ranges::find(connections, name, &ConnectionOptions::name);
  if (found == connections.end()) throw Error(ErrorKind::kUsage, name + " is not a connection");
  return *found;
}

Project LoadProject(const fs::path& given_folder, ProjectFiles files) {
  if (!fs::is_directory(given_folder))
    throw Error(ErrorKind::kUsage,
                std::format("there is no project folder {}", given_folder.string()));
  fs::path folder = fs::canonical(given_folder);
  if (fs::is_directory(folder / "tarn.yaml"))
    throw Error(ErrorKind::kUsage, "tarn.yaml is a folder");
  if (!fs::exists(folder / "tarn.yaml") && fs::exists(folder / "tarn.yml")) {
    throw Error(ErrorKind::kUsage, "the project file is named tarn.yml", "Rename it to tarn.yaml.");
  }
  Environment environment(files.Read(folder / ".env").value_or(""));
  std::string text = files.Read(folder / "tarn.yaml").value_or("");
  YAML::Node yaml = ParseYaml(text);
  Section root(yaml, "", environment,
               {"lake", "serve", "sql", "connections", "models", "materializations", "catalogs",
                "snowflake", "transformations", "alerts", "spark", "subjects"});
  Project project{.folder = folder};
  project.models = ReadModels(root, folder, files);
  project.files = std::move(files);
  project.digest = DigestOf(project.files, folder);
  project.serve = ReadServe(root, folder);
  ReadLake(root, folder, project);
  project.lake.key =
      FindLakeKey(project.lake.key.value, environment, folder, project.lake.state.path);
  project.work_digest =
      project.lake.state.is_shared() ? DigestForNodes(yaml, project) : project.digest;
  project.sql = ReadSqlLimits(root);
  project.catalogs = ReadCatalogs(root, folder);
  project.snowflake = ReadSnowflake(root, folder);

  Section connections = root.Child("connections", {});
  std::set<std::string> plain_names;
  for (const std::string& name : connections.keys()) {
    project.connections.push_back(ReadConnection(connections, name, folder, project.lake.clouds));
    if (!plain_names.insert(pipelines::LakeName(name)).second)
      throw connections.Problem(
          name, "differs from another connection's name only in case or punctuation");
  }
  Section materializations = root.Child("materializations", {});
  for (const std::string& name : materializations.keys()) {
    project.materializations.push_back(
        ReadMaterialization(materializations, name, folder, project.lake.clouds));
    if (!plain_names.insert(pipelines::LakeName(name)).second)
      throw materializations.Problem(
          name, "is too like the name of a connection or another materialization");
  }
  Section transformations = root.Child("transformations", {});
  for (const std::string& name : transformations.keys()) {
    project.transformations.push_back(ReadTransformation(transformations, name, project));
    if (!plain_names.insert(pipelines::LakeName(name)).second)
      throw transformations.Problem(name, "is too like the name of another pipeline");
  }
  project.spark = ReadSpark(root, project);
  LimitExpectations(project);
  project.subjects = ReadSubjects(root);
  project.alerts = ReadAlerts(root);
  return project;
}

}  // namespace tarn::project
