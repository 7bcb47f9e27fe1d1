#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include "access/audit.h"
#include "lake/erasure/lineage.h"
#include "lake/read/table_version.h"
#include "lake/table/lake.h"
#include "sql/committed_catalog.h"
#include "sql/options.h"
#include "state/dropped_tables.h"

namespace tarn::sql {

// Thrown when a table has had a commit since the statement read the catalog. The statement, which
// has changed nothing yet, starts again. That happens at most once for each table, and once more if
// its look-ups saw different commits.
struct Stale : std::exception {};

// Decides which concurrent commits a change to a table can be rebased onto.
enum class Intent : uint8_t {
  kAppend,  // Any commit that keeps the columns.
  kEdit,    // Those that TableUpdate::Rebase accepts.
};

// The lake as one transaction sees it, with the changes that it has made. It shows a client only
// the namespaces that it may reach, and refuses the changes that it may not make. Names are found
// in any case, with dots between the levels of a namespace.
class Transaction {
 public:
  struct Mode {
    bool repeatable = false;
    bool read_only = false;
    // Such a transaction can wait for a table's lock without risk of deadlock.
    bool one_statement = false;
  };

  Transaction(lake::Lake& lake, const Options& options, const Client& client)
      : lake_(lake), options_(options), client_(client) {}
  // Rolls back what is not committed.
  ~Transaction();

  Mode& mode() { return mode_; }
  lake::Lake& lake() { return lake_; }
  const std::stop_token& stop() const { return stop_; }

  // Call before each attempt at a statement. Rereads the catalog, except under REPEATABLE READ.
  void Look(std::stop_token stop);
  void EndStatement();

  bool Reaches(const std::string& schema);
  void RequireReach(const std::string& schema);
  // Namespaces are returned as the catalog spells them. `main` always exists.
  std::optional<std::string> FindNamespace(const std::string& schema);
  std::vector<std::string> Namespaces();
  std::optional<state::TableEntry> Find(const state::TableName& name);
  std::vector<state::TableEntry> Entries();

  // These may throw Stale. The references are valid until the next change.
  std::shared_ptr<const lake::TableVersion> Version(const state::TableEntry& entry);
  const lake::Table& Read(const state::TableEntry& entry);
  lake::TableUpdate& Edit(const state::TableEntry& entry, Intent intent);

  // The origins of what is read from a table, with those of the transaction's own writes to it.
  state::Origins OriginsOf(const state::TableEntry& entry, lake::Reading reading);
  // Records for the table's lineage that `update` has gained rows with those origins.
  void NoteWrite(const lake::TableUpdate& update, const state::Origins& origins);
  // Records that `update` has deleted rows, which matters to lineage if no rows are left.
  void NoteDelete(const lake::TableUpdate& update);

  // These read only the metadata file, and do not cache it.
  iceberg::TableMetadata Metadata(const state::TableEntry& entry);
  Json View(const state::TableEntry& entry);
  bool HasChanged(const state::TableEntry& entry) const { return changes_.contains(entry.id); }

  // The namespace must exist, and the name be free. The table has no schema yet.
  lake::TableUpdate& CreateTable(const state::TableName& name);
  void CreateView(const state::TableName& name, Json view);
  void ReplaceView(const state::TableEntry& entry, Json view);
  void Rename(const state::TableEntry& entry, const std::string& name);
  void Drop(const state::TableEntry& entry);
  // The last dropped table of that name, if it is still kept and this transaction has not undropped
  // it.
  std::optional<state::DroppedTable> FindDropped(const state::TableName& name);
  // Restores a dropped table as `name`, which must be free and in a namespace that exists. A
  // pipeline's table goes back to the pipeline, or with `as_own` becomes an ordinary table. It can
  // be read at once, but changed only after the commit.
  void Undrop(const state::DroppedTable& dropped, const state::TableName& name, bool as_own);
  void CreateNamespace(const std::string& schema);
  // The namespace must be empty when the transaction commits.
  void DropNamespace(const std::string& name_space);

  void RequireMayWrite(const std::string& schema);
  // Adds an entry to the audit log if the transaction commits.
  void Note(const std::string& action, const std::string& target);

  // Ends the reservations of synced tables, because the transaction has to wait for others. If a
  // sync then commits to one of those tables, Commit may find a conflict. Does not throw.
  void StopHoldingUpSyncs();

  // Throws kConflict after a conflicting write. Either way, the transaction cannot be used again.
  void Commit();

 private:
  // What the transaction has done to one table or view.
  struct Changed {
    state::TableEntry base;  // Has no metadata location if the table is new.
    state::TableName name;
    bool dropped = false;
    std::optional<lake::TableUpdate> update;
    Intent intent = Intent::kAppend;
    state::Origins origins;      // The lineage of the rows that the transaction has written.
    bool replaces_rows = false;  // None of the rows from before the transaction is left.
    Json view;
    // Protects a new table's folder, which is listed as a leftover until the commit.
    state::LockGuard pin;
    std::optional<state::DroppedTable> undropped;  // If set, `base` is not in the catalog yet.
    // The lease of the pipeline that gets an undropped table back.
    std::optional<state::Lease> lease;

    bool is_new() const { return base.metadata_location.empty(); }
  };

  CommittedCatalog& Committed();
  void BeginRead(const state::TableEntry& entry);
  std::shared_ptr<const lake::TableVersion> Load(const state::TableEntry& entry);
  std::string ReadNewest(const state::TableEntry& entry);
  Changed& Touch(const state::TableEntry& entry);
  Changed& Create(const state::TableName& name, bool is_view);
  void TakeCommitLock(const std::string& table_id);
  void CatchUp(Changed& changed, const state::TableEntry& latest);

  // The steps of Commit.
  void Prepare(Changed& changed, std::vector<state::LockGuard>& commit_locks);
  state::TableSwap WriteView(Changed& changed);
  void ClaimUndropped();
  void VacateNames();
  void CommitUndrop(const Changed& changed);
  void SettleNames();
  void RecordLineage(const Changed& changed);
  void CleanUp();

  lake::Lake& lake_;
  const Options& options_;
  const Client& client_;
  Mode mode_;
  std::stop_token stop_;

  std::optional<CommittedCatalog> committed_;
  bool was_torn_ = false;  // An earlier attempt at this statement saw tables of different commits.

  // These are keyed by table id.
  std::set<std::string> begun_reads_;
  std::map<std::string, state::LockGuard> pins_;
  std::map<std::string, std::shared_ptr<const lake::TableVersion>> read_;
  std::map<std::string, state::LockGuard> commit_locks_;
  std::map<std::string, Changed> changes_;
  std::set<std::string> reserved_tables_;
  bool holds_up_syncs_ = false;  // Some of those reservations have not been ended.

  std::map<std::string, bool> namespaces_;  // True if created, false if dropped.
  std::string reservation_id_;
  std::set<std::pair<std::string, std::string>> notes_;
  std::vector<std::string> uncommitted_files_;
};

}  // namespace tarn::sql
