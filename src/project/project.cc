#include "project/project.h"

#include <algorithm>
#include <format>

#include "core/crypto.h"
#include "core/text.h"
#include "project/connection_section.h"
#include "project/lake_section.h"
#include "project/serve_section.h"
#include "project/warehouse_sections.h"

namespace tarn::project {
namespace {

namespace fs = std::filesystem;
using pipelines::ConnectionOptions;

YAML::Node Parse(const std::string& text) try {
  std::vector<YAML::Node> documents = YAML::LoadAll(text);
  std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
  if (documents.size() > 1)
    throw Error(ErrorKind::kUsage, "tarn.yaml has more than one document",
                "Remove the `---` between them.");
  return documents.empty() ? YAML::Node() : documents.front();
} catch (const YAML::Exception& failure) {
  throw Error(ErrorKind::kUsage,
              std::format("tarn.yaml:{}: {}", failure.mark.line + 1, failure.msg),
              "Check the indentation, which takes spaces and not tabs, and quote values that have "
              "any of : # { } * in them.");
}

sql::Limits ReadSqlLimits(const Section& root) {
  constexpr int kMostThreads = 1024;
  Section section = root.Child("sql", {"memory_limit", "threads", "timeout"});
  sql::Limits limits;
  section.ReadBytes("memory_limit", limits.memory_bytes);
  section.ReadInteger("threads", limits.threads, 1, kMostThreads);
  section.Read("timeout", limits.timeout);
  return limits;
}

}  // namespace

const ConnectionOptions& Project::Connection(const std::string& name) const {
  auto found = std::ranges::find(connections, name, &ConnectionOptions::name);
  if (found != connections.end()) return *found;
  auto names = connections | std::views::transform(&ConnectionOptions::name) |
               std::ranges::to<std::vector>();
  throw Error(ErrorKind::kUsage, "the project has no connection named " + name,
              names.empty() ? "Run `tarn init URL`, or give --project."
                            : std::format("Did you mean {}?", Nearest(name, names)));
}

std::vector<ConnectionOptions> Project::Connections(std::span<const std::string> names) const {
  if (names.empty()) return connections;
  return names | std::views::transform([&](const std::string& name) { return Connection(name); }) |
         std::ranges::to<std::vector>();
}

Project LoadProject(const fs::path& given_folder) {
  if (!fs::is_directory(given_folder))
    throw Error(ErrorKind::kUsage,
                std::format("there is no project folder {}", given_folder.string()));
  fs::path folder = fs::canonical(given_folder);
  if (!fs::exists(folder / "tarn.yaml") && fs::exists(folder / "tarn.yml")) {
    throw Error(ErrorKind::kUsage, "the project file is named tarn.yml", "Rename it to tarn.yaml.");
  }
  Environment environment(folder / ".env");
  std::string text = fs::exists(folder / "tarn.yaml") ? ReadProjectFile(folder / "tarn.yaml") : "";
  Section root(Parse(text), "", environment,
               {"lake", "serve", "sql", "connections", "catalogs", "snowflake"});
  Project project{.folder = folder, .digest = ToHex(Sha256(text))};
  project.serve = ReadServe(root, folder);
  ReadLake(root, folder, project);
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
  return project;
}

}  // namespace tarn::project
