// Commits pending updates of tables.
#pragma once

#include <exception>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "core/error.h"
#include "lake/table/lake.h"

namespace tarn::lake {

// How long a writer waits for the commit lock. Maintenance holds that lock only while it writes
// metadata. If it takes longer, as when its process is frozen, the writer goes ahead and the
// pointer swap decides who wins.
inline constexpr Duration kWriterTimeout{2000};

// Commits the pending updates of any number of tables, all or none. First their files are written,
// which nobody sees. Then Commit swaps their pointers in the catalog.
class Transaction {
 public:
  explicit Transaction(Lake& lake) : lake_(lake) {}

  // Rebases `update` onto any commits of maintenance and writes it, unless it has no changes.
  // Maintenance then makes no commit to that table until this transaction is done. Rows with erased
  // keys are left out.
  void Add(TableUpdate& update);

  // Like Add, for a connection, but leaves the rebasing and writing to WriteFiles. `update` must
  // not be used until then. The commit also stores the update's activity as usage. `on_written`
  // gets the update's failure, or null. If it returns, the commit goes on without a failed update.
  using OnWritten = std::function<void(const std::exception_ptr& failure)>;
  void Enqueue(TableUpdate& update, OnWritten on_written = nullptr);

  // Writes all enqueued updates at once, and then calls their `on_written` on this thread. Throws
  // the failure of an update that has none.
  void WriteFiles();

  // Stores hashes of erased keys with the commit.
  void Remember(const std::string& table_id, const state::KeyHashes& keys);

  // Writes `update` without rebasing it. It must be based on the newest version, and the caller
  // must hold the commit lock.
  void AddAsItIs(TableUpdate& update);

  // Throws kConflict if another writer has committed first.
  void Commit(const state::Lease& lease, const state::Checkpoint& entries);
  void Commit();

  // Does the work after a commit that can also be done later, such as updating Delta logs. Returns
  // the failures. Each concerns one table and blocks nothing else.
  std::vector<Error> FollowUp();

 private:
  struct Enqueued {
    TableUpdate* update = nullptr;
    state::Activity usage;
    OnWritten on_written;
    bool has_changes = false;
    std::optional<state::TableEntry> newer;  // The version to rebase onto.
    std::shared_ptr<const ErasedKeys> erased;
    std::optional<TableUpdate::Written> written;
  };

  Enqueued& Lock(TableUpdate& update);
  void Include(const Table& table, TableUpdate::Written written);

  Lake& lake_;
  std::vector<Enqueued> enqueued_;
  std::vector<state::LockGuard> commit_locks_;
  std::vector<state::LockGuard> pins_;
  std::vector<state::TableSwap> swaps_;
  std::vector<std::string> unused_;
  std::vector<Table> delta_tables_;
  std::map<std::string, state::KeyHashes> erased_;
  std::vector<std::pair<state::TableEntry, state::Activity>> usage_;
};

// Updates `table` to the newest version, without pinning it.
void CatchUp(Lake& lake, Table& table);

// Applies `change` to the newest version of `table`, commits it, and sets `table` to the result.
// `change` may be called more than once. This is for maintenance: it waits for the commit lock, so
// it makes no other commit fail. It also waits for engines' commit reservations, unless an erasure
// is in progress.
void CommitWithRetry(Lake& lake, Table& table, const std::function<void(TableUpdate&)>& change,
                     const std::stop_token& stop);

}  // namespace tarn::lake
