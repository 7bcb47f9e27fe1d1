#pragma once

#include <condition_variable>
#include <functional>
#include <future>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "lake/table/lake.h"
#include "state/runs/seen_ids.h"

namespace tarn::service {

// The events of one request.
struct Delivery {
  struct Event {
    std::string id;  // May be empty, as may the delivery's own id.
    std::string json;
  };

  std::string pipeline;
  std::string hashed;  // See state::EventBatch.
  int64_t max_backlog = 0;
  Duration keep_ids{0};
  std::string id;
  std::vector<Event> events;
  // If set, the writer's thread passes each line through it, just before the line is stored.
  std::function<std::string(const std::string& line)> seal;
};

// Stores webhook deliveries in the inbox, with one group commit for all that arrived during the
// previous commit. Safe to share between threads.
class InboxWriter {
 public:
  explicit InboxWriter(const lake::LakeOptions& options);

  // Returns the number of new events once they are durable, or nothing if the inbox is full. Throws
  // unless the state database is the lake's current one, since events in any other would never
  // reach the lake.
  std::optional<int64_t> Store(const Delivery& delivery);

 private:
  struct Waiter {
    const Delivery* delivery = nullptr;
    std::optional<int64_t> stored;
    std::promise<std::optional<int64_t>> answer;
  };

  void Run(const std::stop_token& stop);
  void Write(std::span<Waiter> group);
  void WritePipeline(std::span<Waiter> waiters);

  lake::Lake lake_;
  state::Catalog catalog_;  // A separate connection, whose commits do not wait for the journal.
  state::SeenIds seen_ids_{catalog_};
  uint64_t state_file_;
  std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::vector<Waiter> waiting_;
  std::jthread thread_;
};

}  // namespace tarn::service
