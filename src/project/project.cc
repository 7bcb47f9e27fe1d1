#include "project/project.h"

#include <algorithm>
#include <format>
#include <thread>

#include "clients/pg.h"
#include "core/crypto.h"
#include "core/text.h"
#include "project/section.h"

namespace tarn::project {
namespace {

namespace fs = std::filesystem;
using pipelines::ConnectionOptions;

std::map<std::string, lake::Mode> Modes() {
  return {{"live", lake::Mode::kLive},
          {"soft_delete", lake::Mode::kSoftDelete},
          {"history", lake::Mode::kHistory}};
}

bool MadeOf(std::string_view text, std::string_view others) {
  return std::ranges::all_of(text, [&](char c) {
    return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || others.contains(c);
  });
}

fs::path ReadPath(const Section& section, const std::string& key, const fs::path& folder,
                  std::string path) {
  section.Read(key, path);
  if (path.empty() || path.contains("://"))
    throw section.Problem(key, "must be a path on this machine");
  if (const char* home = std::getenv("HOME"); home && path.starts_with("~/"))
    path.replace(0, 1, home);
  fs::path resolved = fs::weakly_canonical(folder / path);
  return resolved.has_filename() ? resolved : resolved.parent_path();
}

SshOptions ReadSsh(const Section& section, const fs::path& folder) {
  SshOptions ssh{.host = section.Require("host"),
                 .user = section.Require("user"),
                 .key_path = ReadPath(section, "key", folder, section.Require("key")),
                 .host_key = section.Require("host_key")};
  section.ReadInteger("port", ssh.port, 1, 65'535);
  if (section.Has("passphrase")) ssh.passphrase = Secret(section.Require("passphrase"));
  return ssh;
}

postgres::Options ReadSource(const Section& section, const fs::path& folder) {
  postgres::Options source{.url = Secret(section.Require("url"))};
  try {
    pg::ParseUrl(source.url);
  } catch (const Error& error) {
    throw section.Problem("url", error.what(), error.mend());
  }
  section.ReadChoice<postgres::Method>(
      "method", source.method,
      {{"wal", postgres::Method::kWal}, {"xmin", postgres::Method::kXmin}});
  section.Read("include", source.selection.include);
  section.Read("exclude", source.selection.exclude);
  section.Read("slot", source.slot);
  if (!MadeOf(source.slot, "_"))
    throw section.Problem("slot", "can have only lower-case letters, digits and _");
  section.Read("publication", source.publication);
  section.ReadBytes("chunk_size", source.chunk_bytes);
  if (section.Has("ssh"))
    source.ssh = ReadSsh(
        section.Child("ssh", {"host", "port", "user", "key", "passphrase", "host_key"}), folder);
  return source;
}

ConnectionOptions ReadConnection(const Section& connections, const std::string& name,
                                 const fs::path& folder) {
  if (name.empty() || name.size() > kMaxConnectionName || !MadeOf(AsciiLower(name), "_-")) {
    throw connections.Problem(
        name, std::format("a connection's name can have up to {} letters, digits, _ and -",
                          kMaxConnectionName));
  }
  Section section = connections.Child(
      name, {"type", "url", "method", "mode", "commit_every", "every", "retry_for", "include",
             "exclude", "naming", "schema_changes", "hash_salt", "slot", "publication",
             "copy_workers", "chunk_size", "ssh", "tables"});
  section.Choose("type", {"postgres"});
  ConnectionOptions options{
      .name = name,
      .source = ReadSource(section, folder),
      .copy_workers = std::clamp(static_cast<int>(std::thread::hardware_concurrency()), 2, 4)};
  using pipelines::Naming;
  using pipelines::SchemaChanges;
  section.ReadChoice("mode", options.mode, Modes());
  section.ReadChoice<Naming>("naming", options.naming,
                             {{"fivetran", Naming::kFivetran}, {"source", Naming::kSource}});
  section.ReadChoice<SchemaChanges>("schema_changes", options.schema_changes,
                                    {{"allow_all", SchemaChanges::kAllowAll},
                                     {"allow_columns", SchemaChanges::kAllowColumns},
                                     {"block_all", SchemaChanges::kBlockAll}});
  if (section.Has("hash_salt")) options.hash_salt = Secret(section.Require("hash_salt"));
  section.Read("commit_every", options.commit_every);
  section.Read("every", options.every);
  section.Read("retry_for", options.retry_for);
  section.ReadInteger("copy_workers", options.copy_workers, 1, 64);

  Section tables = section.Child("tables", {});
  for (const std::string& table : tables.keys()) {
    // Options that matched no table would leave its private columns in the clear.
    if (!table.contains('.') || table.contains('*')) {
      throw tables.Problem(table, "must be the full name of one table",
                           "Write it like `public.orders`.");
    }
    Section entry = tables.Child(table, {"mode", "hash", "block"});
    entry.ReadChoice("mode", options.tables[table].mode, Modes());
    entry.Read("hash", options.tables[table].hash);
    entry.Read("block", options.tables[table].block);
  }
  return options;
}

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
  Section root(Parse(text), "", environment, {"lake", "connections"});
  Section lake = root.Child("lake", {"storage", "state", "keep_history"});
  Duration keep_history{};
  lake.Read("keep_history", keep_history);  // A lower bound, which holds while nothing is expired.
  Project project{.lake = {.storage = ReadPath(lake, "storage", folder, "lake"),
                           .state = ReadPath(lake, "state", folder, ".tarn/state.db"),
                           .cache = folder / ".tarn/cache"},
                  .digest = ToHex(Sha256(text))};

  Section connections = root.Child("connections", {});
  std::set<std::string> plain_names;
  for (const std::string& name : connections.keys()) {
    project.connections.push_back(ReadConnection(connections, name, folder));
    if (!plain_names.insert(pipelines::LakeName(name)).second)
      throw connections.Problem(
          name, "differs from another connection's name only in case or punctuation");
  }
  return project;
}

}  // namespace tarn::project
