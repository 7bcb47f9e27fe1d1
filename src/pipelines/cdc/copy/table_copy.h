#pragma once

#include <algorithm>
#include <atomic>
#include <deque>
#include <future>
#include <mutex>
#include <optional>
#include <vector>

#include "lake/commit/table_update.h"
#include "lake/erasure/erased_keys.h"
#include "lake/index/row_matcher.h"
#include "pipelines/cdc/copy/copy_workers.h"
#include "pipelines/cdc/copy/range_writer.h"
#include "pipelines/checkpoint.h"

namespace tarn::pipelines {

struct CopyRequest {
  std::string table_id;
  const database::Source* source = nullptr;
  database::Table table;
  database::Projection projection;
  lake::Layout layout;  // Of the files to write.
  lake::KeyFilter erased;
  state::LockGuard folder_pin;
  std::string data_folder;
  std::string list_folder;
  int64_t chunk_bytes = 0;
  std::vector<Chunk> finished;  // The chunks that an earlier attempt finished.
  // For an incremental poll: the lake table, which has every row from before `since`.
  std::optional<database::Watermark> since;
  std::optional<lake::TableUpdate> visible;
  int64_t dropped_rows = 0;  // How many of those rows expectations have left out of the lake table.
};

struct CopyResult {
  std::shared_ptr<const database::SnapshotPoint> snapshot;
  std::vector<lake::TableFile> files;
  // The rows that have no `_fivetran_id` yet, although those in `files` do. See RangeWriter.
  std::vector<lake::TableFile> repeats;
  // If only changed rows were read: the lake table's rows, with the unchanged ones marked as
  // matched.
  std::optional<lake::RowMatcher> unchanged;
};

// Reads a source table into uncommitted files, in the background and in parallel. The result is the
// table as of one source snapshot, however many attempts it took. For a chunk from an earlier
// attempt, only the keys and the rows that were written since are read again.
class TableCopy {
 public:
  TableCopy(const lake::Files& files, CopyWorkers& workers, CopyRequest request);
  ~TableCopy();

  bool done() const;
  // Call it once, when done() is true. Throws kConflict if the copy must start over.
  CopyResult TakeResult() { return result_.get(); }

  // The version of the table that a poll's result is to be merged into.
  const std::optional<lake::TableUpdate>& visible() const { return request_.visible; }

  // The chunks that a later attempt can reuse.
  std::vector<Chunk> finished() const;
  int64_t rows() const { return rows_; }
  int64_t estimated_rows() const { return estimated_rows_; }
  // Of the request's dropped rows, how many the source still has unchanged.
  int64_t dropped_rows() const { return std::min<int64_t>(lacking_rows_, request_.dropped_rows); }

 private:
  struct Task {
    database::RowRange range;
    std::optional<Chunk> earlier;
  };

  void RunLeader();
  void PlanTasks(const database::SnapshotReader& reader);
  void RunHelper(const database::SnapshotReader& leader, RangeWriter::Target& target);
  std::optional<Task> NextTask();
  void RunTask(database::SnapshotReader& reader, const Task& task, RangeWriter::Target& target);
  lake::RowMatcher MatchUnchanged(database::SnapshotReader& reader, const database::RowRange& range,
                                  const database::Watermark& since,
                                  std::vector<lake::TableFile> files);

  const lake::Files& files_;
  CopyWorkers& workers_;
  CopyRequest request_;
  std::stop_source stop_;
  std::atomic<int64_t> rows_ = 0;
  std::atomic<int64_t> estimated_rows_ = 0;
  // Rows that are unchanged in the source, but missing from the files.
  std::atomic<int64_t> lacking_rows_ = 0;

  mutable std::mutex mutex_;  // Guards tasks_, finished_ and partial_.
  std::deque<Task> tasks_;
  std::vector<Chunk> finished_;
  CopyResult partial_;

  std::future<CopyResult> result_;
};

}  // namespace tarn::pipelines
