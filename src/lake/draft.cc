#include "lake/draft.h"

#include <algorithm>
#include <format>

#include "core/crypto.h"
#include "core/time.h"
#include "lake/position_deletes.h"
#include "lake/snapshot_writer.h"

namespace tarn::lake {
namespace {

constexpr size_t kMetadataLogEntries = 100;

bool AllDeleted(const TableFile& file) {
  return std::cmp_equal(file.deleted.cardinality(), file.data.record_count);
}

// Metadata files are numbered as the Java library numbers them: 00042-<uuid>.metadata.json.
int VersionOf(const std::string& location) {
  return location.empty() ? -1 : std::stoi(location.substr(location.rfind('/') + 1));
}

}  // namespace

Draft::Draft(const Files& files, Table table)
    : io_(&files),
      table_(std::move(table)),
      committed_files_(table_.files.size()),
      newly_deleted_(committed_files_) {}

void Draft::Add(const std::vector<iceberg::DataFile>& files) {
  for (const iceberg::DataFile& file : files) table_.files.push_back({.data = file});
  newly_deleted_.resize(table_.files.size());
}

void Draft::Delete(size_t file, uint32_t row) {
  if (table_.files[file].deleted.addChecked(row)) newly_deleted_[file].add(row);
}

void Draft::Delete(size_t file, const RowSet& rows) {
  newly_deleted_[file] |= rows - table_.files[file].deleted;
  table_.files[file].deleted |= rows;
}

void Draft::DeleteAll() {
  for (size_t file = 0; file < files().size(); ++file) Delete(file, files()[file].Remaining());
}

void Draft::Rename(const catalog::TableName& name) {
  metadata_changed_ |= std::exchange(table_.entry.name, name) != name;
}

void Draft::SetLayout(const Layout& layout) {
  std::vector<iceberg::Field> fields = layout.columns;
  fields.insert(fields.end(), layout.system.begin(), layout.system.end());
  if (HasField(layout.rescued.id)) fields.push_back(layout.rescued);
  iceberg::TableMetadata& metadata = table_.metadata;
  metadata_changed_ |= metadata.schemas.empty() || metadata.schema().fields != fields;
  metadata.SetSchema(fields);
  metadata.last_column_id = std::max(metadata.last_column_id, layout.last_field_id);
}

bool Draft::HasField(int field_id) const {
  if (!table_.metadata.schemas.empty() && table_.metadata.schema().Find(field_id)) return true;
  return std::ranges::any_of(
      files() | std::views::drop(committed_files_), [&](const TableFile& file) {
        return file.data.value_counts.contains(field_id) && !AllDeleted(file);
      });
}

void Draft::ForgetHistory() { forget_history_ = metadata_changed_ = true; }

bool Draft::changed() const {
  return metadata_changed_ || files().size() > committed_files_ ||
         !std::ranges::all_of(newly_deleted_, &RowSet::isEmpty);
}

catalog::TableSwap Draft::Write() {
  iceberg::TableMetadata& metadata = table_.metadata;
  std::string base_location = table_.entry.metadata_location;
  if (!base_location.empty()) {
    metadata.metadata_log.push_back(
        {.timestamp_ms = metadata.last_updated_ms, .metadata_file = base_location});
    if (metadata.metadata_log.size() > kMetadataLogEntries)
      metadata.metadata_log.erase(metadata.metadata_log.begin());
  }
  metadata.last_updated_ms = std::max(NowMicros() / kMicrosPerMilli, metadata.last_updated_ms + 1);
  if (forget_history_) {
    metadata.schemas = {metadata.schema()};
    metadata.current_snapshot_id.reset();
    metadata.snapshots.clear();
    metadata.snapshot_log.clear();
    metadata.metadata_log.clear();
    table_.manifests.clear();
  }

  FileChanges changes{.added = WriteDeletes()};
  std::set<std::string> remaining;
  for (size_t i = 0; i < files().size(); ++i) {
    const TableFile& file = files()[i];
    if (AllDeleted(file)) {
      if (i < committed_files_) changes.removed.insert(file.data.file_path);
      continue;
    }
    remaining.insert(file.data.file_path);
    if (i >= committed_files_) changes.added.push_back(file.data);
  }
  std::erase_if(table_.files, AllDeleted);
  std::erase_if(table_.delete_targets, [&](const auto& delete_file) {
    const auto& [path, targets] = delete_file;
    bool needed = std::ranges::any_of(
        targets, [&](const std::string& target) { return remaining.contains(target); });
    if (!needed) changes.removed.insert(path);
    return !needed;
  });
  // A new table gets a snapshot even when empty, because some readers refuse a table with none.
  if (!changes.added.empty() || !changes.removed.empty() || !metadata.current_snapshot_id) {
    WriteSnapshot(io_->storage, changes, table_);
  }

  table_.entry.metadata_location =
      std::format("{}/metadata/{:05}-{}.metadata.json", metadata.location,
                  VersionOf(base_location) + 1, RandomUuid());
  io_->storage.Write(table_.entry.metadata_location, iceberg::EncodeMetadata(metadata));
  *this = Draft(*io_, std::move(table_));
  return {.table = table_.entry, .expected_location = base_location};
}

std::vector<iceberg::DataFile> Draft::WriteDeletes() {
  std::map<iceberg::Partition, DeletesByFile> partitions;
  for (const auto& [file, rows] : std::views::zip(table_.files, newly_deleted_)) {
    if (!rows.isEmpty() && !AllDeleted(file))
      partitions[file.data.partition][file.data.file_path] = rows;
  }
  std::vector<iceberg::DataFile> written;
  for (const auto& [partition, deletes] : partitions) {
    std::string location = std::format("{}/{}-deletes.parquet", data_folder(), RandomUuid());
    written.push_back(WritePositionDeletes(io_->storage, location, partition, deletes));
    for (const auto& [path, rows] : deletes) table_.delete_targets[location].insert(path);
  }
  return written;
}

}  // namespace tarn::lake
