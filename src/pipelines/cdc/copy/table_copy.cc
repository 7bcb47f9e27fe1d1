#include "pipelines/cdc/copy/table_copy.h"

#include <algorithm>
#include <format>

#include "core/crypto.h"
#include "core/limits.h"
#include "core/memory_budget.h"
#include "lake/commit/snapshot_writer.h"

namespace tarn::pipelines {
namespace {

// What a worker holds, as measured: a row group, and for each column a part of a batch and a page.
constexpr int64_t kCopyWorkerBytes = 40 * kMegabyte;
constexpr int64_t kCopyWorkerColumnBytes = 40 * kKilobyte;
// The memory for one table's workers. It grows with a `copy_workers` that is above its default.
constexpr int64_t kCopyTableBytes = 384 * kMegabyte;
constexpr int64_t kCopyBytesPerAllowedWorker = 48 * kMegabyte;

size_t WorkersForTable(const lake::Layout& layout, int64_t limit) {
  int64_t memory = std::max(kCopyTableBytes, limit * kCopyBytesPerAllowedWorker);
  int64_t each = kCopyWorkerBytes + (kCopyWorkerColumnBytes * std::ssize(layout.columns));
  return std::clamp<int64_t>(memory / each, 1, limit);
}

bool MayLackRows(const CopyRequest& request) {
  if (!request.visible) return !request.erased.empty();
  const iceberg::TableMetadata& table = request.visible->table().metadata;
  return !request.erased.empty() || lake::RetentionOf(table) || !lake::LastEdit(table).empty();
}

}  // namespace

TableCopy::TableCopy(const lake::Files& files, CopyWorkers& workers, CopyRequest request)
    : files_(files), workers_(workers), request_(std::move(request)), finished_(request_.finished) {
  result_ = std::async(std::launch::async, [this] {
    workers_.Run([this] { RunLeader(); });
    std::scoped_lock lock(mutex_);
    return std::move(partial_);
  });
}

TableCopy::~TableCopy() { stop_.request_stop(); }

bool TableCopy::done() const { return result_.wait_for(Duration(0)) == std::future_status::ready; }

std::vector<Chunk> TableCopy::finished() const {
  std::scoped_lock lock(mutex_);
  return finished_;
}

void TableCopy::RunLeader() {
  std::unique_ptr<database::SnapshotReader> opened = request_.source->OpenSnapshot(
      request_.table, request_.projection, database::SnapshotUse::kCopy, stop_.get_token());
  database::SnapshotReader& reader = *opened;
  PlanTasks(reader);
  RangeWriter::Target target(files_, request_.layout, request_.data_folder, request_.list_folder,
                             reader.point()->micros());

  size_t most_helpers =
      std::min(tasks_.size(), WorkersForTable(request_.layout, workers_.limit())) - 1;
  std::vector<std::future<void>> helpers;
  try {
    while (std::optional<Task> task = NextTask()) {
      while (workers_.has_spare() && helpers.size() < most_helpers) {
        helpers.push_back(std::async(std::launch::async, [&] { RunHelper(reader, target); }));
      }
      RunTask(reader, *task, target);
    }
    for (std::future<void>& helper : helpers) helper.get();
  } catch (...) {
    stop_.request_stop();
    throw;
  }
  reader.Finish();
}

void TableCopy::PlanTasks(const database::SnapshotReader& reader) {
  const database::SnapshotPoint& snapshot = *reader.point();
  std::scoped_lock lock(mutex_);
  partial_.snapshot = reader.point();
  if (request_.since && !snapshot.CanCompareWith(*request_.since)) request_.since.reset();
  if (request_.since) {
    partial_.unchanged.emplace(files_, request_.table_id, Required(request_.visible).files(),
                               request_.layout);
  } else {
    estimated_rows_ = reader.estimated_rows();
  }
  std::erase_if(finished_,
                [&](const Chunk& chunk) { return !snapshot.CanCompareWith(chunk.watermark); });
  auto done = finished_ | std::views::transform(&Chunk::range) | std::ranges::to<std::vector>();
  for (const database::RowRange& range : reader.Split(done, request_.chunk_bytes, workers_.limit()))
    tasks_.push_back({.range = range});
  for (const Chunk& chunk : finished_) tasks_.push_back({.range = chunk.range, .earlier = chunk});
}

// A helper that cannot get a connection or the lock leaves the work to the others.
void TableCopy::RunHelper(const database::SnapshotReader& leader, RangeWriter::Target& target) {
  bool joined = false;
  try {
    workers_.Run([&] {
      std::unique_ptr<database::SnapshotReader> reader = leader.Fork();
      joined = true;
      while (std::optional<Task> task = NextTask()) RunTask(*reader, *task, target);
      reader->Finish();
    });
  } catch (...) {
    if (!joined) return;
    std::scoped_lock lock(mutex_);
    tasks_.clear();
    throw;
  }
}

std::optional<TableCopy::Task> TableCopy::NextTask() {
  std::scoped_lock lock(mutex_);
  if (tasks_.empty()) return std::nullopt;
  Task task = std::move(tasks_.front());
  tasks_.pop_front();
  return task;
}

void TableCopy::RunTask(database::SnapshotReader& reader, const Task& task,
                        RangeWriter::Target& target) {
  MemoryReservation reserved =
      ProcessBudget().copies.Reserve(2 * kRowGroupBytes, stop_.get_token());
  const lake::Layout& layout = request_.layout;
  std::optional<database::Watermark> since =
      task.earlier ? task.earlier->watermark : request_.since;
  RangeWriter writer(target);
  reader.ReadRows(task.range, since, [&](const BatchPtr& read) {
    BatchPtr rows = request_.erased.Apply(read);
    if (rows->num_rows() == 0) return;
    writer.Write(rows);
    rows_ += rows->num_rows();
  });
  RangeWriter::Files written = writer.Finish();
  std::vector<lake::TableFile> files;
  std::optional<lake::RowMatcher> unchanged;
  std::optional<Chunk> chunk;

  if (task.earlier) {
    for (iceberg::DataFile& file :
         lake::ReadFileList(files_.storage, target.table, task.earlier->file_list))
      files.push_back({.data = std::move(file)});
    lake::RowMatcher kept = MatchUnchanged(reader, task.range, task.earlier->watermark, files);
    for (size_t i = 0; i < files.size(); ++i) files[i].deleted = kept.Unmatched(i);
  } else if (since) {
    unchanged = MatchUnchanged(reader, task.range, *since, Required(request_.visible).files());
  } else if (!task.range.is_whole_table() && !layout.key.empty()) {
    chunk = {.range = task.range,
             .watermark = reader.point()->watermark(),
             .file_list = std::format("{}/{}.avro", request_.list_folder, RandomUuid())};
    lake::WriteFileList(files_.storage, target.table, chunk->file_list, written.data);
  }

  std::scoped_lock lock(mutex_);
  for (iceberg::DataFile& file : written.data) partial_.files.push_back({.data = std::move(file)});
  for (iceberg::DataFile& file : written.repeats)
    partial_.repeats.push_back({.data = std::move(file)});
  std::ranges::move(files, std::back_inserter(partial_.files));
  if (unchanged && partial_.unchanged) partial_.unchanged->Absorb(*unchanged);
  if (chunk) finished_.push_back(std::move(*chunk));
}

lake::RowMatcher TableCopy::MatchUnchanged(database::SnapshotReader& reader,
                                           const database::RowRange& range,
                                           const database::Watermark& since,
                                           std::vector<lake::TableFile> files) {
  lake::RowMatcher matcher(files_, request_.table_id, std::move(files), request_.layout);
  lake::BatchJoiner joiner([&](const BatchPtr& keys) {
    lacking_rows_ +=
        std::ssize(matcher.Match(lake::KeySpec::CurrentIdentity(request_.layout), *keys));
    if (lacking_rows_ > request_.dropped_rows && !MayLackRows(request_))
      throw Error(ErrorKind::kConflict, "it has old rows that the lake lacks");
  });
  reader.ReadUnchangedKeys(range, since, [&](const BatchPtr& keys) { joiner.Add(keys); });
  joiner.Flush();
  return matcher;
}

}  // namespace tarn::pipelines
