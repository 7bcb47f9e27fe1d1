#include "service/webhooks/inbox_writer.h"

#include <sys/stat.h>

#include "core/error.h"
#include "service/webhooks/erased_events.h"
#include "state/runs/webhook_inbox.h"

namespace tarn::service {
namespace {

// Batches are kept small, since each is read whole.
constexpr size_t kEventBatchBytes = 1 << 20;

// The inode of the state database's file, or 0 if there is none.
uint64_t IdentifyFile(const state::StateAddress& state) {
  struct stat status{};
  return !state.is_shared() && stat(state.path.c_str(), &status) == 0 ? status.st_ino : 0;
}

void AddIds(const Delivery& delivery, std::vector<std::string>& ids) {
  if (!delivery.id.empty()) ids.push_back(delivery.id);
  for (const Delivery::Event& event : delivery.events) {
    if (!event.id.empty()) ids.push_back(event.id);
  }
}

}  // namespace

InboxWriter::InboxWriter(const lake::LakeOptions& options)
    : lake_(options, state::Access::kWrite),
      catalog_(options.state, state::Access::kWrite),
      state_file_(IdentifyFile(options.state)),
      thread_(std::bind_front(&InboxWriter::Run, this)) {}

std::optional<int64_t> InboxWriter::Store(const Delivery& delivery) {
  std::unique_lock lock(mutex_);
  std::future<std::optional<int64_t>> answer = waiting_.emplace_back(&delivery).answer.get_future();
  bool is_first = waiting_.size() == 1;
  lock.unlock();
  if (is_first) arrived_.notify_one();
  return answer.get();
}

void InboxWriter::Run(const std::stop_token& stop) {
  for (;;) {
    std::unique_lock lock(mutex_);
    if (!arrived_.wait(lock, stop, [&] { return !waiting_.empty(); })) return;
    std::vector<Waiter> group = std::exchange(waiting_, {});
    lock.unlock();
    std::optional<Error> failure;
    try {
      if (IdentifyFile(catalog_.address()) != state_file_)
        throw Error(ErrorKind::kNotFound, "the state database has been removed or replaced",
                    "Stop `tarn serve`, and run `tarn restore`.");
      lake_.ClaimStorage();  // Checked first, so that a refused request has stored nothing.
      catalog_.database().Transact([&] { Write(group); });
    } catch (...) {
      failure = CurrentError();
      seen_ids_.Reset();
    }
    for (Waiter& waiter : group) {
      if (failure) waiter.answer.set_exception(std::make_exception_ptr(*failure));
      if (!failure) waiter.answer.set_value(waiter.stored);
    }
  }
}

void InboxWriter::Write(std::span<Waiter> group) {
  auto pipeline = [](const Waiter& waiter) -> const auto& { return waiter.delivery->pipeline; };
  std::ranges::stable_sort(group, {}, pipeline);
  for (auto waiters : group | std::views::chunk_by([&](const Waiter& a, const Waiter& b) {
                        return pipeline(a) == pipeline(b);
                      }))
    WritePipeline(waiters);
  seen_ids_.IndexSome();
}

void InboxWriter::WritePipeline(std::span<Waiter> waiters) {
  const Delivery& first = *waiters.front().delivery;
  state::Inbox inbox(catalog_, first.pipeline);
  if (inbox.Backlog() >= first.max_backlog) return;
  // Loaded within the transaction, so that no erasure can be recorded before the commit.
  ErasedEvents erased(lake_, first.pipeline);

  std::vector<std::string> ids;
  for (const Waiter& waiter : waiters) AddIds(*waiter.delivery, ids);
  std::unordered_set<std::string> seen =
      seen_ids_.Find(first.pipeline, ids, NowMicros() - (first.keep_ids.count() * kMicrosPerMilli));
  std::vector<std::string> new_ids;
  auto is_new = [&](const std::string& id) {
    if (id.empty()) return true;
    if (!seen.insert(id).second) return false;
    new_ids.push_back(id);
    return true;
  };

  // A restore uses these times to tell which ids belong to events that have reached the lake. So
  // they must increase, whichever node's clock they come from.
  state::EventBatch event_batch{.received_micros = std::max(NowMicros(), inbox.LastReceived() + 1),
                                .hashed = first.hashed};
  auto store_batch = [&] {
    seen_ids_.Record(first.pipeline, std::exchange(new_ids, {}), event_batch.received_micros);
    if (!event_batch.events.empty()) inbox.Add(event_batch);
    ++event_batch.received_micros;
    event_batch.events.clear();
  };
  for (Waiter& waiter : waiters) {
    int64_t& stored = waiter.stored.emplace(0);
    if (!is_new(waiter.delivery->id)) continue;
    for (const Delivery::Event& event : waiter.delivery->events) {
      if (!is_new(event.id)) continue;
      ++stored;
      std::optional<std::string> line = erased.Admit(event.json);
      if (!line) continue;
      if (waiter.delivery->seal) line = waiter.delivery->seal(*line);
      event_batch.events.append(*line).push_back('\n');
      if (event_batch.events.size() >= kEventBatchBytes) store_batch();
    }
  }
  store_batch();
}

}  // namespace tarn::service
