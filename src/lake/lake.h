#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "catalog/catalog.h"
#include "catalog/journal.h"
#include "core/limits.h"
#include "core/time.h"
#include "lake/draft.h"
#include "lake/erased_keys.h"

namespace tarn::lake {

// How long the past is kept: see docs/maintenance.md.
struct History {
  Duration keep_recent = std::chrono::minutes(10);
  Duration keep_history = std::chrono::days(7);
  Duration keep_orphans = std::chrono::days(1);
  Duration keep_changes = std::chrono::days(7);

  Duration recent() const { return std::min(keep_recent, keep_history); }
};

struct LakeOptions {
  std::string storage;  // A URL, or absolute like the others.
  catalog::StateAddress state;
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
  Lake(const LakeOptions& options, catalog::Access access)
      : Lake(options, access, OpenFiles(options)) {}
  // Shares the connections to the clouds that `files` has.
  Lake(const LakeOptions& options, catalog::Access access, Files files);

  catalog::Catalog& catalog() { return catalog_; }
  const Files& files() const { return files_; }
  const History& history() const { return history_; }
  catalog::Journal journal() const { return {files_.storage, files_.root}; }

  // Random, and in the state, the storage and the names of what Tarn makes in a source.
  const std::string& id() const { return id_; }

  // The table as it is now, pinned. Nothing if there is none with that id.
  std::optional<Table> Load(const std::string& table_id);
  // Pins the draft's table if it is not, and rebases the draft on the table as it is now.
  void Refresh(Draft& draft);

  // The keys that no commit may add to the table.
  std::shared_ptr<const ErasedKeys> Erased(const std::string& table_id);

  // Removes a folder that a lease or a lock gives the right to, and that a successor may use again.
  void RemoveFolder(const std::string& folder);

  // Empties what this machine has cached of a table, and has all others do so.
  void PurgeCaches(const std::string& table_id);
  // Does that for the purges of other machines.
  void FollowPurges();

  // Throws unless the storage belongs to this state, or to none yet.
  void CheckStorage();
  // The part of that which a backup passes too.
  void CheckIdentity();
  // The same, and then marks the storage as this lake's. Comes before any other write to it.
  void ClaimStorage();

 private:
  std::string MarkerLocation() const;

  catalog::Catalog catalog_;
  Files files_;
  History history_;
  std::string id_;
  std::map<std::string, std::shared_ptr<const ErasedKeys>> erased_;
};

}  // namespace tarn::lake
