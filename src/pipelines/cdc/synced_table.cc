#include "pipelines/cdc/synced_table.h"

#include <algorithm>
#include <format>

#include "core/crypto.h"
#include "core/limits.h"
#include "core/log.h"
#include "core/text.h"
#include "pipelines/privacy/erased_rows.h"
#include "pipelines/privacy/sealed_keys.h"
#include "pipelines/privacy/view_rows.h"
#include "state/age_clock.h"

namespace tarn::pipelines {
namespace {

// Arrow's objects and padding, which outweigh the values in a batch of a few rows.
constexpr int64_t kArrayOverheadBytes = 640;

std::string DropDigest(const ConnectionOptions& options, const TableState& state) {
  return ToHex(Sha256(DropCondition(options.Table(state.source).expectations)));
}

}  // namespace

int64_t MemoryOfBatch(const ChangeBatch& batch) {
  return ByteSize(*batch.rows) + (batch.rows->num_columns() * kArrayOverheadBytes) +
         static_cast<int64_t>(std::span(batch.transactions).size_bytes() +
                              std::span(batch.unchanged).size_bytes());
}

SyncedTable::SyncedTable(const SyncContext& context, TablePlan plan, std::unique_ptr<CopyJob> job)
    : context_(context), plan_(std::move(plan)), job_(std::move(job)) {
  if (job_ && (!state().copy || state().copy->id != job_->id())) job_.reset();
}

bool SyncedTable::is_idle() const {
  // A commit forgets `former`, or stops a dropped table, once the stream has come far enough.
  bool awaits_position = state().former || (plan_.dropped && state().status == Status::kStreaming);
  return !job_ && !must_copy_ && !has_unchecked_value_ && !plan_.error && !awaits_position;
}

CopyPhase SyncedTable::copy_phase() const {
  if (!state().copy) return CopyPhase::kNone;
  return job_ ? job_->phase() : CopyPhase::kQueued;
}

void SyncedTable::Begin(const database::Position& target) {
  TableState& state = plan_.state;
  target_ = target;
  // A table that does not exist yet cannot be purged, so its pin can wait. Taking a lock is slow
  // while thousands are held.
  if (state.copy && (state.LastMapping() || job_))
    folder_pin_ = context_.lake.catalog().locks().Pin(state.location);
  if (state.former && state.former_until == database::Position()) state.former_until = target;
  if (state.copy || state.status == Status::kStreaming || plan_.reshape_now)
    erased_ = PrepareErasureFilter(context_.lake, context_.options.name, state);
  if (!state.mapping || (!plan_.reshape_now && !plan_.renamed && !plan_.removes_view_rows)) return;
  // The state already describes the table after this change, so it must not be committed if the
  // change fails.
  lake::TableUpdate update = OpenUpdate();
  if (plan_.removes_view_rows) RemoveViewRows(context_.lake, state, update);
  if (plan_.reshape_now) {
    lake::Reshape(update, *plan_.reshape_now);
    state.cleanup.purge_values |= plan_.reshape_now->purge;
  }
  reshaped_ = std::move(update);
}

std::optional<database::Subscription> SyncedTable::Subscribe() {
  const TableState& state = plan_.state;
  if (!plan_.table || !plan_.table->streamed || (!state.copy && state.status != Status::kStreaming))
    return std::nullopt;
  database::Subscription subscription{
      .table = *plan_.table,
      .projection = Projection(state.copy ? state.copy->mapping : Required(state.mapping)),
      .former = state.copy ? state.shape : state.former};
  // Unchecked values are detected here instead of in the source, so that they stop only this table.
  if (!plan_.unchecked_columns.empty()) unchecked_ = subscription.projection;
  subscription.projection.unchecked.clear();
  return subscription;
}

void SyncedTable::Receive(ChangeBatch batch) {
  has_unchecked_value_ |= unchecked_ && unchecked_->HasUncheckedValue(*batch.rows);
  if (!has_unchecked_value_) RunStep([&] { Keep(std::move(batch)); });
}

bool SyncedTable::IsOutdated(const std::optional<TablesById>& now) const {
  if (!plan_.table || (!state().copy && state().status != Status::kStreaming)) return false;
  if (has_unchecked_value_) return true;
  if (!now || plan_.dropped || (!plan_.table->streamed && !must_copy_)) return false;
  auto table = now->find(plan_.table->id);
  return table == now->end() || !IsUnchanged(*plan_.table, table->second);
}

bool SyncedTable::must_flush() const {
  return buffer_.has_gap || buffer_.bytes_to_apply() >= kPendingChangeBytes;
}

// A gap makes the flush fail, and then all that was read after it is read again. Only a very large
// row overfills the buffer, and the next one must not be in memory at the same time.
bool SyncedTable::must_flush_at_once() const {
  return buffer_.has_gap || buffer_.bytes >= kPendingChangeBytes * 3 / 2;
}

lake::FileWork SyncedTable::PlanWrite(bool finishes) {
  Buffer buffer = std::exchange(buffer_, {});
  lake::FileWork work;
  RunStep([&] {
    std::function<void()> open;
    if (!writer_->has_value()) {
      open = [writer = writer_, load = context_.lifecycle.PlanOpen(state()),
              &files = context_.lake.files(), target = state().target,
              layout = Required(state().mapping).layout, is_filtered = is_filtered()] {
        lake::TableUpdate update(files, load());
        update.Rename(target);
        lake::TableWriter& opened = writer->emplace(std::move(update), layout);
        if (is_filtered) opened.ExpectFilteredChanges();
      };
    }
    // The writer moves to the table's newest version if it has not looked up keys yet. Another
    // engine's commit before that point then causes no conflict.
    std::optional<state::TableEntry> newer;
    if (!open && !writer().has_folded()) newer = context_.lake.PlanRefresh(writer().update());
    work = [slot = writer_, open = std::move(open), newer = std::move(newer),
            buffer = std::move(buffer), &memory = context_.write_memory, finishes] mutable {
      if (open) open();
      lake::TableWriter& writer = slot->value();
      if (newer) writer.update().Rebase(*newer);
      MemoryReservation reserved =
          memory.Reserve(lake::MemoryToApply(writer.update().table(), buffer.bytes_to_apply()));
      for (ChangeBatch& batch : buffer.batches) writer.Apply(std::move(batch));
      writer.Flush();
      if (finishes) writer.Finish();
    };
  });
  return work;
}

void SyncedTable::HandleFailure(const std::exception_ptr& failure) {
  if (failure) RunStep([&] { std::rethrow_exception(failure); });
}

int64_t SyncedTable::writer_bytes() const {
  return writer_->has_value() ? lake::MemoryOfMetadata(writer().update().table()) : 0;
}

void SyncedTable::StartCopy() {
  RunStep([&] {
    const CopyState& copy = Required(state().copy);
    if (!folder_pin_) folder_pin_ = context_.lake.catalog().locks().Pin(state().location);
    const lake::Layout& layout = copy.mapping.layout;
    std::string folder = state().HiddenFolder() + "/" + copy.id;
    CopyRequest request{.table_id = state().id,
                        .source = &context_.source,
                        .table = Required(plan_.table),
                        .projection = Projection(copy.mapping),
                        .layout = reuses_copy_files() ? layout : BareLayout(layout),
                        .erased = erased_,
                        .folder_pin = folder_pin_,
                        .data_folder = reuses_copy_files() ? state().location + "/data" : folder,
                        .list_folder = folder,
                        .chunk_bytes = context_.options.source.chunk_bytes,
                        .finished = copy.chunks};
    // Rows that earlier expectations dropped may pass the new ones, and an incremental poll would
    // not read them.
    bool must_check_again =
        state().dropped_rows > 0 && state().drop_digest != DropDigest(context_.options, state());
    if (state().watermark && copy.chunks.empty() && !must_check_again) {
      request.layout = layout;
      request.layout.properties = {};
      request.since = state().watermark;
      request.visible = OpenUpdate();
      request.dropped_rows = state().dropped_rows;
    }
    job_ = std::make_unique<CopyJob>(copy.id, context_.lake.files(), context_.workers,
                                     std::move(request));
  });
}

void SyncedTable::PollCopy() {
  if (job_) RunStep([&] { job_->Poll(); });
}

void SyncedTable::MergeCopyIfLogged(const database::Position& position) {
  if (copy_phase() != CopyPhase::kAwaitingLog || position < job_->snapshot().upper_bound() || log_)
    return;
  RunStep([&] {
    const CopyState& copy = Required(state().copy);
    const std::optional<lake::TableUpdate>& polled = job_->copy().visible();
    int64_t cutoff_millis = 0;
    if (const auto& retention = copy.mapping.layout.properties.retention) {
      state::AgeClock clock(context_.lake.catalog(), context_.lake.history().keep_history);
      cutoff_millis = clock.Cutoff(Duration(retention->millis));
    }
    job_->StartMerge({.update = polled ? *polled : OpenUpdate(),
                      .layout = copy.mapping.layout,
                      .reshaping = plan_.reshape_later,
                      .discard_history = state().discard_history,
                      .reuse_files = reuses_copy_files(),
                      .is_poll = state().status == Status::kPolled,
                      .log_continues = copy.log_continues,
                      .is_filtered = is_filtered(),
                      .exclusion = PlanExclusion(state(), context_.source),
                      .retention_cutoff_millis = cutoff_millis,
                      .log = copy.log});
  });
}

bool SyncedTable::AwaitsCommit(const database::Position& position) const {
  if (copy_phase() <= CopyPhase::kReading || position < job_->snapshot().upper_bound())
    return false;
  return copy_phase() == CopyPhase::kMerged || (copy_phase() == CopyPhase::kAwaitingLog && log_);
}

bool SyncedTable::HasRowsToCommit(const database::Position& position) const {
  return written_ || (AwaitsCommit(position) && copy_phase() == CopyPhase::kMerged);
}

lake::FileWork SyncedTable::PlanPrepare() {
  return written_ ? PlanWrite(/*finishes=*/true) : nullptr;
}

void SyncedTable::RequireNewCopy(const std::string& reason) {
  DiscardUncommitted(Status::kCopying, reason);
  must_copy_ = reason;
}

lake::FileWork SyncedTable::PlanStage(const database::Position& position,
                                      lake::Transaction& transaction) {
  TableState& state = plan_.state;
  state::KeyHashes learned = erased_.TakeLearned();
  // The copy may have read an erased row under its new key.
  if (state.copy && !learned.empty() && !must_copy_)
    must_copy_ = "the key of an erased row has changed";
  transaction.Remember(state.id, learned);
  if (!state.copy || must_copy_) return nullptr;
  if (job_) state.copy->chunks = job_->copy().finished();
  if (AwaitsCommit(position) && copy_phase() == CopyPhase::kMerged) finished_job_ = std::move(job_);
  if (!log_ && !finished_job_) return nullptr;
  return [this, &log = state.copy->log] {
    if (log_) log.push_back(log_->Close());
    log_.reset();
    if (!finished_job_) return;
    MemoryReservation reserved =
        context_.write_memory.Reserve(log.empty() ? lake::kSmallWriteBytes : kPendingChangeBytes);
    MergedCopy merged = finished_job_->FinishMerge(context_.lake.files().storage, log);
    has_excluded_rows_ = merged.excluded_rows;
    writer_->emplace(std::move(merged.writer)).Finish();
  };
}

void SyncedTable::Stage(lake::Transaction& transaction) {
  if (reshaped_) {
    reshaped_->activity() = {};
    transaction.Enqueue(*reshaped_);
  }
  RunStep([&] {
    if (finished_job_) return StageCopy(transaction);
    if (!std::exchange(written_, false)) return;
    if (writer().has_skipped()) {
      context_.lifecycle.LogOnce(
          LogWarning,
          state().source +
              ": rows that were deleted in the lake stay deleted, because their updates "
              "leave out large values. `tarn resync` brings all deleted rows back");
    }
    AddToCommit(writer().update(), transaction);
  });
}

SyncedTable::Counts SyncedTable::FinishStage(const database::Position& position) {
  TableState& state = plan_.state;
  reshaped_.reset();
  if (must_copy_) RequireNewCopy(std::string(*must_copy_));
  if (plan_.dropped && position >= target_ && state.status == Status::kStreaming)
    state.Enter(Status::kDropped, plan_.reason);
  if (state.former && position >= state.former_until) state.former.reset();
  return std::exchange(counts_, {});
}

void SyncedTable::RunStep(const std::function<void()>& step) {
  if (must_copy_) return;
  try {
    step();
  } catch (const lake::CommitConflict&) {
    throw;
  } catch (...) {
    Error error = CurrentError();
    // A drop or an erasure would explain missing files.
    context_.lifecycle.RequireCurrent(state());
    if (error.kind() == ErrorKind::kConflict) {
      must_copy_ = error.what();
      job_.reset();
      return;
    }
    if (error.retryable()) throw error.Within(state().source);
    DiscardUncommitted(Status::kFailed, error.Describe());
    plan_.error = error;
  }
}

void SyncedTable::Keep(ChangeBatch batch) {
  const TableState& state = plan_.state;
  counts_.changes += batch.size() - std::ranges::count(batch.operations, Operation::kBefore);
  if (!erased_.Apply(batch)) return;
  if (state.copy) {
    if (!log_) {
      log_.emplace(
          context_.lake.files().storage,
          std::format("{}/{}/{}.arrow", state.HiddenFolder(), state.copy->id, RandomUuid()),
          batch.rows->schema());
    }
    if (SealsOldKeys(state.copy->shape, erased_)) batch = SealOldKeys(std::move(batch));
    log_->Append(batch);
  } else if (state.status == Status::kStreaming) {
    written_ = true;
    buffer_.bytes += MemoryOfBatch(batch);
    buffer_.rows += batch.size();
    buffer_.has_gap |= std::ranges::contains(batch.operations, Operation::kGap);
    buffer_.batches.push_back(std::move(batch));
  }
}

void SyncedTable::StageCopy(lake::Transaction& transaction) {
  const TableState& state = plan_.state;
  lake::TableUpdate& update = writer().update();
  if (state.status != Status::kPolled)
    (state.LastMapping() ? update.activity().resync : update.activity().first_copy) =
        finished_job_->copy().rows();
  if (state.mapping && state.status != Status::kPolled) update.MarkDestructive(lake::kCauseResync);
  update.MarkIfTruncated();
  AddToCommit(update, transaction, std::bind_front(&SyncedTable::RecordCopy, this));
}

// The state changes only here, after every step that can fail.
void SyncedTable::RecordCopy(int64_t dropped_rows) {
  TableState& state = plan_.state;
  CopyState copy = Required(state.copy);
  std::unique_ptr<CopyJob> job = std::move(finished_job_);
  dropped_rows += job->copy().dropped_rows();
  const database::Table& table = Required(plan_.table);
  state.cleanup.purge_values |= has_excluded_rows_;
  state.cleanup.purge_history |= FilterWasReplaced(state);
  state.Enter(table.streamed ? Status::kStreaming : Status::kPolled, table.obstacle);
  state.copied_at = job->snapshot().micros();
  state.shape = copy.shape;
  state.SetMapping(copy.mapping);
  state.former.reset();
  if (!table.streamed && !table.key.empty() && table.has_row_versions)
    state.watermark = job->snapshot().watermark();
  state.dropped_rows = dropped_rows;
  state.drop_digest = dropped_rows > 0 ? DropDigest(context_.options, state) : "";
  state.discard_history = false;
  state.cleanup.purge_values |= plan_.reshape_later && plan_.reshape_later->purge;
  state.DropCopy();
  folder_pin_.reset();
  counts_.copied += job->copy().rows();
  counts_.finished_copy = true;
}

void SyncedTable::AddToCommit(lake::TableUpdate& update, lake::Transaction& transaction,
                              std::function<void(int64_t)> then) {
  TableLifecycle::Inspection found = context_.lifecycle.CheckExpectations(
      context_.options.Table(state().source).expectations, update);
  transaction.Enqueue(update, [this, found, then = std::move(then)](const auto& failure) {
    if (failure) return HandleFailure(failure);
    context_.lifecycle.CountViolations(state(), found);
    if (then) then(found.dropped_rows);
  });
}

void SyncedTable::DiscardUncommitted(Status status, std::string note) {
  job_.reset();
  finished_job_.reset();
  log_.reset();
  buffer_ = {};
  CloseWriter();
  written_ = false;
  counts_ = {};
  state().DropCopy();
  state().Enter(status, std::move(note));
}

// Whether the copy's files become the table's data files as they are. That needs a new table.
bool SyncedTable::reuses_copy_files() const { return !state().mapping; }

database::Projection SyncedTable::Projection(const Mapping& mapping) const {
  database::Projection projection = Project(mapping, context_.options.hash_salt);
  projection.unchecked = plan_.unchecked_columns;
  projection.on_rescued = [&lifecycle = context_.lifecycle,
                           source = state().source](const std::string& column) {
    lifecycle.LogOnce(LogWarning, std::format("{}: column {} has values that its type in the lake "
                                              "cannot hold; their exact text is in {}",
                                              source, column, kRescuedColumn));
  };
  return projection;
}

lake::TableUpdate SyncedTable::OpenUpdate() const {
  lake::TableUpdate update(context_.lake.files(), context_.lifecycle.Open(state()));
  update.Rename(state().target);
  return update;
}

}  // namespace tarn::pipelines
