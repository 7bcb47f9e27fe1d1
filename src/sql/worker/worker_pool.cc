#include "sql/worker/worker_pool.h"

#include <atomic>
#include <format>

#include "core/log.h"
#include "core/text.h"
#include "sql/worker/cpu_turns.h"
#include "sql/worker/worker.h"
#include "sql/worker/worker_channel.h"

namespace tarn::sql {
namespace {

constexpr Duration kMeasureInterval{5};
constexpr Duration kIdleInterval{1000};
constexpr Duration kTimeSlice{50};
// A statement takes turns on the cores only once it has run for this long.
constexpr Duration kShortStatement{100};

std::atomic<WorkerPool*> current_pool = nullptr;

}  // namespace

void WorkerPool::Worker::Measure() {
  if (!usage || gone) return;
  int64_t resident = usage->memory().resident;
  gone = resident == 0;
  // The pages that the worker has copied from the zygote, and its page tables, are not in the
  // difference.
  claim.measured = gone ? 0 : std::max<int64_t>(resident - inherited_bytes, 0) + (2 * kMegabyte);
  if (gone) claim.busy = false;
}

void WorkerPool::Worker::Signal(int number) const {
  if (id != 0 && !gone) kill(id, number);
}

void WorkerPool::Worker::Obey() {
  if (claim.ending != Ending::kNone) {
    Signal(SIGKILL);
    gone = true;
  }
  bool stops = claim.waiting || (!has_turn && !claim.finishing && !claim.cancelled);
  if (id != 0 && std::exchange(stopped, stops) != stops) Signal(stops ? SIGSTOP : SIGCONT);
  if (claim.should_shrink && !std::exchange(shrunk, true)) Signal(kShrinkSignal);
  if (!claim.waiting) granted.notify_one();
}

WorkerPool::WorkerPool(const Limits& limits) {
  Reconfigure(limits);
  WorkerPool* none = nullptr;
  Invariant(current_pool.compare_exchange_strong(none, this), "a process has one worker pool");
  watcher_ = std::jthread(std::bind_front(&WorkerPool::Watch, this));
}

WorkerPool::~WorkerPool() { current_pool = nullptr; }

WorkerPool* WorkerPool::Current() { return current_pool; }

void WorkerPool::Prepare() {
  std::scoped_lock lock(zygote_mutex_);
  if (!zygote_) zygote_ = std::make_shared<Zygote>();
}

void WorkerPool::Reconfigure(const Limits& limits) {
  std::scoped_lock lock(mutex_);
  if (std::exchange(configured_, limits) == limits) return;
  Limits fitted = ForWorkers(limits, ThisMachine());
  fitted_ = fitted;
  budget_.SetLimits(fitted.total_memory_bytes, HardLimit(fitted), fitted.memory_wait);
  Decide();
  if (limits.total_memory_bytes != 0 && fitted.total_memory_bytes > limits.total_memory_bytes)
    LogWarning(std::format("`sql.total_memory` is too small for one statement, and is raised to {}",
                           FormatBytes(fitted.total_memory_bytes)));
  if (fitted.memory_bytes < limits.memory_bytes)
    LogWarning(
        std::format("`sql.memory_limit` is lowered to {}, to fit `sql.total_memory`, which is {}\n"
                    "  Set `sql.total_memory` to about twice `sql.memory_limit`.",
                    FormatBytes(fitted.memory_bytes), FormatBytes(fitted.total_memory_bytes)));
}

Limits WorkerPool::limits() {
  std::scoped_lock lock(mutex_);
  return fitted_;
}

WorkerPool::Statistics WorkerPool::statistics() {
  std::scoped_lock lock(mutex_);
  Statistics counts{.total_bytes = budget_.total(), .ended = ended_};
  for (const Worker& worker : workers_) {
    if (worker.gone) continue;
    if (worker.claim.busy) ++(worker.claim.waiting ? counts.waiting : counts.running);
    if (worker.id == 0) continue;
    ++counts.workers;
    counts.used_bytes += worker.claim.used();
  }
  return counts;
}

void WorkerPool::Watch(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    SteadyClock::time_point now = SteadyClock::now();
    bool slice_ends = now - last_slice_ >= kTimeSlice;
    for (Worker& worker : workers_) {
      if (slice_ends || (worker.claim.busy && !worker.stopped)) worker.Measure();
      if (worker.claim.busy) last_statement_ = now;
    }
    if (slice_ends) ShareCores();
    Decide();
    // It stays alert between statements, so that a short one need not wake it.
    bool closely = watches_closely_ = now - last_statement_ < kIdleInterval;
    statement_began_.wait_for(lock, stop, closely ? kMeasureInterval : kIdleInterval,
                              [&] { return watches_closely_ != closely; });
  }
}

void WorkerPool::Decide() {
  budget_.Decide(SteadyClock::now());
  for (Worker& worker : workers_) {
    worker.Obey();
    CountEnd(worker);
  }
}

void WorkerPool::CountEnd(Worker& worker) {
  if (worker.gone && worker.claim.ending != Ending::kEvicted &&
      !std::exchange(worker.counted, true))
    ++ended_;
}

void WorkerPool::ShareCores() {
  SteadyClock::time_point now = SteadyClock::now();
  auto slice = std::chrono::duration_cast<Duration>(now - std::exchange(last_slice_, now));
  std::vector<Worker*> sharing;
  for (Worker& worker : workers_) {
    const Claim& claim = worker.claim;
    worker.has_turn = true;
    if (!claim.busy || claim.waiting || !worker.usage || worker.gone) continue;
    if (!worker.stopped) {
      worker.ran += std::min(slice, std::chrono::duration_cast<Duration>(now - claim.began));
      worker.last_ran = now;
    }
    // The holder of the reserve always runs, since others wait for it to end.
    if (worker.ran >= kShortStatement && claim.priority != Priority::kIngestion &&
        &claim != budget_.reserve_holder())
      sharing.push_back(&worker);
  }
  if (sharing.size() <= 2) return;
  std::vector<CpuDemand> demands;
  for (Worker* worker : sharing) {
    if (!worker->stopped) worker->runnable_threads = worker->usage->runnable_threads();
    demands.push_back(
        {worker->claim.user, worker->runnable_threads, worker->ran, worker->last_ran});
  }
  std::vector<bool> runs = ChooseRunning(demands, ThisMachine().cores);
  for (size_t at = 0; at < sharing.size(); ++at) sharing[at]->has_turn = runs[at];
}

}  // namespace tarn::sql
