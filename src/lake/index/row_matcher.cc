#include "lake/index/row_matcher.h"

#include <algorithm>

#include "core/limits.h"
#include "core/row_bytes.h"

namespace tarn::lake {

RowMatcher::RowMatcher(const Files& io, std::string table_id, std::vector<TableFile> files,
                       Layout layout)
    : io_(&io),
      table_id_(std::move(table_id)),
      files_(std::move(files)),
      layout_(std::move(layout)) {}

std::vector<int32_t> RowMatcher::Match(const KeySpec& spec, const arrow::RecordBatch& rows) {
  std::vector<KeyedRow> sorted = SortedKeys(spec, rows);
  std::vector<Key> keys;
  std::vector<std::span<const KeyedRow>> waiting;
  for (const auto& group : sorted | std::views::chunk_by([](const KeyedRow& a, const KeyedRow& b) {
                             return a.key == b.key;
                           })) {
    keys.push_back(group.front().key);
    waiting.emplace_back(group);
  }
  FindRows(
      *io_, table_id_, files_, spec, keys,
      [&](size_t key, RowLocation at) {
        if (waiting[key].empty()) return;
        waiting[key] = waiting[key].subspan(1);
        files_[at.file].deleted.add(at.row);
      },
      &rows);

  std::vector<int32_t> left;
  for (const KeyedRow& row : waiting | std::views::join) left.push_back(row.row);
  std::ranges::sort(left);
  return left;
}

void RowMatcher::Absorb(const RowMatcher& other) {
  for (auto [ours, theirs] : std::views::zip(files_, other.files_)) ours.deleted |= theirs.deleted;
}

RowSet RowMatcher::Unmatched(size_t file) const {
  return CurrentRows(io_->storage, files_[file], layout_);
}

void BatchJoiner::Add(const BatchPtr& rows) {
  int64_t bytes = ByteSize(*rows) + (rows->num_rows() * kRowOverheadBytes);
  if (bytes >= kRowGroupBytes) Flush();  // Joining a large batch to the others would copy it.
  parts_.push_back(rows);
  bytes_ += bytes;
  if (bytes_ >= kRowGroupBytes) Flush();
}

void BatchJoiner::Flush() {
  if (parts_.empty()) return;
  bytes_ = 0;
  BatchPtr joined = JoinBatches(parts_);
  parts_.clear();
  consume_(joined);
}

}  // namespace tarn::lake
