// The state of one table of a connection, as both engines store it in the checkpoint.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "pipelines/expectations.h"
#include "pipelines/table/mapping.h"
#include "pipelines/table/table_policy.h"
#include "sources/database/source.h"
#include "state/catalog.h"

namespace tarn::pipelines {

// Only TableState::Enter changes a table's status. The ingest engine uses the first four.
enum class Status : uint8_t {
  // The table needs a full copy. Every table starts here, and returns here if its lake table is
  // dropped. The CDC planner sets it for a re-sync or a schema change, and SyncedTable when changes
  // cannot be applied. Has `copy` once that is planned. In the ingest engine, it only means that
  // the table has had no commit yet.
  kCopying,
  // Changes are applied as they arrive. Set by the commit that finishes a copy, or by any commit of
  // a Kafka or webhook connection. A database's table has `shape` and `mapping`.
  kStreaming,
  // The source is read at intervals. Set like kStreaming, for a source without a stream of changes.
  // A database's table also has `copy` during a poll, and may have a `watermark`.
  kPolled,
  // An error that concerns only this table has stopped it, and `note` has the message. Set by the
  // CDC planner, SyncedTable or IngestSession. The next sync tries again.
  kFailed,
  // The CDC planner sets the next four. The table is not read, and any lake table stays.
  kPaused,    // A user has paused the table.
  kDropped,   // The source no longer has it. SyncedTable sets this after the last streamed change.
  kExcluded,  // It is no longer selected or published.
  kIgnored,   // It is new, and `schema_changes` keeps new tables out. It has no lake table.
  // Never stored. `tarn status` shows it for the tables of a disconnected connection.
  kDisconnected
};
NLOHMANN_JSON_SERIALIZE_ENUM(Status, {{Status::kCopying, "copying"},
                                      {Status::kStreaming, "streaming"},
                                      {Status::kPolled, "polled"},
                                      {Status::kFailed, "failed"},
                                      {Status::kPaused, "paused"},
                                      {Status::kDropped, "dropped"},
                                      {Status::kExcluded, "excluded"},
                                      {Status::kIgnored, "ignored"},
                                      {Status::kDisconnected, "disconnected"}})

// A finished part of a copy, which a later attempt can reuse.
struct Chunk {
  database::RowRange range;
  database::Watermark watermark;  // Of the source snapshot in which the chunk was read.
  std::string file_list;          // The location of the list of its data files.
};

// A copy or poll in progress. Its files, and a log of the changes that are streamed meanwhile, are
// in no snapshot of the lake table until the copy is merged.
struct CopyState {
  std::string id;
  database::Table shape;
  Mapping mapping;
  // The log starts where the lake table ends, so the merge should keep its row versions.
  bool log_continues = false;
  std::vector<Chunk> chunks;
  std::vector<std::string> log;       // The locations of the log's files, in order.
  bool log_predates_erasure = false;  // The log must be filtered before it is used.
};

// Files to remove after a commit. It is stored with that commit, so a crash only delays the work.
struct PendingCleanup {
  // Values were removed from the table. Purge its old files, and tell the tables derived from it.
  bool purge_values = false;
  // Earlier snapshots were removed, as after a new row filter. Purge their files.
  bool purge_history = false;
  // A copy has ended or was abandoned. Remove its temporary files.
  bool copy_files = false;

  bool empty() const { return !purge_values && !purge_history && !copy_files; }
  bool operator==(const PendingCleanup&) const = default;
};

struct TableState {
  std::string id;                   // The lake table's id.
  std::string source;               // The name in the source: "schema.table" for a database.
  database::TableId source_id = 0;  // 0 if the source is not a database, or the table is gone.
  state::TableName target;
  std::string location;

  Status status = Status::kCopying;
  std::string note;       // Why the table has that status.
  int64_t copied_at = 0;  // The time of the source snapshot of the last copy or poll.

  Violations violations;
  // Ingest engine only: a re-sync has started and has not caught up yet.
  bool is_rereading = false;

  // The source table and the columns that the lake table has now. Empty until it is created.
  std::optional<database::Table> shape;
  std::optional<Mapping> mapping;
  // The previous shape. Changes in the stream may have it until the position `former_until`.
  std::optional<database::Table> former;
  database::Position former_until;
  // Only in kPolled: the lake table has every row that was written before this point.
  std::optional<database::Watermark> watermark;
  // How many of those rows `drop` expectations left out, and a digest of those expectations.
  int64_t dropped_rows = 0;
  std::string drop_digest;
  // Only in kCopying and kPolled.
  std::optional<CopyState> copy;
  // The mapping of a lake table that was dropped, until the table is created again. The new table
  // keeps its field ids, because erased keys are stored by field id.
  std::optional<Mapping> dropped_mapping;
  // The last erasure that the pipeline has seen. It writes no erased row from then on, and uses no
  // uncommitted file from before.
  int64_t erasure_epoch = 0;
  // The id of a table that had this table's rows, until this one has inherited its erased keys.
  std::string erasures_from;

  // An earlier name under which the table had private columns. It fails until its new name has
  // options.
  std::string private_as;
  InheritedPolicy inherited;
  // Only for a view. Unset if a release that kept no such record has last synced it.
  std::optional<std::vector<ViewInput>> view_inputs;
  std::set<std::string> found_paths;    // JSON paths in `hash` and `block` that the source has had.
  std::set<std::string> awaited_paths;  // Paths that are unchecked, since their columns were empty.
  bool discard_history = false;         // The next copy replaces all rows and past versions.
  PendingCleanup cleanup;

  // Sets the status and its note, and drops the data that the new status cannot have.
  void Enter(Status next, std::string reason = "");
  // Forgets the copy, if there is one, and schedules the removal of its files.
  void DropCopy();
  // Records that the lake table exists, with these columns.
  void SetMapping(Mapping committed);

  // Where a copy keeps its temporary files.
  std::string HiddenFolder() const { return location + "/hidden"; }
  const std::optional<Mapping>& LastMapping() const { return mapping ? mapping : dropped_mapping; }
};
TARN_DECLARE_JSON(TableState);

}  // namespace tarn::pipelines
