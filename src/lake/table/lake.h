// Opens a lake, and checks that its state database and its storage belong together.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "core/limits.h"
#include "core/time.h"
#include "lake/commit/table_update.h"
#include "lake/erasure/erased_keys.h"
#include "state/catalog.h"
#include "state/journal/journal.h"

namespace tarn::lake {

// How long old snapshots and files are kept. See docs/maintenance.md.
struct History {
  Duration keep_recent = std::chrono::minutes(10);
  Duration keep_history = std::chrono::days(7);
  Duration keep_orphans = std::chrono::days(1);
  Duration keep_changes = std::chrono::days(7);

  Duration recent() const { return std::min(keep_recent, keep_history); }
};

struct LakeOptions {
  std::string storage;  // A URL or an absolute path. The other paths are absolute too.
  state::StateAddress state;
  state::LakeKey key;
  std::filesystem::path cache;
  int64_t cache_bytes = 10 * kKilobyte * kMegabyte;
  CloudOptions clouds;
  History history;
  std::vector<std::string> external_locations;
};

Files OpenFiles(const LakeOptions& options);

// A state database and the storage that it points into. For one thread at a time.
class Lake {
 public:
  Lake(const LakeOptions& options, state::Access access)
      : Lake(options, access, OpenFiles(options)) {}
  // Reuses the cloud connections that `files` has.
  Lake(const LakeOptions& options, state::Access access, Files files);
  Lake(const Lake&) = delete;

  state::Catalog& catalog() { return catalog_; }
  const Files& files() const { return files_; }
  const History& history() const { return history_; }
  const state::Journal& journal() const { return journal_; }

  // The lake's random id. It is stored in the state and the storage, and is part of the names of
  // what Tarn creates in a source.
  const std::string& id() const { return id_; }

  // The table's current version, pinned. Returns nullopt if no table has that id.
  std::optional<Table> Load(const std::string& table_id);
  // The part of Load that needs the catalog. The result does the rest, on any thread. It is empty
  // if no table has that id.
  std::function<Table()> PlanLoad(const std::string& table_id);
  // Pins the update's table unless it is pinned already, and rebases the update onto the current
  // version.
  void Refresh(TableUpdate& update);
  // The part of Refresh that needs the catalog. Returns the entry to pass to TableUpdate::Rebase,
  // if the table has a newer version.
  std::optional<state::TableEntry> PlanRefresh(TableUpdate& update);

  // The keys that no commit may add to the table.
  std::shared_ptr<const ErasedKeys> Erased(const std::string& table_id);

  // Removes a folder that the caller's lease or lock protects, and that a later holder may use
  // again.
  void RemoveFolder(const std::string& folder) { RemoveFolders({&folder, 1}); }
  void RemoveFolders(std::span<const std::string> folders);

  // Empties this machine's cache of a table, and asks all other machines to do the same.
  void PurgeCaches(const std::string& table_id);
  // Empties the caches that other machines have asked to purge.
  void FollowPurges();

  // Throws unless this is the current state of the lake in the storage, or the storage has no lake
  // yet. With write access to an existing lake, it calls ClaimStorage. Call it before any change to
  // a source.
  void CheckStorage();
  // Throws unless the state and the storage belong to the same lake. Unlike CheckStorage, it
  // accepts a backup.
  void CheckIdentity();
  // Marks the storage as this lake's, and claims its journal. Call it before any other write to the
  // storage.
  void ClaimStorage();
  // Writes tarn-lake.json unless it exists, without claiming the journal.
  void WriteMarker();

 private:
  std::string MarkerLocation() const;

  state::Catalog catalog_;
  state::Access access_;
  Files files_;
  state::Journal journal_;
  History history_;
  std::string id_;
  bool has_claimed_ = false;
  std::map<std::string, std::shared_ptr<const ErasedKeys>> erased_;
};

}  // namespace tarn::lake
