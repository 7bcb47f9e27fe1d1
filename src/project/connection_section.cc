#include "project/connection_section.h"

#include <algorithm>
#include <format>
#include <thread>

#include "clients/pg.h"
#include "core/text.h"
#include "project/project.h"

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

SshOptions ReadSsh(const Section& section, const fs::path& folder) {
  SshOptions ssh{.host = section.Require("host"),
                 .user = section.Require("user"),
                 .key_path = section.ReadPath("key", folder, section.Require("key")),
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

// Delta cannot read position delete files, so it implies vectors.
void ReadFormat(const Section& section, pipelines::FileOptions& files) {
  using lake::Deletes;
  section.ReadChoice<Deletes>("deletes", files.deletes,
                              {{"position", Deletes::kPosition},
                               {"vectors", Deletes::kVectors},
                               {"rewrite", Deletes::kRewrite}});
  section.Read("delta", files.delta);
  if (files.delta && files.deletes == Deletes::kPosition && section.Has("deletes")) {
    throw section.Problem("deletes", "Delta cannot read position delete files",
                          "Choose `vectors` or `rewrite`, or turn `delta` off.");
  }
}

void ImplyVectors(pipelines::FileOptions& files) {
  if (files.delta && files.deletes == lake::Deletes::kPosition)
    files.deletes = lake::Deletes::kVectors;
}

template <typename Option>
std::vector<Option> ReadTerms(const Section& section, const std::string& key) {
  std::vector<std::string> texts;
  section.Read(key, texts);
  try {
    return texts | std::views::transform(&Option::Parse) | std::ranges::to<std::vector>();
  } catch (const Error& error) {
    throw section.Problem(key, error.what(), error.mend());
  }
}

pipelines::RetainOption ReadRetain(const Section& table) {
  pipelines::RetainOption retain;
  if (table.HasChild("retain")) {
    Section section = table.Child("retain", {"column", "for"});
    section.Read("column", retain.column);
    section.Require("for");
    section.Read("for", retain.age);
  } else {
    table.Read("retain", retain.age);
  }
  return retain;
}

pipelines::TableOptions ReadTable(const Section& tables, const std::string& name,
                                  const pipelines::FileOptions& defaults) {
  // Options that matched no table would leave its private columns in the clear.
  if (!name.contains('.') || name.contains('*'))
    throw tables.Problem(name, "must be the full name of one table",
                         "Write it like `public.orders`.");
  Section section = tables.Child(
      name, {"mode", "hash", "block", "partition_by", "sort_by", "deletes", "delta", "retain"});
  pipelines::TableOptions table{.files = defaults};
  section.ReadChoice("mode", table.mode, Modes());
  section.Read("hash", table.hash);
  section.Read("block", table.block);
  ReadFormat(section, table.files);
  ImplyVectors(table.files);
  table.files.partition_by = ReadTerms<pipelines::PartitionOption>(section, "partition_by");
  table.files.sort_by = ReadTerms<pipelines::SortOption>(section, "sort_by");
  if (section.Has("retain")) table.files.retain = ReadRetain(section);
  return table;
}

}  // namespace

ConnectionOptions ReadConnection(const Section& connections, const std::string& name,
                                 const fs::path& folder) {
  if (name.empty() || name.size() > kMaxConnectionName || !MadeOf(AsciiLower(name), "_-")) {
    throw connections.Problem(
        name, std::format("a connection's name can have up to {} letters, digits, _ and -",
                          kMaxConnectionName));
  }
  Section section = connections.Child(
      name, {"type",           "url",       "method",  "mode",        "commit_every",
             "every",          "retry_for", "include", "exclude",     "naming",
             "schema_changes", "hash_salt", "slot",    "publication", "copy_workers",
             "chunk_size",     "ssh",       "deletes", "delta",       "tables"});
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

  ReadFormat(section, options.files);
  Section tables = section.Child("tables", {});
  for (const std::string& table : tables.keys())
    options.tables[table] = ReadTable(tables, table, options.files);
  ImplyVectors(options.files);
  return options;
}

}  // namespace tarn::project
