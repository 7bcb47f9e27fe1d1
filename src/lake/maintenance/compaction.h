// Compacts a table's files and deletes aged rows in the background.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <stop_token>
#include <vector>

#include "lake/index/key.h"
#include "lake/maintenance/compaction_plan.h"
#include "lake/table/lake.h"

namespace tarn::lake {

struct CompactionCounts {
  int64_t files_rewritten = 0;
  int64_t files_written = 0;

  void operator+=(const CompactionCounts& more) {
    files_rewritten += more.files_rewritten;
    files_written += more.files_written;
  }
};

// These functions work while other writers keep committing. They write everything but the metadata
// before they take the commit lock, so no writer waits for that. Afterwards `table` is a version
// that has the result.

// Carries out `plan`, which is for `table`. If the inputs had an index of `key`, the outputs get
// one before they are committed. `meanwhile` is called several times a second while files are being
// rewritten, perhaps on another thread. It may use `lake` and update `table`, and must not throw.
CompactionCounts Compact(Lake& lake, Table& table, const CompactionPlan& plan,
                         const std::optional<KeySpec>& key, const std::stop_token& stop,
                         const std::function<void()>& meanwhile = nullptr);

// Returns the result of rewriting `inputs`. It is called from several threads.
using Rewriting = std::function<Rewritten(std::span<const TableFile> inputs)>;

// Commits the rewrites of `plan` that another engine has made from the version `planned`, however
// long ago. Takes the maintenance lock for each commit. Throws CommitConflict if there has been an
// erasure since.
CompactionCounts CommitRewrites(Lake& lake, const Table& planned, const CompactionPlan& plan,
                                const Rewriting& rewriting, const std::optional<KeySpec>& key,
                                const std::stop_token& stop);

// Why Spark cannot read the table, if it cannot.
std::optional<std::string> ObstacleToSpark(const iceberg::TableMetadata& table);

// Deletes `rows` for retention, using the table's kind of deletes. Rows stay if another writer
// rewrites their file meanwhile. Returns the number deleted.
int64_t DeleteInBackground(Lake& lake, Table& table, const DeletesByFile& rows,
                           const std::stop_token& stop);

}  // namespace tarn::lake
