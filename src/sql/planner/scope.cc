#include "sql/planner/scope.h"

#include <algorithm>
#include <format>

#include "core/json_members.h"
#include "core/text.h"
#include "sql/engine/sql_error.h"

namespace tarn::sql {
namespace {

bool IsSystemSchema(const std::string& schema) {
  return schema == "information_schema" || schema == "pg_catalog";
}

// Accepts only plain names, since DuckDB treats a name that it does not know as a file.
bool IsSystemName(const std::string& schema, const std::string& name) {
  if (name.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") != std::string::npos) return false;
  return IsSystemSchema(schema) ||
         ((schema.empty() || schema == "main") &&
          (name.starts_with("pg_") || name.starts_with("duckdb_") || name.starts_with("sqlite_")));
}

// Expands a path to database, schema and name, of which the first two may be empty.
Path Complete(Path path, Transaction& transaction) {
  Demand(path.size() <= 3, "{} has too many parts. Write a nested namespace like \"a.b\".t",
         Join(path, "."));
  path.insert(path.begin(), 3 - path.size(), "");
  std::string middle = AsciiLower(path[1]);
  if (middle == "pg_temp") return {"temp", "", path[2]};
  if (path[0].empty() && (middle == "lake" || middle == "temp" || middle == "system") &&
      !(transaction.Reaches(middle) && transaction.FindNamespace(middle)))
    return {middle, "", path[2]};
  return {AsciiLower(path[0]), path[1], path[2]};
}

// The full name of the table whose own name is most like the path's last part. The schema decides
// only between tables of that name. Empty if there are no tables.
std::string SimilarTable(const Path& path, const std::vector<state::TableEntry>& entries) {
  std::vector<std::string> names;
  names.reserve(entries.size());
  for (const state::TableEntry& entry : entries) names.push_back(AsciiLower(entry.name.name));
  std::string nearest = Nearest(AsciiLower(path.back()), names);
  std::vector<std::string> full_names;
  for (const state::TableEntry& entry : entries) {
    if (AsciiLower(entry.name.name) == nearest) full_names.push_back(entry.name.ToString());
  }
  return Nearest(Join(path, "."), full_names);
}

SqlError NoDatabase(const std::string& name) {
  return {ErrorKind::kNotFound, "3D000", std::format("database {} does not exist", name),
          "The lake is the database `lake`. Others are attached under `catalogs` in tarn.yaml."};
}

}  // namespace

std::string Temporary::InDuckDb() const { return "temp.main." + QuoteIdentifier(name); }

Named Scope::Find(Path path) const {
  path = Complete(std::move(path), transaction);
  const std::string& database = path[0];
  Named named{.name = {path[1], path[2]}};
  auto [schema, name] = Folded(named.name);
  if (options.catalogs.contains(database)) {
    named.attached = &options.catalogs.at(database);
    return named;
  }
  if (with_temporaries && temporaries.contains(name) &&
      (database == "temp" || (database.empty() && schema.empty()))) {
    named.temporary = temporaries.at(name);
    return named;
  }
  if (database == "temp") return named;
  if (!database.empty() && database != "lake" && database != "system") throw NoDatabase(database);
  if (database != "system" && !IsSystemSchema(schema)) {
    for (const std::string& place : schema.empty() ? search_path : std::vector{path[1]}) {
      if (schema.empty() && !transaction.Reaches(place)) continue;
      named.entry = transaction.Find({place, name});
      if (named.entry) return named;
    }
  }
  named.is_system =
      IsSystemName(schema, name) || (schema == kReportSchema && options.reports.contains(name));
  return named;
}

Named Scope::Require(const Path& path, const std::string& kind) const {
  Named named = Find(path);
  if (!named.exists()) ThrowMissing(path, kind);
  if (named.attached || named.is_system) throw Refused(Join(path, ".") + " is read-only here");
  if (!kind.empty() && named.is_view() != (kind == "view"))
    throw SqlError(ErrorKind::kInvalidInput, "42809",
                   std::format("{} is not a {}", Join(path, "."), kind));
  return named;
}

void Scope::ThrowMissing(const Path& path, const std::string& kind) const {
  std::string name = Join(path, ".");
  std::string similar = SimilarTable(path, transaction.Entries());
  throw Missing(kind.empty() ? "table" : kind, name,
                similar.empty() ? "" : std::format("Did you mean {}?", similar));
}

state::TableName Scope::Place(Path path, bool temporary) const {
  path = Complete(std::move(path), transaction);
  if (path[0] == "temp" || temporary) {
    Demand(path[0] == "temp" || (path[0].empty() && path[1].empty()),
           "a temporary table or view has no schema");
    Demand(!AsciiLower(path[2]).starts_with("_tarn_"), "names that begin with _tarn_ are reserved");
    return {"", path[2]};
  }
  if (!path[1].empty()) return {Schema({path[0], path[1]}), path[2]};
  auto first = std::ranges::find_if(search_path, [&](const std::string& schema) {
    return transaction.Reaches(schema) && transaction.FindNamespace(schema).has_value();
  });
  return {Schema({path[0], first == search_path.end() ? search_path.at(0) : *first}), path[2]};
}

std::string Scope::Schema(const Path& path) const {
  std::string database = path.size() > 1 ? AsciiLower(path[0]) : "";
  if (options.catalogs.contains(database)) throw Refused(path[0] + " is read-only here");
  if (path.size() > 2 || (!database.empty() && database != "lake")) throw NoDatabase(path[0]);
  transaction.RequireReach(path.back());
  return path.back();
}

}  // namespace tarn::sql
