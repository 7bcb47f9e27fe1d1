// Stores webhook events durably between their receipt and their commit to the lake.
#pragma once

#include <string>
#include <vector>

#include "state/catalog.h"

namespace tarn::state {

// Marks a line that holds the key of a row to delete, instead of an event.
inline constexpr char kDeletionMark = '-';

// Events that were received together.
struct EventBatch {
  // The byte offset of the batch's end. Offsets restart at 0 once the inbox is empty.
  int64_t position = 0;
  int64_t received_micros = 0;
  std::string hashed;  // Says which fields were hashed on receipt.
  std::string events;  // One event on each line.
};

// The events that a pipeline has acknowledged, and has yet to commit to the lake.
class Inbox {
 public:
  Inbox(Catalog& catalog, std::string pipeline)
      : database_(catalog.database()), pipeline_(std::move(pipeline)) {}

  // Appends the batch. The inbox assigns its position.
  void Add(const EventBatch& event_batch);
  // Replaces the events of the batch at that position. The batch's positions do not change.
  void Replace(const EventBatch& event_batch);
  // The first batch that ends after `position`.
  std::optional<EventBatch> Next(int64_t position);
  int64_t End();
  // When the newest batch was received, even if it has since been drained. 0 if there was none.
  int64_t LastReceived();
  int64_t Backlog();
  void Drain(int64_t position);

 private:
  db::Database& database_;
  std::string pipeline_;
};

}  // namespace tarn::state
