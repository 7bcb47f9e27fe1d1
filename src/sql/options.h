// The options and callbacks that higher layers give to a SQL session.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "access/principal.h"
#include "lake/table/lake.h"
#include "lake/table/table.h"
#include "sql/limits.h"

namespace tarn::sql {

// A table of an attached catalog, and the storage that holds its files.
struct OutsideTable {
  state::TableEntry entry;  // Not managed by Tarn. Its id is stable, and safe as a folder name.
  iceberg::TableMetadata metadata;
  lake::Files files;
};
// Looks a table up, and returns nothing if the catalog lacks it. The name is as written in SQL: in
// any letter case, with dots between the levels of its namespace. Called from any thread.
using AttachedCatalog = std::function<std::optional<OutsideTable>(const state::TableName&)>;

// A system table in the schema `tarn`, with rows about Tarn's own work.
struct Report {
  OrderedJson columns;                    // Maps column names to DuckDB types.
  std::function<Json(lake::Lake&)> rows;  // Returns an array of objects.
};
inline constexpr const char* kReportSchema = "tarn";

struct Options {
  Limits limits;
  std::filesystem::path spill_folder;
  // Where a worker process finds relative paths. If empty, in this process's folder.
  std::filesystem::path working_folder;
  // The ids of the fields of a synced table that hold hashes.
  std::function<std::set<int>(lake::Lake&, const state::TableEntry&)> hashed_fields;
  // A folder for a new table or view.
  std::function<std::string(const state::TableName&)> fresh_folder;
  std::map<std::string, AttachedCatalog> catalogs;  // By name, in lower case.
  // By name, in lower case. A lake table of the same name wins.
  std::map<std::string, Report> reports;
};

// The client of a session. The default is the command line, which may do anything.
struct Client {
  access::Principal principal{
      .id = "command line", .name = "command line", .role = access::Role::kAdmin};
  std::string address;
  // Denies files, and all settings except those that affect the client's results.
  bool sandboxed = false;
};

}  // namespace tarn::sql
