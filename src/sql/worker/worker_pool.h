#pragma once

#include <condition_variable>
#include <filesystem>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "sql/engine/duckdb_handle.h"
#include "sql/limits.h"
#include "sql/worker/budget.h"
#include "sql/worker/zygote.h"

namespace tarn::sql {

// While a pool exists, every new Engine of this process has its DuckDB in a worker process. The
// pool measures the workers every few milliseconds, and stops, continues or kills them as the
// Budget and ChooseRunning decide. It must outlive those engines. Safe to share between threads.
class WorkerPool {
 public:
  class Lease;

  struct Statistics {
    int64_t workers = 0;
    int64_t running = 0;
    int64_t waiting = 0;  // For memory.
    int64_t used_bytes = 0;
    int64_t total_bytes = 0;
    int64_t ended = 0;  // Workers that were killed or crashed, other than evicted ones.
  };

  explicit WorkerPool(const Limits& limits);
  WorkerPool(const WorkerPool&) = delete;
  ~WorkerPool();

  // This process's pool, or null.
  static WorkerPool* Current();

  // Starts the zygote, which otherwise starts with the first worker.
  void Prepare();
  // The total applies at once. Each engine takes up the other limits before its next statement.
  void Reconfigure(const Limits& limits);
  // As ForWorkers has fitted them.
  Limits limits();
  Statistics statistics();

 private:
  struct Worker;

  void Watch(const std::stop_token& stop);
  // These need `mutex_`.
  void Decide();
  void CountEnd(Worker& worker);
  void ShareCores();

  std::mutex zygote_mutex_;  // Guards `zygote_` and its calls. Never taken with `mutex_` held.
  std::shared_ptr<Zygote> zygote_;

  std::mutex mutex_;  // Guards the members below.
  std::optional<Limits> configured_;
  Limits fitted_;
  Budget budget_;
  std::list<Worker> workers_;
  int64_t ended_ = 0;
  bool watches_closely_ = false;
  SteadyClock::time_point last_statement_;
  SteadyClock::time_point last_slice_;
  std::condition_variable_any statement_began_;
  std::jthread watcher_;
};

// One worker process and its claim on the budget. The destructor kills the worker. For one thread
// at a time, except for Interrupt.
class WorkerPool::Lease {
 public:
  Lease(WorkerPool& pool, const Workload& workload, int64_t hard_limit);
  Lease(const Lease&) = delete;
  ~Lease();

  // Starts the process, and returns the socket to it. Call it once, after BeginCall.
  FileDescriptor Start(const std::filesystem::path& spill_folder);

  // The owner waits for the worker from BeginCall until EndCall. BeginCall begins a statement if
  // there is none, and then waits for its first grant. `request` is the number of the request that
  // Interrupt is to interrupt. Throws if the worker has ended, or `stop` ends the wait.
  void BeginCall(uint32_t request, const std::stop_token& stop);
  void EndCall();
  void Interrupt();

  // As DuckDbHandle's calls of these names.
  void Charge(int64_t bytes, const std::stop_token& stop);
  void Rest(bool disposable);
  std::optional<SqlError> Wake();
  void SetHardLimit(int64_t bytes);
  void SetTrivial(bool trivial);

  // The owner calls this after each kMemoryWaitStep in which the worker has not answered.
  void NoteSilence();

  void Kill();
  // Why the worker has gone. Call it only once that is certain.
  SqlError Failure();

 private:
  void AwaitGrant(std::unique_lock<std::mutex>& lock, const std::stop_token& stop);

  WorkerPool& pool_;
  Worker* worker_;
  std::function<void()> on_memory_wait_;
  std::shared_ptr<Zygote> zygote_;
  std::optional<SqlError> failure_;
};

}  // namespace tarn::sql
