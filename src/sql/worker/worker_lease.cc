#include <sys/resource.h>

#include <format>
#include <fstream>

#include "core/text.h"
#include "core/threads.h"
#include "sql/worker/worker.h"
#include "sql/worker/worker_channel.h"

namespace tarn::sql {
namespace {

constexpr int kQueryNiceness = 10;

// Makes the kernel prefer the main process to a worker, for the cores and when memory runs out.
// A thread passes its niceness on to the threads that it starts, so the main one comes first.
void LowerPriority(pid_t worker, Priority priority) {
  bool ingests = priority == Priority::kIngestion;
  std::ofstream(std::format("/proc/{}/oom_score_adj", worker)) << (ingests ? 500 : 1000);
  if (ingests) return;
  int niceness = getpriority(PRIO_PROCESS, 0) + kQueryNiceness;
  setpriority(PRIO_PROCESS, worker, niceness);
  std::error_code gone;
  for (std::filesystem::directory_iterator thread(std::format("/proc/{}/task", worker), gone);
       !gone && thread != std::filesystem::directory_iterator(); thread.increment(gone))
    setpriority(PRIO_PROCESS, std::stoi(thread->path().filename()), niceness);
}

SqlError WorkerFailure(Ending ending, int status, int64_t hard_limit) {
  constexpr const char* kRunAgain = "Run it again, or raise `sql.total_memory`.";
  if (ending == Ending::kTooLarge || status == kOutOfMemoryStatus)
    return OutOfMemory(std::format("its process reached {}", FormatBytes(hard_limit)));
  if (ending == Ending::kStalled)
    return {ErrorKind::kTransient, "53200",
            "the worker process was ended, because it held memory unused while other statements "
            "waited for `sql.total_memory`",
            "Read results without long pauses, or raise `sql.total_memory`."};
  if (ending == Ending::kOverstayed)
    return {ErrorKind::kTransient, "53200",
            "the worker process was ended, because another user's statement had waited for its "
            "memory for `sql.memory_wait`",
            "Run it again, or raise `sql.memory_wait` or `sql.total_memory`."};
  if (ending == Ending::kUnresponsive)
    return {ErrorKind::kTransient, "57014",
            "the worker process was ended, because its statement did not stop"};
  if (ending != Ending::kNone)
    return {ErrorKind::kTransient, "53200",
            "the worker process was ended, because `sql.total_memory` was used up", kRunAgain};
  if (status == 128 + SIGKILL)
    return {ErrorKind::kTransient, "53200",
            "the worker process was killed, perhaps because the system ran out of memory",
            "Run the statement again. If this recurs, lower `sql.total_memory`."};
  return {ErrorKind::kInternal, "XX000",
          std::format("the worker process has crashed, with the status {}", status)};
}

}  // namespace

WorkerPool::Lease::Lease(WorkerPool& pool, const Workload& workload, int64_t hard_limit)
    : pool_(pool), on_memory_wait_(workload.on_memory_wait) {
  std::scoped_lock lock(pool_.mutex_);
  worker_ = &pool_.workers_.emplace_back(pool_.budget_.Add({.user = workload.user,
                                                            .priority = workload.priority,
                                                            .hard_limit = hard_limit,
                                                            .trivial = workload.trivial,
                                                            .last_call = SteadyClock::now()}));
}

WorkerPool::Lease::~Lease() {
  pid_t id = 0;
  {
    std::scoped_lock lock(pool_.mutex_);
    id = worker_->id;
    worker_->Signal(SIGKILL);
    pool_.budget_.Remove(worker_->claim);
    pool_.workers_.remove_if([&](const Worker& other) { return &other == worker_; });
  }
  std::scoped_lock lock(pool_.zygote_mutex_);
  if (id != 0) zygote_->Release(id);
}

FileDescriptor WorkerPool::Lease::Start(const std::filesystem::path& spill_folder) {
  Zygote::Worker process;
  for (int attempt = 1; !zygote_; ++attempt) {
    std::scoped_lock lock(pool_.zygote_mutex_);
    if (!pool_.zygote_) pool_.zygote_ = std::make_shared<Zygote>();
    try {
      process = pool_.zygote_->Fork(spill_folder);
      zygote_ = pool_.zygote_;
    } catch (const ChannelClosed&) {
      pool_.zygote_.reset();
      if (attempt > 1)
        throw Error(ErrorKind::kTransient, "cannot start the SQL worker processes",
                    "The log may say why. If Tarn has been upgraded, restart it.");
    }
  }
  LowerPriority(process.id, worker_->claim.priority);
  std::scoped_lock lock(pool_.mutex_);
  worker_->id = process.id;
  worker_->inherited_bytes = process.inherited_bytes;
  // The budget may have ended the claim meanwhile.
  if (worker_->gone) kill(process.id, SIGKILL);
  worker_->usage.emplace(process.id);
  return std::move(process.socket);
}

void WorkerPool::Lease::BeginCall(uint32_t request, const std::stop_token& stop) {
  std::unique_lock lock(pool_.mutex_);
  Claim& claim = worker_->claim;
  if (worker_->gone) {
    lock.unlock();
    throw Failure();
  }
  if (std::exchange(worker_->request, request) != request) claim.cancelled = false;
  claim.in_call = true;
  // The time that a cancelled statement gets to stop starts only when the owner waits for it.
  claim.cancelled_at = SteadyClock::now();
  bool was_finishing = std::exchange(claim.finishing, !stop.stop_possible());
  if (claim.busy) {
    if (worker_->stopped || was_finishing != claim.finishing) pool_.Decide();
    return;
  }
  claim.busy = true;
  claim.began = pool_.last_statement_ = claim.cancelled_at;
  claim.measured_before = claim.measured;
  claim.granted = 0;
  worker_->shrunk = false;
  worker_->ran = {};
  if (!std::exchange(pool_.watches_closely_, true)) pool_.statement_began_.notify_one();
  AwaitGrant(lock, stop);
}

void WorkerPool::Lease::AwaitGrant(std::unique_lock<std::mutex>& lock,
                                   const std::stop_token& stop) {
  pool_.Decide();
  auto has_grant = [&] { return !worker_->claim.waiting; };
  while (!worker_->granted.wait_for(lock, stop, kMemoryWaitStep, has_grant) &&
         !stop.stop_requested()) {
    lock.unlock();
    NoteSilence();
    lock.lock();
  }
  bool granted = has_grant();
  bool gone = worker_->gone;
  lock.unlock();
  if (!granted) ThrowIfStopped(stop);
  if (gone) throw Failure();
}

void WorkerPool::Lease::NoteSilence() {
  if (!on_memory_wait_) return;
  std::unique_lock lock(pool_.mutex_);
  bool waiting = worker_->claim.waiting;
  lock.unlock();
  if (waiting) on_memory_wait_();
}

void WorkerPool::Lease::SetHardLimit(int64_t bytes) {
  std::scoped_lock lock(pool_.mutex_);
  worker_->Measure();
  worker_->claim.hard_limit = bytes;
}

void WorkerPool::Lease::SetTrivial(bool trivial) {
  std::scoped_lock lock(pool_.mutex_);
  worker_->claim.trivial = trivial;
}

void WorkerPool::Lease::EndCall() {
  std::scoped_lock lock(pool_.mutex_);
  worker_->claim.in_call = false;
  worker_->claim.last_call = SteadyClock::now();
}

void WorkerPool::Lease::Interrupt() {
  std::scoped_lock lock(pool_.mutex_);
  Worker& worker = *worker_;
  if (worker.id == 0 || worker.gone || !worker.claim.busy ||
      std::exchange(worker.interrupted_request, worker.request) == worker.request)
    return;
  sigqueue(worker.id, InterruptSignal(), {.sival_int = static_cast<int>(worker.request)});
  worker.claim.cancelled = true;
  worker.claim.cancelled_at = SteadyClock::now();
}

void WorkerPool::Lease::Charge(int64_t bytes, const std::stop_token& stop) {
  std::unique_lock lock(pool_.mutex_);
  Claim& claim = worker_->claim;
  if (bytes <= claim.charged) return;
  worker_->Measure();
  if (claim.measured + bytes > pool_.budget_.LimitOf(claim))
    throw OutOfMemory(
        std::format("a value of its result, or its own text, would take {}", FormatBytes(bytes)));
  int64_t before = std::exchange(claim.charged, bytes);
  try {
    AwaitGrant(lock, stop);
  } catch (const Error&) {
    lock.lock();
    claim.charged = before;
    throw;
  }
}

void WorkerPool::Lease::Rest(bool disposable) {
  std::scoped_lock lock(pool_.mutex_);
  Claim& claim = worker_->claim;
  claim.disposable = disposable;
  if (!std::exchange(claim.busy, false)) return;
  claim.charged = claim.granted = 0;
  claim.cancelled = claim.waiting = claim.should_shrink = false;
  worker_->has_turn = true;
  worker_->Measure();
  worker_->Obey();
}

std::optional<SqlError> WorkerPool::Lease::Wake() {
  {
    std::scoped_lock lock(pool_.mutex_);
    worker_->Measure();
    pool_.budget_.Wake(worker_->claim);
    worker_->claim.last_call = SteadyClock::now();
    worker_->claim.should_shrink = false;
    worker_->Obey();
    if (!worker_->gone) return std::nullopt;
  }
  return Failure();
}

void WorkerPool::Lease::Kill() {
  std::scoped_lock lock(pool_.mutex_);
  if (worker_->gone) return;
  worker_->counted = true;  // The owner has no more use for it, and no statement fails.
  worker_->claim.ending = Ending::kUnresponsive;
  worker_->claim.waiting = false;
  worker_->Obey();
}

SqlError WorkerPool::Lease::Failure() {
  if (failure_) return *failure_;
  std::unique_lock lock(pool_.mutex_);
  Claim claim = worker_->claim;
  claim.hard_limit = pool_.budget_.LimitOf(claim);
  worker_->gone = true;
  pool_.CountEnd(*worker_);
  worker_->claim.busy = false;
  worker_->claim.measured = worker_->claim.charged = 0;
  lock.unlock();
  int status = 0;
  if (claim.ending == Ending::kNone) {
    std::scoped_lock zygote_lock(pool_.zygote_mutex_);
    status = zygote_->AwaitEnd(worker_->id);
  }
  return failure_.emplace(WorkerFailure(claim.ending, status, claim.hard_limit));
}

}  // namespace tarn::sql
