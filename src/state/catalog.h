// The main interface to the state database: tables' metadata pointers, checkpoints, leases and
// settings.
#pragma once

#include <compare>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/json.h"
#include "state/db/schema.h"
#include "state/locks/advisory_locks.h"
#include "state/locks/locks.h"

namespace tarn::state {

// Separates the levels of a nested namespace, as in the REST catalog's routes.
inline constexpr char kLevelSeparator = '\x1f';

// The namespace with dots between its levels, as people and SQL write it.
std::string Dotted(std::string name_space);
// The reverse: takes each dot as the end of a level.
std::string Nested(std::string schema);

// Returns `name`, or throws if it is not valid for a table or a level of a namespace.
const std::string& ValidName(const std::string& name);

struct TableName {
  std::string name_space;
  std::string name;

  std::string ToString() const { return Dotted(name_space) + "." + name; }
  auto operator<=>(const TableName&) const = default;
};
TARN_DECLARE_JSON(TableName);

// A table or a view. A table and a view cannot have the same name.
struct TableEntry {
  // Assigned by the catalog. A synced table keeps its id when it is dropped and created again.
  std::string id;
  TableName name;
  std::string metadata_location;
  bool managed = true;  // False for a table outside the lake, which Tarn only reads.
  bool is_view = false;
  std::string owner;  // The pipeline that writes it, if any.
  // The table's folder. Trust this and not the location in the metadata file, which a writer can
  // overwrite.
  std::string location;
  int64_t erasure_epoch = 0;  // See state/privacy/erasures.h.
  bool by_sql = false;        // Created by Tarn's SQL, so Tarn maintains it.

  bool operator==(const TableEntry&) const = default;

  // Whether a model writes the table. A model is named like its table, and no other pipeline has a
  // dot in its name.
  bool is_derived() const { return owner.contains('.'); }
  // The name to use in messages. It works for hidden tables too.
  std::string Title() const {
    return name.name_space.empty() ? "the state of " + owner : name.ToString();
  }
};

// The right to commit as a pipeline. It lasts until this value is destroyed or another process
// takes a newer lease, which has a higher `fence`.
struct Lease {
  std::string pipeline;
  int64_t fence = 0;
  LockGuard lock;
};

// The name of the lock that backs the pipeline's lease.
std::string LeaseName(const std::string& pipeline);

// What a pipeline needs in order to resume: its position in the source, and other entries by key.
using Checkpoint = std::map<std::string, std::string>;

// The entries that Catalog::Commit needs to turn one checkpoint into another.
Checkpoint Difference(const Checkpoint& from, const Checkpoint& to);

struct TableSwap {
  TableEntry table;
  std::string expected_location;  // Empty for a new table.
};

// Whether the state database has been created.
bool StateExists(const StateAddress& address);

// Reads and writes table pointers, checkpoints and leases. For one thread at a time, but any number
// of processes may use the same state database.
class Catalog {
 public:
  Catalog(StateAddress address, Access access);
  Catalog(std::filesystem::path path, Access access)
      : Catalog(StateAddress{.path = std::move(path)}, access) {}

  // In order of name.
  std::vector<TableEntry> Tables();
  std::vector<TableEntry> TablesAndViews();
  // The tables that `pipeline` writes.
  std::vector<TableEntry> TablesOf(const std::string& pipeline);
  // Only the id and the erasure epoch of each of those, which is much quicker.
  std::unordered_map<std::string, int64_t> ErasureEpochsOf(const std::string& pipeline);
  // The tables that hold models' internal state. They have no namespace, so no client can name
  // them, and Tables() and TablesAndViews() leave them out.
  std::vector<TableEntry> HiddenTables();
  // Whether any table is outside the lake.
  bool HasUnmanagedTables();
  // Up to `limit` tables, or views, in the namespace of `after` whose names sort after it.
  std::vector<TableEntry> Page(const TableName& after, bool views, int64_t limit);
  // The Find methods find views too.
  std::optional<TableEntry> FindByName(const TableName& name);
  // The entry that SQL would resolve `name` to.
  std::optional<TableEntry> FindIgnoringCase(const TableName& name);
  // The entries that have any of a few names, all as of one commit, in order of name. It ignores
  // the case of ASCII letters, and may ignore that of others.
  std::vector<TableEntry> FindAllIgnoringCase(const std::vector<TableName>& names);
  // An entry other than `except_id` whose folder is `location`, is inside it or contains it.
  std::optional<TableEntry> FindOverlapping(const std::string& location,
                                            const std::string& except_id);
  std::optional<TableEntry> FindTable(const std::string& id);
  // The entries whose keys begin with `prefix`.
  Checkpoint ReadCheckpoint(const std::string& pipeline, const std::string& prefix = "");
  // Empty if the checkpoint has no such key.
  std::string ReadCheckpointEntry(const std::string& pipeline, const std::string& key);

  // The pipelines whose checkpoint has an entry for `key`.
  std::vector<std::string> PipelinesWith(const std::string& key);

  // Takes the pipeline's lease. Returns nullopt if a live process holds it.
  std::optional<Lease> TryLease(const std::string& pipeline);
  bool IsLeased(const std::string& pipeline) const;

  // Registers this process as a server until the result is destroyed. Does nothing unless the state
  // is shared, that is, on PostgreSQL.
  LockGuard RegisterServer();
  // The processes that use a shared state, in order of name.
  std::vector<Peer> Peers();
  // Whether this catalog holds leases or locks of a session that has expired. Every statement
  // throws until it has released them all.
  bool has_expired() const { return advisory_locks_ && advisory_locks_->has_expired(); }

  // Atomically swaps the tables' metadata pointers and stores `entries` in the checkpoint. An empty
  // value removes its entry. Throws kConflict if a table has changed or the lease was taken over.
  void Commit(const Lease& lease, const std::vector<TableSwap>& swaps, const Checkpoint& entries);

  // Swaps pointers for a writer that has no checkpoint, and so needs no lease. It renames no table.
  void Commit(const std::vector<TableSwap>& swaps);
  void Rename(const std::string& id, const TableName& name);
  // Removes the table from the catalog, but leaves its files.
  void RemoveTable(const std::string& id);

  // A setting of the whole lake, or empty if it is not set.
  std::string Setting(const std::string& name);
  // Like Setting(), but first stores `initial` if the setting is not set.
  std::string EnsureSetting(const std::string& name, const std::string& initial);
  void SetSetting(const std::string& name, const std::string& value);

  const StateAddress& address() const { return address_; }
  const std::filesystem::path& path() const { return address_.path; }
  db::Database& database() { return *database_; }
  Locks& locks() { return *locks_; }
  // Locks among this machine's processes only, for guarding local files.
  Locks& machine_locks() { return *machine_locks_; }

 private:
  std::vector<TableEntry> Select(std::string_view clauses,
                                 const std::vector<db::Value>& parameters = {});
  void RequireUnchanged(const TableSwap& swap);
  void Insert(const TableEntry& table, const std::string& owner);

  StateAddress address_;
  std::shared_ptr<Locks> machine_locks_;
  std::shared_ptr<Locks> locks_;
  std::shared_ptr<AdvisoryLocks> advisory_locks_;
  std::unique_ptr<db::Database> database_;
};

}  // namespace tarn::state
