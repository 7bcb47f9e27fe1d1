#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "sql/engine/engine.h"
#include "sql/engine/sql_error.h"
#include "sql/parser/references.h"
#include "sql/pg_compat/catalog_mirror.h"
#include "sql/planner/pending_scans.h"
#include "sql/planner/scope.h"

namespace tarn::sql {

// The name of the changed table in a change query. It has two more columns, `_tarn_file` and
// `_tarn_row`, that locate a row.
inline constexpr const char* kTarget = "_tarn_target";

// What a planned query is for.
enum class PlanFor : uint8_t {
  kColumns,  // It reads no file, and must not run.
  kRows,
  // It is the statement's last query, and will not become part of a join. So DuckDB may optimize it
  // more.
  kRowsAsIs,
};

// Rewrites the queries of one statement so that DuckDB can run them. Each name of a lake table or
// view is replaced by a temporary view over the files that the query needs. No text from a client
// reaches DuckDB without having been checked here.
class Planner {
 public:
  Planner(Engine& engine, Scope scope, CatalogMirror& mirror, const Client& client)
      : engine_(engine),
        scope_(std::move(scope)),
        mirror_(mirror),
        client_(client),
        objects_(engine) {}

  Engine& engine() const { return engine_; }
  const Scope& scope() const { return scope_; }
  Transaction& transaction() const { return scope_.transaction; }
  bool sandboxed() const { return client_.sandboxed; }

  // Returns the rewritten query. Planning may throw Stale.
  std::string Plan(const std::string& query, PlanFor purpose = PlanFor::kRows) {
    return Plan(query, scope_, sandboxed(), purpose);
  }
  // Like Plan, but for a view's query, which is always sandboxed and has its own search path.
  std::string PlanAsView(const std::string& query, std::vector<std::string> search_path,
                         bool temporary, PlanFor purpose);

  // Throws unless `expression` is an expression that reads no table, file or setting.
  void RequireSelfContained(const std::string& expression);

  // The id of the snapshot that an expression names: a time, or else an id, a tag or a branch.
  int64_t FindSnapshot(const lake::Table& table, bool by_time, const std::string& point) {
    return by_time ? SnapshotAt(table, point, scope_, sandboxed())
                   : SnapshotNamed(table, point, scope_, sandboxed());
  }

  // The lineage origins of all that the statement's queries read, except the target of a change.
  // Call it after the queries are planned, and before they run.
  state::Origins Origins();

  bool HasExpanded(const state::TableEntry& view) const {
    return expanded_views_.contains(view.id);
  }

  void SetTarget(const Named& target) { target_ = target; }
  // Names a temporary table for the statement's own use.
  std::string Scratch() { return objects_.NewTableName(); }
  // Makes a temporary view of a query that needs no planning, and names it.
  std::string Define(const std::string& query) { return objects_.Define(query); }
  // Drops all the temporary views and tables that this planner has made.
  void Clear() { objects_.DropAll(); }

  // If one of DuckDB's threads fails while a result waits to be read, DuckDB reports only an
  // interrupt. This finds the cause: it rolls back DuckDB's transaction and reruns the last query
  // without a result.
  SqlError FindLostError();

  std::vector<std::string> notices;
  std::vector<Column> columns;            // Of the query that was planned with kRowsAsIs.
  std::vector<std::string> explanations;  // Of the scans of the query that was planned last.

 private:
  // The state of one call of Plan. Its scans and views serve only that query, since they lack the
  // files that it does not need.
  struct PlannedQuery {
    PendingScans scans;
    std::map<std::string, std::string> views;  // Maps a view's id to the name that it is read by.
  };

  std::string Plan(const std::string& query, const Scope& scope, bool sandboxed,
                   PlanFor purpose = PlanFor::kRows);
  std::string Rewrite(const std::string& query, const Scope& scope, bool sandboxed);
  Scope ViewScope(std::vector<std::string> search_path, bool temporary) const;
  // The text that replaces a table's name, or nothing to let DuckDB resolve the name.
  std::optional<std::string> Resolve(const TableReference& reference, TokenStream at,
                                     bool described, const Scope& scope, bool sandboxed);
  std::optional<std::string> ResolveSystem(const Named& named, bool sandboxed);
  std::string ExpandView(const Named& named);
  std::string ScanTable(const Named& named, const TableReference& reference, TokenStream at,
                        const std::string& part, const Scope& scope, bool sandboxed);
  std::string ScanChanges(std::vector<TokenStream> arguments, const Scope& scope, bool sandboxed);
  int64_t SnapshotAt(const lake::Table& table, const std::string& time, const Scope& scope,
                     bool sandboxed);
  int64_t SnapshotNamed(const lake::Table& table, const std::string& version, const Scope& scope,
                        bool sandboxed);
  void NoteRead(const state::TableEntry& entry, bool reads_past);
  void NoteVariables(const std::string& text);
  std::string ScanTarget(const TableReference& reference);
  const OutsideTable& Fetch(const Named& named, const std::string& catalog);

  Engine& engine_;
  Scope scope_;
  CatalogMirror& mirror_;
  const Client& client_;
  Named target_;
  TemporaryObjects objects_;
  PlannedQuery* planned_ = nullptr;  // The innermost call of Plan.
  std::set<std::string> expanded_views_;
  std::map<std::string, OutsideTable> fetched_;
  std::map<std::string, std::pair<state::TableEntry, lake::Reading>> reads_;  // By table id.
  // The origins of the temporary tables and variables that the statement reads.
  state::Origins session_origins_;
  int depth_ = 0;
  ListingNeeds listed_;
};

}  // namespace tarn::sql
