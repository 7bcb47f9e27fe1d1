#include "state/runs/webhook_inbox.h"

namespace tarn::state {

void Inbox::Add(const EventBatch& event_batch) {
  int64_t start = End();
  database_.Run("INSERT INTO inbox VALUES (?, ?, ?, ?, ?, ?)",
                {pipeline_, start, start + std::ssize(event_batch.events),
                 event_batch.received_micros, event_batch.hashed, event_batch.events});
}

void Inbox::Replace(const EventBatch& event_batch) {
  database_.Run("UPDATE inbox SET hashed = ?, events = ? WHERE pipeline = ? AND position = ?",
                {event_batch.hashed, event_batch.events, pipeline_, event_batch.position});
}

std::optional<EventBatch> Inbox::Next(int64_t position) {
  auto rows = database_.Run(
      "SELECT position, received_at, hashed, events FROM inbox WHERE pipeline = ? AND position > ? "
      "ORDER BY position LIMIT 1",
      {pipeline_, position});
  if (rows.empty()) return std::nullopt;
  const db::Row& row = rows.front();
  return EventBatch{.position = row.Integer(0),
                    .received_micros = row.Integer(1),
                    .hashed = row.Text(2),
                    .events = row.Text(3)};
}

int64_t Inbox::End() {
  return database_.Run("SELECT max(position) FROM inbox WHERE pipeline = ?", {pipeline_})
      .front()
      .Integer(0);
}

int64_t Inbox::LastReceived() {
  auto last = database_.Run(
      "SELECT coalesce((SELECT received_at FROM inbox WHERE pipeline = ?1 ORDER BY position DESC "
      "LIMIT 1), (SELECT CAST(value AS BIGINT) FROM settings WHERE name = 'drained/' || ?1))",
      {pipeline_});
  return last.front().Integer(0);
}

int64_t Inbox::Backlog() {
  auto first = database_.Run("SELECT start FROM inbox WHERE pipeline = ? ORDER BY position LIMIT 1",
                             {pipeline_});
  return first.empty() ? 0 : std::max<int64_t>(0, End() - first.front().Integer(0));
}

void Inbox::Drain(int64_t position) {
  // For a restore, which must tell the ids of events in the lake from those that it has lost.
  database_.Run(
      "INSERT INTO settings SELECT 'drained/' || ?1, CAST(received_at AS TEXT) FROM inbox WHERE "
      "pipeline = ?1 AND position <= ?2 ORDER BY position DESC LIMIT 1 ON CONFLICT (name) DO "
      "UPDATE SET value = excluded.value",
      {pipeline_, position});
  database_.Run("DELETE FROM inbox WHERE pipeline = ? AND position <= ?", {pipeline_, position});
}

}  // namespace tarn::state
