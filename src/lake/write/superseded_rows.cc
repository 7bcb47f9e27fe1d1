#include "lake/write/superseded_rows.h"

#include <algorithm>

#include "core/limits.h"
#include "core/row_bytes.h"
#include "lake/read/scattered_rows.h"
#include "lake/write/data_writer.h"

namespace tarn::lake {

void SupersededRows::FileRows::Set(uint32_t row, int64_t end) {
  std::vector<Group>& groups = blocks[row / kBlockRows];
  if (!all.addChecked(row)) {
    for (Group& group : groups) group.rows.reset(row % kBlockRows);
    std::erase_if(groups, [](const Group& group) { return group.rows.none(); });
  }
  auto group = std::ranges::find(groups, end, &Group::end);
  (group == groups.end() ? groups.emplace_back(end) : *group).rows.set(row % kBlockRows);
}

int64_t SupersededRows::FileRows::EndOf(uint32_t row) const {
  return std::ranges::find_if(blocks.at(row / kBlockRows),
                              [&](const Group& group) { return group.rows[row % kBlockRows]; })
      ->end;
}

void SupersededRows::Add(RowLocation at, int64_t end) { files_[at.file].Set(at.row, end); }

void SupersededRows::Add(uint32_t file, const RowSet& rows, int64_t end) {
  FileRows& waiting = files_[file];
  for (uint32_t row : rows - waiting.all) waiting.Set(row, end);
}

std::optional<int64_t> SupersededRows::EndOf(RowLocation at) const {
  auto file = files_.find(at.file);
  if (file == files_.end() || !file->second.all.contains(at.row)) return std::nullopt;
  return file->second.EndOf(at.row);
}

void SupersededRows::Apply(TableUpdate& update, const Layout& layout) {
  std::map<uint32_t, FileRows> files = std::exchange(files_, {});
  if (files.empty()) return;
  std::map<uint32_t, RowSet> wanted;
  for (const auto& [file, waiting] : files)
    wanted[file] = waiting.all - update.files()[file].deleted;

  // A row group often has only a few of the rows, so small batches are joined before they are
  // written.
  DataWriter writer(update.io(), update.table().metadata, layout.StoredFields());
  arrow::RecordBatchVector batches;
  std::vector<int64_t> ends;
  int64_t bytes = 0;
  auto write = [&] {
    if (batches.empty()) return;
    StampedRows parts = Unstamp(layout, JoinBatches(std::exchange(batches, {})));
    for (auto [stamp, end] : std::views::zip(parts.stamps, ends))
      stamp = {.current = false, .start = stamp.start, .end = std::max(end, stamp.start)};
    writer.Write(Stamp(layout, parts.rows, parts.stamps, parts.row_ids));
    ends.clear();
    bytes = 0;
  };
  auto collect = [&](uint32_t file, const BatchPtr& rows, std::span<const uint32_t> positions) {
    int64_t own_bytes = ByteSize(*rows);
    if (own_bytes >= kMegabyte) write();
    batches.push_back(rows);
    const FileRows& waiting = files.at(file);
    for (uint32_t position : positions) ends.push_back(waiting.EndOf(position));
    bytes += own_bytes;
    if (bytes >= kMegabyte) write();
  };
  ReadScatteredRows(update.io(), update.table().entry.id, update.files(), layout.StoredSchema(),
                    wanted, collect);
  write();
  for (const auto& [file, waiting] : files) update.Delete(file, waiting.all);
  update.Add(writer.Finish());
}

}  // namespace tarn::lake
