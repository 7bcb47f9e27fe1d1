#include "project/sections/connection_section.h"

#include <algorithm>
#include <format>

#include "core/machine.h"
#include "core/text.h"
#include "pipelines/ingest/options.h"
#include "project/project.h"
#include "project/sections/ingest_section.h"
#include "project/sections/table_section.h"
#include "sources/registry.h"

namespace tarn::project {
namespace {

namespace fs = std::filesystem;
using pipelines::ConnectionOptions;

bool MadeOf(std::string_view text, std::string_view others) {
  return std::ranges::all_of(text, [&](char c) {
    return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || others.contains(c);
  });
}

SshOptions ReadSsh(const Section& section, const fs::path& folder) {
  SshOptions ssh{.host = section.Require("host"),
                 .user = section.Require("user"),
                 .key_path = section.ReadPath("key", folder, section.Require("key")),
                 .host_key = section.Require("host_key")};
  section.ReadInteger("port", ssh.port, 1, 65'535);
  if (section.Has("passphrase")) ssh.passphrase = Secret(section.Require("passphrase"));
  return ssh;
}

database::Options ReadSource(const Section& section, const fs::path& folder,
                             const database::SourceType& type) {
  database::Options source{.type = &type};
  type.Parse(section, source);
  section.ReadTimeout(source.waits.timeout);
  section.Read("include", source.selection.include);
  section.Read("exclude", source.selection.exclude);
  source.named_tables.insert(source.selection.include.begin(), source.selection.include.end());
  section.ReadBytes("chunk_size", source.chunk_bytes);
  if (section.Has("ssh"))
    source.ssh = ReadSsh(
        section.Child("ssh", {"host", "port", "user", "key", "passphrase", "host_key"}), folder);
  return source;
}

// Refuses an empty `where`, as from an unset variable, which would otherwise sync every row.
std::string ReadWhere(const Section& table) {
  std::string where;
  table.Read("where", where);
  if (Trim(where).empty())
    throw table.Problem("where", "is empty",
                        "Give a condition, or remove the key to sync all rows.");
  return where;
}

void RefuseWhere(const Section& connection) {
  Section tables = connection.Child("tables", {});
  for (const std::string& name : tables.keys()) {
    if (!tables.HasChild(name)) continue;
    Section table = tables.Child(name, {});
    if (!table.Has("where")) continue;
    throw table.Problem(
        "where", "works only for the tables of a database",
        "Filter the rows in the source, or in a model. An expectation with `on_violation: drop` "
        "hides rows too, but they are written to files first.");
  }
}

void ReadDatabase(const Section& section, const fs::path& folder, const database::SourceType& type,
                  ConnectionOptions& options) {
  using pipelines::SchemaChanges;
  options.source = ReadSource(section, folder, type);
  section.ReadChoice<SchemaChanges>("schema_changes", options.schema_changes,
                                    {{"allow_all", SchemaChanges::kAllowAll},
                                     {"allow_columns", SchemaChanges::kAllowColumns},
                                     {"block_all", SchemaChanges::kBlockAll}});
  options.copy_workers = std::clamp(ThisMachine().cores, 2, 8);
  section.ReadInteger("copy_workers", options.copy_workers, 1, 64);

  options.defaults = ReadTable(section, {});
  options.mode = options.defaults.mode.value_or(options.mode);
  Section tables = section.Child("tables", {});
  for (const std::string& name : tables.keys()) {
    // A name that matched no table would leave the intended table's private columns exposed.
    if (!name.contains('.') || name.contains('*'))
      throw tables.Problem(name, "must be the full name of one table",
                           "Write it like `public.orders`.");
    Section table = tables.Child(name, Joined(TableKeys(), {"where", "primary_key"}));
    options.tables[name] = ReadTable(table, {.files = options.defaults.files});
    options.tables[name].states_policy =
        table.keys().empty() || table.Has("hash") || table.Has("block");
    if (std::ranges::contains(table.keys(), "where")) options.source.where[name] = ReadWhere(table);
    if (table.Has("primary_key")) options.source.primary_keys[name] = table.ReadSome("primary_key");
    options.source.named_tables.insert(name);
    ImplyVectors(options.tables[name].files);
  }
  ImplyVectors(options.defaults.files);
}

std::vector<std::string> Keys(const std::string& type) {
  const database::SourceType* database = database::FindSourceType(type);
  std::vector<std::string> keys =
      database ? Joined(database->keys(), {"mode", "include", "exclude", "schema_changes",
                                           "copy_workers", "chunk_size", "ssh", "deletes", "delta",
                                           "compaction", "timeout", "hash", "block", "optional"})
               : IngestKeys(type);
  keys.insert(keys.end(),
              {"type", "commit_every", "every", "retry_for", "naming", "hash_salt", "tables"});
  return keys;
}

}  // namespace

void RequirePlainName(const Section& all, const std::string& name, const char* kind) {
  if (name.empty() || name.size() > kMaxConnectionName || !MadeOf(AsciiLower(name), "_-")) {
    throw all.Problem(name, std::format("a {}'s name can have up to {} letters, digits, _ and -",
                                        kind, kMaxConnectionName));
  }
}

ConnectionOptions ReadConnection(const Section& connections, const std::string& name,
                                 const fs::path& folder, const CloudOptions& clouds) {
  RequirePlainName(connections, name, "connection");
  Section unchecked = connections.Child(name, {});
  std::vector<std::string> types = Joined(
      database::SourceTypes() | std::views::transform(&database::SourceType::name) |
          std::ranges::to<std::vector>(),
      {"files", "webhook", "kafka", "function", "rest", "singer", "airbyte", "python", "email"});
  Section section = connections.Child(
      name, unchecked.Has("type") ? Keys(unchecked.Choose("type", types))
                                  : types | std::views::transform(Keys) | std::views::join |
                                        std::ranges::to<std::vector>());
  ConnectionOptions options{.name = name};
  using pipelines::Naming;
  section.ReadChoice<Naming>("naming", options.naming,
                             {{"fivetran", Naming::kFivetran}, {"source", Naming::kSource}});
  if (section.Has("hash_salt")) options.hash_salt = Secret(section.Require("hash_salt"));
  section.Read("commit_every", options.commit_every);
  section.Read("every", options.every);
  section.Read("retry_for", options.retry_for);
  options.type = section.Require("type");
  if (const database::SourceType* type = database::FindSourceType(options.type)) {
    ReadDatabase(section, folder, *type, options);
  } else {
    RefuseWhere(section);
    ReadIngest(section, folder, clouds, options);
  }
  options.hashes = !(options.ingest ? options.ingest->defaults : options.defaults).hash.empty() ||
                   std::ranges::any_of(options.tables | std::views::values,
                                       [](const auto& table) { return !table.hash.empty(); });
  return options;
}

}  // namespace tarn::project
