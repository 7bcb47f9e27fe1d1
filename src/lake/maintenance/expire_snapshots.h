// Expires snapshots, removes the files that only they used, and purges the folders of dropped
// tables.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <set>
#include <stop_token>
#include <string>

#include "lake/maintenance/reachability.h"
#include "lake/table/lake.h"
#include "state/leftover_folders.h"
#include "state/runs/consumer_offsets.h"

namespace tarn::lake {

// The snapshots that must stay, besides the current one and those that branches and tags name.
struct Keep {
  int64_t all_since = 0;     // Every snapshot that was current at this time or later.
  int64_t hourly_since = 0;  // The last snapshot of each hour since this time.
  std::optional<int64_t> pinned_since;
  int64_t from_sequence = std::numeric_limits<int64_t>::max();
  std::vector<state::ConsumerOffset> offsets;
  // A consumer whose oldest unread snapshot is older than this keeps no snapshot.
  int64_t changes_since = 0;
  std::set<int64_t> restore_points;
};

// The ids of the snapshots that `keep` does not keep.
std::set<int64_t> Expired(const iceberg::TableMetadata& table, const Keep& keep);

// The earliest time at which a snapshot may expire, if the table does not change. That is
// `now_millis` if a snapshot is kept only for a reader, which may finish at any moment.
int64_t NextExpiry(const iceberg::TableMetadata& table, const Keep& keep, const History& history,
                   int64_t now_millis);

struct ExpiryCounts {
  int64_t snapshots_expired = 0;
  int64_t files_removed = 0;
  int64_t next_millis = 0;  // See NextExpiry.
};

// Expires snapshots by the lake's History settings, and removes their files and old metadata files.
// With `orphans`, it also removes files that nothing refers to. The caller must hold the table's
// maintenance lock. Its own pins count like any other.
ExpiryCounts Expire(Lake& lake, Table& table, Reachability& reachability, bool orphans,
                    int64_t now_millis, const std::stop_token& stop);

// Removes the `candidates` that the table's snapshots do not need, even if they are uncommitted or
// in use, and empties the table's cache. Returns the number removed. The caller must hold the
// table's maintenance lock.
int64_t RemoveUnneeded(Lake& lake, const std::string& table_id,
                       const std::vector<StoredFile>& candidates, bool trim_delta_log);

// Runs RemoveUnneeded on all the table's files, after stopping any compaction. The
// table's pipeline calls it after a commit that forgot the history. `lost_values` says that the
// commit also removed values, which derived tables may still contain.
void PurgeTable(Lake& lake, const std::string& table_id, bool lost_values = true);

// Removes the folder of a dropped table, even if it is kept for UNDROP. The folder stays listed as
// a leftover while anyone has a pin on its location.
void SweepLeftover(Lake& lake, const state::Leftover& leftover);
// Releases the dropped tables that have passed `keep_history`, and removes the folders that are
// due.
void SweepLeftovers(Lake& lake);
// Removes one table's leftover folders, whether or not the drop asked for a purge. Also removes
// other tables' folders whose purge is only waiting for readers.
void PurgeLeftovers(Lake& lake, const std::string& table_id);

}  // namespace tarn::lake
