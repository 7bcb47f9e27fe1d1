// Runs a table's maintenance: compaction, retention and snapshot expiry.
#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>

#include "lake/maintenance/compaction.h"
#include "lake/maintenance/expire_snapshots.h"

namespace tarn::lake {

struct MaintenanceReport {
  CompactionCounts compaction;
  int64_t rows_dropped = 0;
  ExpiryCounts expiry;
};

// What the table's writer knows and its metadata does not.
struct WriterHints {
  std::optional<KeySpec> key;  // The key by which the writer looks up rows.
  // The retention as it is configured now. The metadata has that of the last commit, which may
  // since have been turned off.
  std::optional<Retention> retention;
  // Leave the heavy files (see Share) to Spark, if Spark can read the table.
  bool on_spark = false;
};

// How many tables of a process may have a large compaction at once. It bounds their memory.
size_t LargeCompactionsAtOnce();

// Maintains one table, beside any number of writers and readers. It keeps what it has read, so that
// calling it again and again costs little. For one thread at a time.
class TableMaintainer {
 public:
  // `settings` is any text that changes whenever the WriterHints may have changed. The maintainer
  // keeps no reference to `lake`.
  TableMaintainer(const Lake& lake, std::string table_id, const std::string& settings = "");

  // Does the maintenance that is due, or all of it with Effort::kFull. If another process is
  // maintaining the table, kFull waits for it and the other efforts do nothing.
  //
  // Snapshots also expire during a long compaction. A compaction stops for DemandMaintenanceLock.
  // With kFull it then starts again, and with the other efforts Run returns.
  MaintenanceReport Run(Lake& lake, Effort effort, const WriterHints& hints,
                        const std::stop_token& stop = {});

  // How long until Run has anything to look at, if the table stays at `entry`. Cheap.
  Duration DueIn(Effort effort, const state::TableEntry& entry);

 private:
  // What the last run recorded. It is kept in the cache, so that syncs started by cron can use it.
  struct Visit {
    std::string version;  // The metadata location, and the settings.
    int64_t next_millis = 0;
    int64_t orphans_millis = 0;
    // The table has a Delta log or a retention, so work can become due with no commit.
    bool derives = false;
  };
  NLOHMANN_DEFINE_TYPE_INTRUSIVE(Visit, version, next_millis, orphans_millis, derives)

  class Pass;

  std::string VersionOf(const state::TableEntry& entry) const;
  Visit& LastVisit();

  Cache cache_;
  std::string table_id_;
  std::string settings_;
  Duration expiry_interval_;
  std::optional<Table> table_;
  Reachability reachability_;
  std::optional<Visit> visit_;
  int64_t expired_millis_ = 0;
  SteadyClock::time_point resume_at_;  // Leaves the lock to whoever has demanded it.
};

}  // namespace tarn::lake
