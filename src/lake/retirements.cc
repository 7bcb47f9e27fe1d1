#include "lake/retirements.h"

#include <algorithm>

#include "lake/data_writer.h"

namespace tarn::lake {

void Retirements::Add(RowLocation at, int64_t end) {
  Cancel(at);
  files_[at.file].all.add(at.row);
  files_[at.file].by_end[end].add(at.row);
}

void Retirements::Add(uint32_t file, const RowSet& rows, int64_t end) {
  FileRows& waiting = files_[file];
  waiting.by_end[end] |= rows - waiting.all;
  waiting.all |= rows;
}

void Retirements::Cancel(RowLocation at) {
  if (std::optional<int64_t> end = EndOf(at)) {
    files_[at.file].all.remove(at.row);
    files_[at.file].by_end[*end].remove(at.row);
  }
}

std::optional<int64_t> Retirements::EndOf(RowLocation at) const {
  auto file = files_.find(at.file);
  if (file == files_.end() || !file->second.all.contains(at.row)) return std::nullopt;
  for (const auto& [end, rows] : std::views::reverse(file->second.by_end)) {
    if (rows.contains(at.row)) return end;
  }
  return std::nullopt;
}

void Retirements::Apply(Draft& draft, const Layout& layout) {
  DataWriter writer(draft.io().storage, draft.data_folder(), layout);
  for (const auto& [index, waiting] : std::exchange(files_, {})) {
    const TableFile& file = draft.files()[index];
    std::vector<int64_t> ends(file.data.record_count);
    for (const auto& [end, rows] : waiting.by_end) {
      for (uint32_t row : rows) ends[row] = end;
    }
    auto retire = [&](const BatchPtr& stored, std::span<const uint32_t> positions) {
      StampedRows parts = Unstamp(layout, stored);
      for (auto [stamp, position] : std::views::zip(parts.stamps, positions)) {
        stamp = {
            .current = false, .start = stamp.start, .end = std::max(ends[position], stamp.start)};
      }
      writer.Write(Stamp(layout, parts.rows, parts.stamps, parts.row_ids));
    };
    ReadParquetRows(draft.io().storage, file.data.file_path, layout.StoredSchema(),
                    waiting.all - file.deleted, retire);
    draft.Delete(index, waiting.all);
  }
  draft.Add(writer.Finish());
}

}  // namespace tarn::lake
