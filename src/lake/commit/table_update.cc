#include "lake/commit/table_update.h"

#include <algorithm>

#include "core/crypto.h"
#include "lake/table/future_times.h"

namespace tarn::lake {
namespace {

// Applies to `target` the changes that turn `base` into `own`.
void MergeProperties(const auto& base, const auto& own, auto& target) {
  for (const auto& [name, value] : base) {
    if (!own.contains(name)) target.erase(name);
  }
  for (const auto& [name, value] : own) {
    if (!base.contains(name) || base.at(name) != value) target[name] = value;
  }
}

}  // namespace

TableUpdate::TableUpdate(const Files& files, Table table)
    : io_(&files), table_(std::move(table)), committed_files_(table_.files.size()) {
  iceberg::Definition(base_) = iceberg::Definition(table_.metadata);
}

void TableUpdate::Add(const std::vector<iceberg::DataFile>& files) {
  for (const iceberg::DataFile& file : files) table_.files.push_back({.data = file});
}

void TableUpdate::Delete(size_t file, uint32_t row) {
  if (table_.files[file].deleted.addChecked(row)) newly_deleted_[file].add(row);
}

void TableUpdate::Delete(size_t file, const RowSet& rows) {
  RowSet newly = rows - table_.files[file].deleted;
  if (newly.isEmpty()) return;
  newly_deleted_[file] |= newly;
  table_.files[file].deleted |= newly;
}

void TableUpdate::DeleteAll() {
  for (size_t file = 0; file < files().size(); ++file) Delete(file, files()[file].Remaining());
}

void TableUpdate::Rename(const state::TableName& name) {
  renamed_ |= std::exchange(table_.entry.name, name) != name;
}

void TableUpdate::SetLayout(const Layout& layout) {
  Describe(layout, HasField(layout.rescued.id), table_.metadata);
}

bool TableUpdate::HasField(int field_id) const {
  if (!table_.metadata.schemas.empty() && table_.metadata.schema().Find(field_id)) return true;
  return std::ranges::any_of(
      files() | std::views::drop(committed_files_), [&](const TableFile& file) {
        return file.data.value_counts.contains(field_id) && file.remaining_rows() > 0;
      });
}

void TableUpdate::ForgetHistory() {
  iceberg::TableMetadata& metadata = table_.metadata;
  metadata.schemas = {metadata.schema()};
  metadata.partition_specs = {metadata.spec(metadata.default_spec_id)};
  std::erase_if(metadata.sort_orders, [&](const iceberg::SortOrder& order) {
    return order.order_id != 0 && order.order_id != metadata.default_sort_order_id;
  });
  metadata.properties[kErasedProperty] = RandomHex(16);
  forget_history_ = true;
}

void TableUpdate::MarkIfTruncated() {
  auto committed = files() | std::views::take(committed_files_);
  if (cause_.empty() && committed_files_ > 0 &&
      std::ranges::none_of(committed, &TableFile::remaining_rows))
    cause_ = kCauseTruncate;
}

void TableUpdate::CorrectTimes() {
  times_corrected_ |= CorrectFutureTimes(io_->storage, table_.metadata);
}

void TableUpdate::DropTraces() {
  table_.metadata.properties[kErasedProperty] = RandomHex(16);
  drops_traces_ = true;
}

void TableUpdate::MarkEdited() { table_.metadata.properties[kEditedProperty] = RandomHex(16); }

void TableUpdate::Replace(std::span<const Rewritten> rewrites, bool same_rows) {
  only_moves_ = same_rows;
  CarryOver(rewrites);
}

void TableUpdate::AddDeleteFiles(std::span<const DeleteFile> written,
                                 const std::set<std::string>& replaced) {
  std::map<std::string, size_t> index = IndexByPath();
  for (const DeleteFile& deletes : written) {
    added_delete_files_.push_back(deletes);
    for (const auto& [path, rows] : deletes.rows) {
      if (!index.contains(path)) continue;
      RowSet& deleted = table_.files[index[path]].deleted;
      deletes_ahead_ |= !rows.isSubset(deleted);
      deleted |= rows;
    }
  }
  for (const std::string& name : replaced) {
    if (table_.deletes.contains(name)) replaced_delete_files_.insert(name);
  }
}

void TableUpdate::Expire(const std::set<int64_t>& snapshot_ids, int64_t log_millis) {
  iceberg::TableMetadata& metadata = table_.metadata;
  size_t before = metadata.snapshots.size();
  metadata.RemoveSnapshots([&](int64_t id) { return snapshot_ids.contains(id); });
  expired_ |= metadata.snapshots.size() < before;

  auto& files = metadata.metadata_log;
  auto kept =
      std::ranges::upper_bound(files, log_millis, {}, &iceberg::MetadataLogEntry::timestamp_ms);
  if (metadata.last_updated_ms > log_millis && kept != files.begin()) --kept;
  files.erase(files.begin(), kept);
}

bool TableUpdate::changed() const {
  return ChangesRows() || renamed_ || expired_ || times_corrected_ || forget_history_ ||
         forget_before_ > 0 || !added_delete_files_.empty() || !replaced_delete_files_.empty() ||
         iceberg::Definition(base_) != iceberg::Definition(table_.metadata);
}

void TableUpdate::Rebase(const state::TableEntry& latest) {
  iceberg::TableMetadata metadata = ReadMetadata(io_->storage, latest);
  const iceberg::Snapshot* own = table_.metadata.current_snapshot();
  const iceberg::Snapshot* current = metadata.current_snapshot();
  // Most commits of maintenance only expire snapshots, and then no file needs to be looked at.
  if (!own || !current || own->manifest_list != current->manifest_list ||
      metadata.location != table_.metadata.location ||
      iceberg::Definition(metadata) != iceberg::Definition(base_))
    return Rebase(LoadTable(*io_, latest, std::move(metadata), &table_));
  iceberg::Definition(metadata) = iceberg::Definition(table_.metadata);
  table_.metadata = std::move(metadata);
  state::TableName name = std::exchange(table_.entry, latest).name;
  if (renamed_) table_.entry.name = std::move(name);
}

void TableUpdate::Rebase(Table latest) {
  auto lost = [&] { return CommitConflict(table_.entry); };
  iceberg::TableMetadata expected = base_;
  expected.properties = latest.metadata.properties;
  if (iceberg::Definition(latest.metadata) != iceberg::Definition(expected)) throw lost();
  TableUpdate next(*io_, std::move(latest));
  std::map<std::string, size_t> index = next.IndexByPath();

  // If both sides have deleted a row, this update may have written it again, which would bring it
  // back. That is harmless if retention deleted it, since retention deletes it again. Without this
  // exception, a long-running update could never commit to a table with retention.
  bool overlap_is_harmless = RetentionOf(base_).has_value() &&
                             LastEdit(base_) == LastEdit(expected) &&
                             LastEdit(base_) == LastEdit(table_.metadata);
  std::set<std::string> known;
  std::function<void(const std::string&, const RowSet&)> follow = [&](const std::string& path,
                                                                      const RowSet& rows) {
    if (!known.insert(path).second && rows.isEmpty()) return;
    if (auto file = index.find(path); file != index.end()) {
      if (!overlap_is_harmless && next.files()[file->second].deleted.intersect(rows)) throw lost();
      return next.Delete(file->second, rows);
    }
    std::optional<RowRemapping> remapping = RowRemapping::Load(*io_, table_.entry.id, path);
    if (!remapping && rows.isEmpty()) return;
    if (!remapping || !(overlap_is_harmless || rows.isSubset(remapping->rows))) throw lost();
    for (const auto& [output, places] : remapping->Follow(rows)) follow(output, places);
  };
  if (ChangesRows() || forget_history_ || table_.metadata.schemas != base_.schemas) {
    const RowSet none;
    for (size_t i = 0; i < committed_files_; ++i)
      follow(files()[i].data.file_path, newly_deleted_.contains(i) ? newly_deleted_.at(i) : none);
    // Rows that another writer has added might have the same keys as this update's, or not fit its
    // columns.
    if (!std::ranges::includes(known, std::views::keys(index))) throw lost();
  }
  for (size_t i = committed_files_; i < files().size(); ++i) {
    next.Add({files()[i].data});
    next.Delete(next.files().size() - 1, files()[i].deleted);
  }
  MergeProperties(base_.properties, table_.metadata.properties, expected.properties);
  iceberg::Definition(next.table_.metadata) = iceberg::Definition(table_.metadata);
  next.table_.metadata.properties = std::move(expected.properties);
  if (renamed_) next.Rename(table_.entry.name);
  next.forget_history_ = forget_history_;
  next.cause_ = cause_;
  next.activity_ = std::move(activity_);
  next.table_.pin = table_.pin;
  *this = std::move(next);
}

std::map<std::string, size_t> TableUpdate::IndexByPath() const {
  std::map<std::string, size_t> index;
  for (size_t i = 0; i < files().size(); ++i) index[files()[i].data.file_path] = i;
  return index;
}

bool TableUpdate::ChangesRows() const {
  return files().size() > committed_files_ || deletes_ahead_ || !newly_deleted_.empty();
}

void TableUpdate::CarryOver(std::span<const Rewritten> rewrites) {
  for (const Rewritten& rewritten : rewrites) Add(rewritten.outputs);
  std::map<std::string, size_t> index = IndexByPath();
  for (const Rewritten& rewritten : rewrites) {
    for (const auto& [path, remapping] : rewritten.remapping) {
      auto input = index.find(path);
      const RowSet& gone = input == index.end() ? remapping.rows : files()[input->second].deleted;
      for (const auto& [output, places] : remapping.Follow(gone)) Delete(index.at(output), places);
      if (input != index.end()) Delete(input->second, files()[input->second].Remaining());
    }
  }
}

}  // namespace tarn::lake
