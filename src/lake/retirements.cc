#include "lake/retirements.h"

#include <algorithm>
#include <future>
#include <mutex>
#include <thread>

#include "lake/data_writer.h"

namespace tarn::lake {
namespace {

// Each holds a row group in memory.
constexpr unsigned kMaxReaders = 4;

}  // namespace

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
  std::map<uint32_t, FileRows> files = std::exchange(files_, {});
  if (files.empty()) return;
  DataWriter writer(draft.io(), draft.table().metadata, layout.StoredFields());
  std::mutex mutex;  // Guards `writer` and `next`.
  auto next = files.cbegin();
  auto work = [&] {
    for (std::unique_lock lock(mutex); next != files.cend(); lock.lock()) {
      const auto& [index, waiting] = *next++;
      lock.unlock();
      ReadRetired(draft.io().storage, draft.files()[index], layout, waiting,
                  [&](const BatchPtr& rows) {
                    std::scoped_lock writing(mutex);
                    writer.Write(rows);
                  });
    }
  };
  std::vector<std::future<void>> readers;
  while (readers.size() <
         std::min<size_t>(files.size(),
                          std::clamp(std::thread::hardware_concurrency(), 1U, kMaxReaders))) {
    readers.push_back(std::async(std::launch::async, work));
  }
  for (std::future<void>& reader : readers) reader.get();
  for (const auto& [index, waiting] : files) draft.Delete(index, waiting.all);
  draft.Add(writer.Finish());
}

void Retirements::ReadRetired(const Storage& storage, const TableFile& file, const Layout& layout,
                              const FileRows& waiting,
                              const std::function<void(const BatchPtr&)>& consume) {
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
    consume(Stamp(layout, parts.rows, parts.stamps, parts.row_ids));
  };
  ReadParquetRows(storage, file.data.file_path, layout.StoredSchema(), waiting.all - file.deleted,
                  retire);
}

}  // namespace tarn::lake
