#include "core/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <csignal>
#include <list>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>
#include <vector>

#include "core/machine.h"

namespace tarn {

// The mutex of the job's lane guards all but `run`.
struct PoolJob::State {
  std::move_only_function<void()> run;
  std::optional<std::list<State*>::iterator> queued;
  bool running = false;
  std::condition_variable ended;
};

namespace {

constexpr size_t kIoWidth = 64;
constexpr size_t kIoThreads = 4 * kIoWidth;
constexpr std::chrono::seconds kIdleThreadLife{5};

// The queue and the threads for one Bound. Threads start when needed, and end when idle.
class Lane {
 public:
  explicit Lane(size_t most_threads) : most_threads_(most_threads) {}

  void Add(PoolJob::State& job) {
    std::scoped_lock lock(mutex_);
    job.queued = queue_.insert(queue_.end(), &job);
    if (queue_.size() > idle_threads_ && threads_ < most_threads_) StartThread();
    has_work_.notify_one();
  }

  // Takes the job out of the queue. Returns false if it has started, once it has also ended.
  bool Withdraw(PoolJob::State& job) {
    std::unique_lock lock(mutex_);
    job.ended.wait(lock, [&] { return !job.running; });
    if (!job.queued) return false;
    queue_.erase(*job.queued);
    job.queued.reset();
    return true;
  }

 private:
  void StartThread() try {
    std::thread([this] { Serve(); }).detach();
    ++threads_;
    ++idle_threads_;
  } catch (const std::system_error&) {
    return;  // The system has no more threads. Whoever waits for the job will run it.
  }

  void Serve() {
    // A command may later block these in its own threads, in order to wait for them.
    sigset_t stop_signals;
    sigemptyset(&stop_signals);
    for (int signal : {SIGINT, SIGTERM}) sigaddset(&stop_signals, signal);
    pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);

    std::unique_lock lock(mutex_);
    while (has_work_.wait_for(lock, kIdleThreadLife, [&] { return !queue_.empty(); })) {
      PoolJob::State& job = *queue_.front();
      queue_.pop_front();
      job.queued.reset();
      job.running = true;
      --idle_threads_;
      lock.unlock();
      job.run();
      lock.lock();
      ++idle_threads_;
      job.running = false;
      job.ended.notify_all();
    }
    --idle_threads_;
    --threads_;
  }

  size_t most_threads_;
  std::mutex mutex_;  // Guards the members below.
  std::condition_variable has_work_;
  std::list<PoolJob::State*> queue_;
  size_t threads_ = 0;
  size_t idle_threads_ = 0;
};

// The lanes are never destroyed, because their threads may outlive `main`.
Lane& LaneFor(Bound bound) {
  static Lane& cpu = *std::make_unique<Lane>(Width(Bound::kCpu)).release();
  static Lane& io = *std::make_unique<Lane>(kIoThreads).release();
  return bound == Bound::kCpu ? cpu : io;
}

}  // namespace

size_t Width(Bound bound) { return bound == Bound::kCpu ? ThisMachine().cores : kIoWidth; }

PoolJob::PoolJob(Bound bound, std::move_only_function<void()> run)
    : bound_(bound), state_(std::make_unique<State>()) {
  state_->run = std::move(run);
  LaneFor(bound_).Add(*state_);
}

PoolJob::~PoolJob() { LaneFor(bound_).Withdraw(*state_); }

void PoolJob::Finish() {
  if (LaneFor(bound_).Withdraw(*state_)) state_->run();
}

void ParallelFor(size_t count, Bound bound, const std::function<void(size_t)>& work) {
  ParallelFor(count, bound, count, work);
}

void ParallelFor(size_t count, Bound bound, size_t most, const std::function<void(size_t)>& work) {
  std::atomic<size_t> next = 0;
  auto drain = [&] {
    try {
      for (size_t index = next++; index < count; index = next++) work(index);
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<Task<void>> helpers;
  while (helpers.size() + 1 < std::min({count, most, Width(bound)}))
    helpers.push_back(Async(bound, drain));
  drain();
  for (Task<void>& helper : helpers) helper.Get();
}

}  // namespace tarn
