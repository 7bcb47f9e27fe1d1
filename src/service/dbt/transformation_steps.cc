#include "service/dbt/transformation_steps.h"

#include <sys/mman.h>
#include <unistd.h>

#include <fstream>

#include "core/log.h"
#include "core/text.h"
#include "core/threads.h"
#include "formats/records.h"
#include "service/dbt/dbt_files.h"
#include "service/dbt/dbt_graph.h"
#include "service/dbt/dbt_profile.h"
#include "service/dbt/private_port.h"

namespace tarn::service {
namespace {

namespace fs = std::filesystem;

constexpr Duration kOutputTimeout{50};
constexpr size_t kLongestLine = 64 * kKilobyte;
constexpr size_t kLongestResult = 64 * kMegabyte;
constexpr size_t kLastOutputBytes = 400;
constexpr size_t kNodesNamed = 3;

// The URL and the paths are passed in the environment, since a shell parses the ssh command, and
// anyone can read a command line.
std::map<std::string, std::string> GitVariables(const project::GitOptions& git) {
  std::string ssh = "ssh -o BatchMode=yes -o StrictHostKeyChecking=yes -o ConnectTimeout=20";
  if (!git.key.empty()) ssh += R"( -o IdentitiesOnly=yes -i "$TARN_GIT_KEY")";
  if (!git.known_hosts.empty()) ssh += R"( -o UserKnownHostsFile="\"$TARN_GIT_HOSTS\"")";
  return {{"GIT_SSH_COMMAND", ssh},
          {"TARN_GIT_KEY", git.key},
          {"TARN_GIT_HOSTS", git.known_hosts},
          {"GIT_TERMINAL_PROMPT", "0"},
          {"GIT_CONFIG_COUNT", "1"},
          {"GIT_CONFIG_KEY_0", "remote.origin.url"},
          {"GIT_CONFIG_VALUE_0", git.url.Reveal()}};
}

// `nodes` are the result rows of `tarn dbt build`. Empty if no node has failed.
std::string DescribeFailedNodes(const Json& nodes, const connectors::Secrets& secrets) {
  std::vector<std::string> faults;
  for (const Json& node : nodes) {
    if (node["status"] != "error" && node["status"] != "fail") continue;
    std::string message = node["message"].is_string() ? node["message"] : node["status"];
    faults.push_back(std::format("{}: {}", node["node"].get<std::string>(),
                                 secrets.Hide(message).substr(0, kLastOutputBytes)));
  }
  if (size_t count = faults.size(); count > kNodesNamed) {
    faults.resize(kNodesNamed);
    faults.push_back(std::format("and {} more", count - kNodesNamed));
  }
  return Join(faults, "\n");
}

// `nodes` are the result rows of `tarn dbt build`. A test counts, for its table of stored failures.
std::vector<state::TableName> FindWholeTables(const Json& nodes, const fs::path& folder) try {
  DbtGraph graph(ParseJson(Storage().Read(DbtTargetFolder(folder, true) / "manifest.json")));
  std::vector<state::TableName> names;
  for (const Json& row : nodes) {
    const DbtNode* node = row["runs_on"] == "lake" ? graph.Find(row["node"]) : nullptr;
    if (node && (node->materialized == "table" || node->is_test()))
      names.push_back({node->schema, node->alias});
  }
  return names;
} catch (const std::exception&) {
  return {};  // dbt did not get as far as a manifest. An erasure then only names the tables.
}

}  // namespace

TransformationSteps::TransformationSteps(const project::TransformationOptions& options,
                                         pipelines::SyncRecord& record, std::stop_token stop)
    : options_(options),
      record_(record),
      stop_(std::move(stop)),
      deadline_(SteadyClock::now() + options.timeout) {}

fs::path TransformationSteps::Fetch(const fs::path& checkout) {
  fs::path folder = options_.folder;
  if (const auto& git = options_.git) {
    auto run = [&](std::vector<std::string> arguments) {
      std::string title = "git " + arguments.front();
      arguments.insert(arguments.begin(), {"git", "--git-dir=.git"});
      Require(title, {.arguments = arguments, .variables = GitVariables(*git), .folder = checkout},
              "Check `git`: its URL and branch, that the key may read it, and `known_hosts`.");
    };
    // Start from an empty folder, since a killed run may have left a lock or a partial file.
    fs::remove_all(checkout);
    fs::create_directories(checkout);
    run({"init", "--quiet"});
    run({"fetch", "--quiet", "--depth=1", "--no-write-fetch-head", "origin",
         git->branch + ":refs/tarn"});
    run({"checkout", "--quiet", "--detach", "refs/tarn"});
    record_.output += "commit ";
    run({"rev-parse", "HEAD"});
    folder = checkout / folder;
  }
  if (!fs::exists(folder / "dbt_project.yml"))
    throw Error(ErrorKind::kInvalidInput,
                std::format("there is no dbt_project.yml in {}{}", options_.folder.string(),
                            options_.git ? " of the repository" : ""),
                "Set `folder`.");
  return folder;
}

