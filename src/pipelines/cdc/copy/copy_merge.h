// Merges a finished copy, and the log of the changes that were streamed meanwhile, into the lake
// table.
#pragma once

#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "lake/write/schema_evolution.h"
#include "lake/write/table_writer.h"
#include "pipelines/cdc/copy/excluded_rows.h"
#include "pipelines/cdc/copy/table_copy.h"

namespace tarn::pipelines {

struct MergeRequest {
  lake::TableUpdate update;  // A pending update of the lake table.
  lake::Layout layout;
  std::optional<lake::Reshaping> reshaping;
  bool discard_history = false;
  bool reuse_files = false;  // The copy's files become data files without a rewrite.
  bool is_poll = false;      // The copy is a poll, so its changed rows count in the usage.
  bool log_continues = false;
  bool is_filtered = false;  // The table has a row filter.
  std::optional<Exclusion> exclusion;
  // Rows older than this have expired under the layout's `retain`.
  int64_t retention_cutoff_millis = 0;
  CopyResult copy;
  // The files of the changes that were streamed since the copy began. They reach at least to the
  // copy's snapshot.
  std::vector<std::string> log;
};

struct MergedCopy {
  lake::TableWriter writer;
  bool excluded_rows = false;  // A new row filter has removed rows, or may have.
};

// Makes the table equal to the copy, and then applies the rest of the log. Equal rows stay
// untouched, and rows that the copy lacks are deleted as the table's mode says. Throws kConflict if
// a new copy is needed.
MergedCopy MergeCopy(MergeRequest request, const std::stop_token& stop);

// Applies the transactions of `log` that `snapshot` did not see.
void ReplayUnseen(const Storage& storage, std::span<const std::string> log,
                  const database::SnapshotPoint& snapshot, lake::TableWriter& writer);

}  // namespace tarn::pipelines
