#include "storage/background.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <optional>
#include <vector>

namespace tarn {
namespace {

// A thread ends when it finds the queue empty, since starting one costs far less than a request.
class BackgroundPool {
 public:
  struct Task {
    Urgency urgency;
    std::stop_token stop;
    std::function<void()> run;
  };

  ~BackgroundPool() { Wait(); }

  void Add(Task task) {
    std::scoped_lock lock(mutex_);
    std::erase_if(queue_, [](const Task& queued) { return queued.stop.stop_requested(); });
    if (running_ < kBackgroundThreads) StartThread();
    if (running_ == 0) return;
    auto place = std::ranges::upper_bound(queue_, task.urgency, {}, &Task::urgency);
    queue_.insert(place, std::move(task));
  }

  void Wait() {
    std::unique_lock lock(mutex_);
    idle_.wait(lock, [&] { return running_ == 0; });
    threads_.clear();
  }

 private:
  void StartThread() try {
    std::erase_if(threads_, [](const std::future<void>& thread) {
      return thread.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    threads_.push_back(std::async(std::launch::async, [this] {
      while (std::optional<Task> task = Take()) Run(*task);
    }));
    ++running_;
  } catch (const std::system_error&) {
    return;  // The system has no more threads. Readers fetch for themselves.
  }

  // If it returns nothing, the calling thread must end.
  std::optional<Task> Take() {
    std::scoped_lock lock(mutex_);
    if (queue_.empty()) {
      if (--running_ == 0) idle_.notify_all();
      return std::nullopt;
    }
    Task task = std::move(queue_.front());
    queue_.pop_front();
    return task;
  }

  static void Run(const Task& task) try {
    if (!task.stop.stop_requested()) task.run();
  } catch (...) {
    return;  // If a reader needs the data, its own read reports the failure.
  }

  std::mutex mutex_;  // Guards all the members.
  std::condition_variable idle_;
  std::deque<Task> queue_;  // By urgency, and then by age.
  size_t running_ = 0;
  std::vector<std::future<void>> threads_;
};

BackgroundPool& TheBackgroundPool() {
  static BackgroundPool pool;
  return pool;
}

}  // namespace

void RunInBackground(Urgency urgency, std::stop_token stop, std::function<void()> task) {
  TheBackgroundPool().Add({.urgency = urgency, .stop = std::move(stop), .run = std::move(task)});
}

void WaitForBackground() { TheBackgroundPool().Wait(); }

}  // namespace tarn
