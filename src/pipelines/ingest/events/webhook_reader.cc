#include <format>

#include "core/text.h"
#include "formats/inference/inference.h"
#include "pipelines/ingest/events/inbox_events.h"
#include "pipelines/ingest/privacy/stored_concealment.h"
#include "pipelines/ingest/source_reader.h"
#include "state/runs/seen_ids.h"
#include "state/runs/webhook_inbox.h"

namespace tarn::pipelines {
namespace {

arrow::ArrayVector Receipts(const Records& records) {
  arrow::TimestampBuilder builder(Evidence{.kinds = kTimestampTz}.Type(),
                                  arrow::default_memory_pool());
  Check(builder.AppendValues(records.lines));
  return {Unwrap(builder.Finish())};
}

// Loads a webhook's events from the inbox. A record's line number holds the time of its receipt. An
// acknowledged event can no longer be refused, so one that the table cannot take goes to the
// rejects.
class WebhookReader final : public SourceReader {
 public:
  explicit WebhookReader(IngestSession& session)
      : session_(session),
        source_(session.options().ingest->table),
        inbox_(session.lake().catalog(), session.options().name) {}

  void Poll() override {
    position_ = 0;
    end_ = inbox_.End();
    if (session_.Takes(source_) && !session_.Exists(source_)) session_.Table(source_).Add({});
  }

  void Read(const CommitPoint& may_commit) override {
    for (; position_ < end_ && session_.Takes(source_); may_commit(false)) {
      session_.Tick({.activity = "reading events",
                     .fraction = static_cast<double>(position_) / static_cast<double>(end_)});
      // One EventBatch may span several record batches, so a failure within it must abandon the
      // whole commit.
      ReadInto(session_.Table(source_));
    }
    // The events of a paused or failed table may wait a long time, so their private fields are
    // concealed now.
    if (!session_.Takes(source_))
      concealed_ = ConcealInbox(session_.lake().catalog(), session_.options(), concealed_);
  }

  void Acknowledge() override {
    inbox_.Drain(position_);
    if (position_ >= end_) position_ = end_ = 0;
    Duration keep = SourceOf<webhook::Options>(session_.options())->keep_ids;
    SweepIds(session_.lake().catalog(), session_.options().name, keep, NowMicros());
  }

 private:
  // Reads whole EventBatches, as long as the same fields were hashed in each and they add up to
  // about one record batch at most.
  void ReadInto(InferredTable& table) {
    std::optional<state::EventBatch> event_batch = inbox_.Next(position_);
    std::string hashed = Required(event_batch).hashed;
    TableRules rules = table.rules();
    rules.policy = rules.policy.After(ParseHashed(hashed));
    std::function<const Secret&()> key = std::bind_front(&WebhookReader::Key, this);
    JsonRecords batch(rules.Packer(), table.DataColumns());
    for (int64_t until = std::min(end_, position_ + kBatchBytes);
         event_batch && event_batch->hashed == hashed && position_ < until;
         event_batch = inbox_.Next(position_)) {
      for (auto event : std::views::split(event_batch->events, '\n')) {
        if (batch.full()) WriteRows(batch.Take(), rules, table);
        if (event.empty()) continue;
        InboxLine line = ParseInboxLine(std::string_view(event), key);
        rules.policy.NoteMatches(line.matched);
        if (line.is_deletion) WriteRows(batch.Take(), rules, table);
        batch.Add(line.json, event_batch->received_micros);
        if (line.is_deletion)
          WriteRows(batch.Take(), rules, table, {.operations = {Operation::kDelete}});
      }
      position_ = event_batch->position;
    }
    WriteRows(batch.Take(), rules, table);
  }

  const Secret& Key() {
    if (key_.empty()) key_ = EnsureInboxKey(session_.lake().catalog());
    return key_;
  }

  void WriteRows(Records records, const TableRules& rules, InferredTable& table,
                 const Edits& edits = {}) {
    rules.Prepare(records);
    Infer(records);
    rules.AddOwn(records, Receipts(records));
    table.Add(records, edits);
    if (!records.rejects.empty()) AddRejects(records, session_.Rejects(source_), Receipts);
  }

  IngestSession& session_;
  const std::string& source_;
  state::Inbox inbox_;
  Secret key_;
  int64_t position_ = 0;
  int64_t end_ = 0;
  int64_t concealed_ = 0;  // The position up to which waiting events have been concealed.
};

}  // namespace

std::unique_ptr<SourceReader> OpenWebhookReader(IngestSession& session) {
  return std::make_unique<WebhookReader>(session);
}

SyncPreview PreviewWebhook(lake::Lake& lake, const ConnectionOptions& options) {
  int64_t bytes = state::Inbox(lake.catalog(), options.name).Backlog();
  return {{options.ingest->table, "events that wait: " + FormatBytes(bytes)}};
}

}  // namespace tarn::pipelines
