#include "pipelines/cdc/copy/copy_merge.h"

#include <algorithm>

#include "core/log.h"
#include "core/threads.h"
#include "formats/change_log.h"
#include "lake/maintenance/retention.h"
#include "pipelines/privacy/sealed_keys.h"

namespace tarn::pipelines {
namespace {

// Calls `consume` with each run of transactions that the snapshot did, or did not, see.
void Replay(const Storage& storage, std::span<const std::string> log,
            const database::SnapshotPoint& snapshot, bool seen,
            const std::function<void(ChangeBatch)>& consume) {
  auto split = [&](const ChangeBatch& logged) {
    ChangeBatch batch = UnsealOldKeys(logged);
    int32_t begin = 0;
    for (size_t i = 0; i < batch.transactions.size(); ++i) {
      if (snapshot.Saw(batch.transactions[i]) == seen) continue;
      consume(batch.Slice(begin, batch.transactions[i].first_row));
      begin = batch.TransactionEnd(i);
    }
    consume(batch.Slice(begin, batch.size()));
  };
  for (const std::string& location : log) ReadChangeLog(storage, location, split);
}

// Applies the logged changes that the copy's snapshot saw. The copy has their result, but not the
// intermediate versions and deleted rows. Those are kept up to the first gap in the log. The merge
// that follows makes the current rows right in any case.
lake::TableUpdate ReplaySeen(const MergeRequest& request) {
  lake::TableWriter writer(request.update, request.layout);
  if (request.is_filtered) writer.ExpectFilteredChanges();
  SchemaPtr schema = request.layout.ChangeSchema();
  auto warn = [&] {
    LogWarning(request.update.table().entry.name.ToString() +
               ": versions and deleted rows from around its schema change could not all be kept");
  };
  bool open = true;
  try {
    Replay(request.update.io().storage, request.log, *request.copy.snapshot, /*seen=*/true,
           [&](ChangeBatch batch) {
             if (!open) return;
             // A log that an earlier attempt began lacks the columns that were added since.
             for (int next = batch.rows->num_columns() - 1; next + 1 < schema->num_fields();
                  ++next) {
               batch.rows = Unwrap(batch.rows->AddColumn(
                   next, schema->field(next), Nulls(schema->field(next)->type(), batch.size())));
             }
             auto gap = static_cast<int32_t>(std::ranges::find(batch.operations, Operation::kGap) -
                                             batch.operations.begin());
             open = gap == batch.size();
             writer.Apply(batch.Slice(0, open ? gap : batch.TransactionOf(gap).first_row));
           });
    if (!open) warn();
    return std::move(writer.Finish());
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kConflict) throw;
    warn();
    return request.update;
  }
}

// A full read would bring back the rows that retention has removed, and an append-only model would
// count them again.
void LeaveOutOldRows(const MergeRequest& request, const arrow::RecordBatch& rows,
                     std::vector<int32_t>& chosen) {
  const lake::Layout& layout = request.layout;
  const std::optional<lake::Retention>& retention = layout.properties.retention;
  if (!retention) return;
  auto column = std::ranges::find(layout.columns, retention->field_id, &iceberg::Field::id);
  if (column == layout.columns.end()) return;
  ArrayPtr values = rows.GetColumnByName(column->name);
  int64_t cutoff = request.retention_cutoff_millis * kMicrosPerMilli;
  std::erase_if(chosen, [&](int32_t row) { return lake::IsOlder(*values, row, cutoff); });
}

void MergeRows(const MergeRequest& request, lake::TableWriter& writer,
               const std::stop_token& stop) {
  const lake::TableUpdate& update = request.update;
  const CopyResult& copy = request.copy;
  lake::RowMatcher matcher(update.io(), update.table().entry.id, update.files(), request.layout);
  if (copy.unchanged) matcher.Absorb(*copy.unchanged);

  lake::BatchJoiner joiner([&](const BatchPtr& rows) {
    ThrowIfStopped(stop);
    std::vector<int32_t> differing = matcher.Match(lake::KeySpec::Content(request.layout), *rows);
    if (!copy.unchanged) LeaveOutOldRows(request, *rows, differing);
    writer.Apply(
        ChangeBatch::Inserts(Take(rows, differing), {.commit_micros = copy.snapshot->micros()}));
  });
  for (const lake::TableFile& file : copy.files) {
    ReadParquetRows(update.io().storage, file.data.file_path, request.layout.ChangeSchema(),
                    file.Remaining(),
                    [&](const BatchPtr& rows, std::span<const uint32_t>) { joiner.Add(rows); });
  }
  joiner.Flush();
  writer.Flush();
  for (uint32_t file = 0; file < update.files().size(); ++file)
    writer.DeleteRows(file, matcher.Unmatched(file), copy.snapshot->micros());
}

void InsertRepeats(const MergeRequest& request, lake::TableWriter& writer,
                   const std::stop_token& stop) {
  for (const lake::TableFile& file : request.copy.repeats) {
    ReadParquetRows(request.update.io().storage, file.data.file_path, request.layout.ChangeSchema(),
                    file.Remaining(), [&](const BatchPtr& rows, std::span<const uint32_t>) {
                      ThrowIfStopped(stop);
                      writer.Apply(ChangeBatch::Inserts(
                          rows, {.commit_micros = request.copy.snapshot->micros()}));
                    });
  }
}

}  // namespace

MergedCopy MergeCopy(MergeRequest request, const std::stop_token& stop) {
  lake::TableUpdate& update = request.update;
  if (request.discard_history) update.DeleteAll();
  if (request.reshaping) lake::Reshape(update, *request.reshaping);
  bool excluded_rows = request.exclusion && (RemoveExcluded(*request.exclusion, request.copy,
                                                            request.layout, update, stop) ||
                                             request.discard_history);
  if (request.log_continues && request.layout.mode != lake::Mode::kLive)
    update = ReplaySeen(request);
  if (request.reuse_files) {
    for (const lake::TableFile& file : request.copy.files) {
      update.Add({file.data});
      update.Delete(update.files().size() - 1, file.deleted);
    }
  }
  lake::TableWriter writer(update, request.layout);
  if (!request.reuse_files) MergeRows(request, writer, stop);
  InsertRepeats(request, writer, stop);
  writer.Finish();
  if (request.is_filtered) writer.ExpectFilteredChanges();
  if (!request.is_poll) writer.update().activity() = {};
  ReplayUnseen(update.io().storage, request.log, *request.copy.snapshot, writer);
  writer.Finish();
  return {.writer = std::move(writer), .excluded_rows = excluded_rows};
}

void ReplayUnseen(const Storage& storage, std::span<const std::string> log,
                  const database::SnapshotPoint& snapshot, lake::TableWriter& writer) {
  Replay(storage, log, snapshot, /*seen=*/false,
         [&](ChangeBatch batch) { writer.Apply(std::move(batch)); });
}

}  // namespace tarn::pipelines
