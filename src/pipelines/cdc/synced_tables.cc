#include "pipelines/cdc/synced_tables.h"

#include <algorithm>

namespace tarn::pipelines {
namespace {

// An open writer keeps its table's metadata in memory, which saves reading it for each commit.
constexpr int64_t kOpenWriterBytes = 64 * kMegabyte;

bool IsQueued(const SyncedTable* table) { return table->copy_phase() == CopyPhase::kQueued; }

}  // namespace

void SyncedTables::Replace(std::vector<TablePlan> plans) {
  flush_ = {};
  std::map<std::string, std::unique_ptr<CopyJob>> jobs;
  for (SyncedTable& table : tables_) jobs[table.state().id] = table.ReleaseJob();
  flushing_.clear();
  active_.clear();
  queued_.clear();
  held_.reset();
  open_writers_.clear();
  open_writer_bytes_ = 0;
  tables_.clear();

  tables_.reserve(plans.size());
  for (TablePlan& plan : plans) {
    std::unique_ptr<CopyJob> job = std::move(jobs[plan.state.id]);
    SyncedTable& table = tables_.emplace_back(context_, std::move(plan), std::move(job));
    Activate(table);
    if (IsQueued(&table)) queued_.push_back(&table);
  }
  has_filtered_table_ = std::ranges::any_of(tables_, &SyncedTable::is_filtered);
  CountBufferedBytes();
}

std::vector<database::Subscription> SyncedTables::Subscribe() {
  std::vector<database::Subscription> subscriptions;
  for (SyncedTable& table : tables_) {
    std::optional<database::Subscription> subscription = table.Subscribe();
    if (!subscription) continue;
    subscription->deliver = [this, &table](ChangeBatch batch) { Receive(table, std::move(batch)); };
    subscriptions.push_back(std::move(*subscription));
  }
  return subscriptions;
}

bool SyncedTables::has_queued_copy() const { return std::ranges::any_of(queued_, IsQueued); }

bool SyncedTables::StartQueuedCopy() {
  queued_.erase(queued_.begin(), std::ranges::find_if(queued_, IsQueued));
  if (queued_.empty()) return false;
  SyncedTable& table = *queued_.front();
  queued_.pop_front();
  Activate(table);
  table.StartCopy();
  return true;
}

void SyncedTables::Receive(SyncedTable& table, ChangeBatch batch) {
  if (held_) {
    held_bytes_ += MemoryOfBatch(batch);
    held_->emplace_back(&table, std::move(batch));
    return;
  }
  Activate(table);
  int64_t before = table.buffered_bytes();
  table.Receive(std::move(batch));
  buffered_bytes_ += table.buffered_bytes() - before;
  buffer_share_.Set(buffered_bytes_);
  if (table.must_flush()) StartFlush();
  FlushIfFull();
}

void SyncedTables::FlushIfFull() {
  if (flush_.valid() && flush_.ready()) AwaitFlush();
  if (buffered_bytes_ > buffer_share_.limit()) StartFlush();
}

// Flushes the tables that must, and then the largest ones until there is room again.
void SyncedTables::StartFlush() {
  AwaitFlush();
  int64_t limit = buffer_share_.limit();
  int64_t excess = buffered_bytes_ > limit ? buffered_bytes_ - (limit * 3 / 4) : 0;
  std::vector<SyncedTable*> largest(active_.begin(), active_.end());
  std::ranges::sort(largest, std::greater(), &SyncedTable::buffered_bytes);
  std::vector<lake::FileWork> work;
  bool must_wait = false;
  for (SyncedTable* table : largest) {
    if (table->buffered_bytes() == 0 || (excess <= 0 && !table->must_flush())) continue;
    excess -= table->buffered_bytes();
    must_wait |= table->must_flush_at_once();
    flushing_.push_back(table);
    work.push_back(table->PlanFlush());
  }
  flush_ = Async(Bound::kIo, [work = std::move(work)] mutable { return lake::RunFileWork(work); });
  CountBufferedBytes();
  if (must_wait) AwaitFlush();
}

void SyncedTables::AwaitFlush() {
  if (!flush_.valid()) return;
  std::vector<std::exception_ptr> failures = flush_.Get();
  std::vector<SyncedTable*> flushed = std::exchange(flushing_, {});
  for (auto [table, failure] : std::views::zip(flushed, failures)) table->HandleFailure(failure);
  CountBufferedBytes();
}

void SyncedTables::RunFileWork(const std::function<lake::FileWork(SyncedTable&)>& plan) {
  AwaitFlush();
  std::vector<lake::FileWork> work;
  work.reserve(active_.size());
  for (SyncedTable* table : active_) work.push_back(plan(*table));
  std::vector<std::exception_ptr> failures = lake::RunFileWork(work);
  for (auto [table, failure] : std::views::zip(active_, failures)) table->HandleFailure(failure);
}

void SyncedTables::NoteCommit() {
  ++commits_;
  for (SyncedTable* table : active_) {
    int64_t bytes = table->writer_bytes();
    if (bytes == 0 && !open_writers_.contains(table)) continue;
    OpenWriter& open = open_writers_[table];
    open_writer_bytes_ += bytes - open.bytes;
    open = {.last_commit = commits_, .bytes = bytes};
  }
  std::erase_if(active_, [](const SyncedTable* table) { return table->is_idle(); });
  if (open_writer_bytes_ > kOpenWriterBytes) CloseIdleWriters();
  CountBufferedBytes();
}

// Closes those that were used longest ago. The largest writer is not counted, because a table with
// very many files would otherwise be read again for most of its commits.
void SyncedTables::CloseIdleWriters() {
  std::vector<std::pair<SyncedTable*, OpenWriter>> writers(open_writers_.begin(),
                                                           open_writers_.end());
  auto largest =
      std::ranges::max_element(writers, {}, [](const auto& open) { return open.second.bytes; });
  int64_t limit = kOpenWriterBytes + largest->second.bytes;
  writers.erase(largest);
  std::ranges::sort(writers, {}, [](const auto& open) { return open.second.last_commit; });
  for (const auto& [table, open] : writers) {
    if (open_writer_bytes_ <= limit || open.last_commit == commits_) return;
    table->CloseWriter();
    open_writer_bytes_ -= open.bytes;
    open_writers_.erase(table);
  }
}

void SyncedTables::HoldChanges() {
  held_.emplace();
  held_bytes_ = 0;
  most_held_bytes_ = std::min(buffer_share_.limit(), kPendingChangeBytes);
}

void SyncedTables::ReleaseChanges() {
  auto held = std::exchange(held_, std::nullopt).value_or(decltype(held_)::value_type());
  for (auto& [table, batch] : held) Receive(*table, std::move(batch));
}

void SyncedTables::CountBufferedBytes() {
  buffered_bytes_ = 0;
  for (const SyncedTable* table : active_) buffered_bytes_ += table->buffered_bytes();
  buffer_share_.Set(buffered_bytes_);
}

}  // namespace tarn::pipelines