void TransformationSteps::Build(const project::Project& project, const fs::path& folder) {
  bool has_packages =
      fs::exists(folder / "packages.yml") || fs::exists(folder / "dependencies.yml");
  if (has_packages && !fs::exists(folder / "dbt_packages"))
    Require("dbt deps", {.arguments = {options_.program, "deps"}, .folder = folder});

  // Pass on the project files in effect, since those on disk may have had a bad edit since. They
  // contain secrets, and so stay in memory.
  FileDescriptor in_effect(memfd_create("project", MFD_CLOEXEC));
  std::string files = std::format("/proc/{}/fd/{}", getpid(), in_effect.get());
  if (!(std::ofstream(files) << project.files.Encode().Reveal() << std::flush))
    throw SystemError(errno, "pass the project on");
  ProgramCall call{
      .arguments = {"/proc/self/exe", "--log-format=text", "dbt", "build", "--format=json",
                    "--project=" + project.folder.string(), "--project-files=" + files,
                    "--project-dir=" + folder.string(), "--dbt=" + options_.program},
      .folder = folder};
  if (!options_.profiles_folder.empty())
    call.arguments.push_back("--profiles-dir=" + options_.profiles_folder);
  call.arguments.insert(call.arguments.end(), options_.arguments.begin(), options_.arguments.end());
  std::optional<PrivatePort> port = OpenPortForChild(project, folder, call.variables);
  Ending ending = Run(std::move(call), /*logs_output=*/false);
  Json nodes = Json::parse(ending.output, nullptr, /*allow_exceptions=*/false);
  if (!nodes.is_array()) nodes = Json::array();
  built_whole_ = FindWholeTables(nodes, folder);
  if (ending.status == 0)
    return LogNotice(std::format("{}: dbt has succeeded (nodes: {})", options_.name, nodes.size()));
  std::string faults = DescribeFailedNodes(nodes, options_.secrets);
  throw Error(ErrorKind::kInvalidInput,
              "dbt has failed: " + ValidText(faults.empty() ? ending.last_output : faults),
              std::format("`tarn logs {} --run last` has its output.", options_.name));
}

void TransformationSteps::CheckProgram(const fs::path& folder) {
  // Not `--version`, which would check the network for a newer release.
  Require("dbt", {.arguments = {options_.program, "--help"}, .folder = folder}, kDbtInstall);
}

TransformationSteps::Ending TransformationSteps::Run(ProgramCall call, bool logs_output) {
  call.variables.insert(options_.variables.begin(), options_.variables.end());
  call.variables.insert({{"DO_NOT_TRACK", "1"},
                         {"DBT_SEND_ANONYMOUS_USAGE_STATS", "false"},
                         {"DBT_USE_COLORS", "false"}});
  ChildProcess child(call);
  Ending ending;
  std::string text;
  for (std::optional<int> status; !status;) {
    ThrowIfStopped(stop_);
    if (SteadyClock::now() > deadline_ || ending.output.size() > kLongestResult)
      throw Error(ErrorKind::kInvalidInput,
                  "it has run for longer than its `timeout`, and was ended");
    status = child.Read(kOutputTimeout, logs_output ? text : ending.output, text);
    // Process whole lines, so that no secret is cut in two before it is hidden.
    size_t whole = status || text.size() > kLongestLine ? text.size() : text.rfind('\n') + 1;
    std::string lines = EscapeControls(options_.secrets.Hide(text.substr(0, whole)), true);
    text.erase(0, whole);
    if (record_.output.size() < kMegabyte) record_.output += lines;
    ending.last_output += lines;
    ending.last_output.erase(
        0, std::max(ending.last_output.size(), kLastOutputBytes) - kLastOutputBytes);
    ending.status = status.value_or(0);
    if (record_.on_progress) record_.on_progress({.activity = "running dbt"});
  }
  ending.last_output = std::string(Trim(ending.last_output));
  return ending;
}

void TransformationSteps::Require(const std::string& title, const ProgramCall& call,
                                  const char* hint) {
  if (Ending ending = Run(call, /*logs_output=*/true); ending.status != 0)
    throw Error(ErrorKind::kInvalidInput,
                std::format("{} has failed: {}", title, ValidText(ending.last_output)), hint);
}

}  // namespace tarn::service
