// TableUpdate::Write and its steps.
#include <algorithm>
#include <unordered_set>

#include "core/error.h"
#include "core/thread_pool.h"
#include "core/time.h"
#include "lake/commit/snapshot_writer.h"
#include "lake/commit/table_update.h"
#include "lake/table/metadata_names.h"
#include "lake/write/delete_files.h"

namespace tarn::lake {
namespace {

constexpr size_t kMetadataLogEntries = 100;
constexpr size_t kRewriters = 2;  // Each holds two row groups in memory.

bool PartlyDeleted(const TableFile& file) {
  return !file.deleted.isEmpty() && file.remaining_rows() > 0;
}

}  // namespace

TableUpdate::Written TableUpdate::Write() {
  iceberg::TableMetadata& metadata = table_.metadata;
  Written written{.swap = {.expected_location = table_.entry.metadata_location}};
  const std::string& base_location = written.swap.expected_location;
  if (DeletesOf(metadata) == Deletes::kRewrite) RewriteFilesWithDeletes();

  CorrectTimes();
  if (!base_location.empty()) {
    metadata.metadata_log.push_back(
        {.timestamp_ms = metadata.last_updated_ms, .metadata_file = base_location});
    if (metadata.metadata_log.size() > kMetadataLogEntries)
      metadata.metadata_log.erase(metadata.metadata_log.begin());
  }
  metadata.last_updated_ms = std::max(NowMillis(), metadata.last_updated_ms + 1);
  if (forget_history_) {
    Invariant(std::ranges::all_of(files() | std::views::take(committed_files_),
                                  [](const TableFile& file) { return file.remaining_rows() == 0; }),
              "no file outlives the history that it is part of");
    table_.manifests.clear();
  }
  if (forget_history_ || forget_before_ > 0) {
    std::set<int64_t> kept;
    for (const iceberg::Snapshot& snapshot : metadata.snapshots) {
      if (!forget_history_ && snapshot.sequence_number >= forget_before_)
        kept.insert(snapshot.snapshot_id);
    }
    metadata.RemoveSnapshots([&](int64_t id) { return !kept.contains(id); });
    metadata.metadata_log.clear();
  }
  WriteFileChanges(written.unused);

  table_.entry.metadata_location =
      NamedAfterSnapshot(NextMetadataLocation(metadata.location + "/metadata", base_location),
                         metadata.current_snapshot_id);
  io_->storage.Write(table_.entry.metadata_location, iceberg::EncodeMetadata(metadata));
  *this = TableUpdate(*io_, std::move(table_));
  written.swap.table = table_.entry;
  return written;
}

void TableUpdate::RewriteFilesWithDeletes() {
  auto inputs = files() | std::views::filter(PartlyDeleted) | std::ranges::to<std::vector>();
  std::vector<Rewritten> rewrites(inputs.size());
  ParallelFor(inputs.size(), Bound::kCpu, kRewriters, [&](size_t i) {
    rewrites[i] = RewriteFiles(*io_, table_.metadata, std::span(inputs).subspan(i, 1));
    if (!saves_remappings_) return;
    for (const auto& [input, remapping] : rewrites[i].remapping)
      remapping.Save(*io_, table_.entry.id, input);
  });
  CarryOver(rewrites);
}

std::vector<DeleteFile> TableUpdate::WritePositionFiles() const {
  DeletesByFile rows;
  for (const auto& [file, newly] : newly_deleted_) rows[files()[file].data.file_path] = newly;
  std::vector<DeleteFile> written;
  if (!rows.empty()) written = WritePositionDeletes(*io_, table_, rows);
  written.insert(written.end(), added_delete_files_.begin(), added_delete_files_.end());
  return written;
}

// Afterwards each data file has all its deleted rows in one deletion vector, whatever form their
// deletes had before.
std::vector<DeleteFile> TableUpdate::WriteVectorFile(std::set<std::string>& replaced) const {
  std::map<std::string, std::string> vector_of;
  for (const auto& [name, deletes] : table_.deletes) {
    if (deletes->file.is_vector()) {
      vector_of[Required(deletes->file.referenced_data_file)] = name;
    } else {
      replaced.insert(name);
    }
  }
  std::vector<const TableFile*> outdated;
  for (size_t i = 0; i < files().size(); ++i) {
    const TableFile& file = files()[i];
    if (!PartlyDeleted(file)) continue;
    auto vector = vector_of.find(file.data.file_path);
    if (!newly_deleted_.contains(i) && vector != vector_of.end()) continue;
    outdated.push_back(&file);
    if (vector != vector_of.end()) replaced.insert(vector->second);
  }
  return WriteVectors(*io_, table_, outdated);
}

void TableUpdate::WriteFileChanges(std::vector<std::string>& unused) {
  const iceberg::TableMetadata& metadata = table_.metadata;
  FileChanges changes{.removed = replaced_delete_files_,
                      .only_moves = only_moves_ || !ChangesRows(),
                      .leave_no_trace = drops_traces_,
                      .by_retention = by_retention_ && ChangesRows(),
                      .cause = cause_};
  std::vector<DeleteFile> new_deletes =
      metadata.has_row_lineage() ? WriteVectorFile(changes.removed) : WritePositionFiles();
  std::unordered_set<std::string> partly_deleted;
  for (size_t i = 0; i < files().size(); ++i) {
    const iceberg::DataFile& file = files()[i].data;
    if (files()[i].remaining_rows() > 0) {
      if (!files()[i].deleted.isEmpty()) partly_deleted.insert(file.file_path);
      if (i >= committed_files_) changes.added.push_back(file);
      continue;
    }
    if (i < committed_files_) {
      changes.removed.insert(file.file_path);
    } else {
      unused.push_back(file.file_path);
    }
  }
  // Another engine may have listed a file twice, and both entries go.
  std::erase_if(table_.files, [&](const TableFile& file) {
    return file.remaining_rows() == 0 || changes.removed.contains(file.data.file_path);
  });
  auto needed = [&](const DeleteFile& deletes) {
    return std::ranges::any_of(std::views::keys(deletes.rows), [&](const std::string& path) {
      return partly_deleted.contains(path);
    });
  };
  std::erase_if(table_.deletes, [&](const auto& named) {
    if (!needed(*named.second)) changes.removed.insert(named.first);
    return changes.removed.contains(named.first);
  });
  for (DeleteFile& deletes : new_deletes) {
    if (!needed(deletes)) {
      unused.push_back(deletes.file.file_path);
      continue;
    }
    changes.added.push_back(deletes.file);
    table_.deletes[changes.added.back().Name()] = std::make_shared<DeleteFile>(std::move(deletes));
  }
  // A new table gets a snapshot even when empty, because some readers refuse a table with none. A
  // table whose format version has changed needs one to get its row ids.
  if (!changes.added.empty() || !changes.removed.empty() || !metadata.current_snapshot_id ||
      metadata.format_version != base_.format_version || drops_traces_) {
    WriteSnapshot(io_->storage, changes, table_);
  }
}

}  // namespace tarn::lake
