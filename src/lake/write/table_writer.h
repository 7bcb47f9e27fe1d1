#pragma once

#include <map>
#include <optional>
#include <vector>

#include "core/change_batch.h"
#include "lake/commit/table_update.h"
#include "lake/write/merge_changes.h"
#include "lake/write/superseded_rows.h"
#include "lake/write/unchanged_values.h"

namespace tarn::lake {

// Applies a source's changes to a table, according to the table's mode. How the changes are cut
// into batches or flushed makes no difference to the rows. For one thread at a time. Discard it
// after it throws; kConflict then means that only a new copy can fix the table.
class TableWriter {
 public:
  TableWriter(TableUpdate update, Layout layout);

  const Layout& layout() const { return layout_; }

  // Buffers `changes` in memory, and flushes if too many are waiting.
  void Apply(ChangeBatch changes);
  int64_t pending_bytes() const { return pending_bytes_; }

  // Merges the buffered changes into files that are not yet committed.
  void Flush();

  // From now on, an update that omits values of a row that the table lacks is skipped, instead of
  // causing an error.
  void SkipUpdatesOfAbsentRows() { skips_absent_ = true; }

  // From now on, in history mode, a change that leaves its row as it is makes no new version.
  void SkipRepeatedRows() {
    skips_repeats_ = layout_.mode == Mode::kHistory && !layout_.key.empty();
  }

  // The changes come through a row filter: see lake/write/filtered_changes.h.
  void ExpectFilteredChanges() { is_filtered_ = !layout_.key.empty(); }

  // Deletes rows in the table's mode, as of `micros`.
  void DeleteRows(uint32_t file, const RowSet& rows, int64_t micros);

  // Returns the pending update with every change so far. Call it only between source transactions.
  TableUpdate& Finish();
  // The update may be rebased only if the writer has not looked up rows in it since the last
  // Finish. has_folded() tells.
  TableUpdate& update() { return update_; }
  bool has_folded() const { return has_folded_; }
  // Whether the writer has skipped an update because its row was deleted in the lake and the update
  // omitted a value.
  bool has_skipped() const { return has_skipped_; }

 private:
  // Folds the changes that remain after the rules for a row filter, or for SkipRepeatedRows, are
  // applied.
  void FoldRelevant(const ChangeBatch& changes);
  void Fold(const ChangeBatch& changes);
  void Truncate(const SourceTransaction& transaction);
  // The table's rows for each key, as runs of `rows` that start at `first[key]`.
  struct Matches {
    std::vector<BaseRow> rows;
    std::vector<size_t> first;
  };
  // Finds the table's rows for `keys`, which are among those of `changes`. For a table with no key,
  // `removals` says how many rows each key's changes can remove.
  Matches Match(const ChangeBatch& changes, std::span<const Key> keys,
                std::span<const size_t> removals) const;
  std::vector<std::pair<size_t, RowLocation>> Find(const ChangeBatch& changes,
                                                   std::span<const Key> keys,
                                                   std::span<const size_t> removals) const;

  void Settle(const BaseRow& row);
  // `sorted` has the key of each row of `changes`.
  void Append(const ChangeBatch& changes, std::span<const KeyedRow> sorted,
              std::span<const NewRow> rows, const UnchangedValues& unchanged);

  TableUpdate update_;
  Layout layout_;
  KeySpec identity_;
  std::vector<ChangeBatch> pending_;
  int64_t pending_bytes_ = 0;
  bool has_folded_ = false;
  bool has_skipped_ = false;
  bool skips_absent_ = false;
  bool skips_repeats_ = false;
  bool is_filtered_ = false;
  SupersededRows superseded_rows_;
  // In history mode: the last transaction that wrote rows, and those rows by file.
  std::optional<uint64_t> open_transaction_;
  std::map<uint32_t, RowSet> open_rows_;
};

}  // namespace tarn::lake
