#include "sql/worker/worker_main.h"

#include <sys/resource.h>

#include <deque>
#include <filesystem>
#include <mutex>
#include <thread>

#include "clients/duckdb/duckdb.h"
#include "core/error.h"
#include "core/limits.h"
#include "core/sanitizers.h"
#include "sql/worker/process_usage.h"
#include "sql/worker/worker_channel.h"

namespace tarn::sql {
namespace {

// Larger batches are split, so that the owner holds little of a result at a time.
constexpr int64_t kLargestPart = 2 * kMegabyte;

void SplitIntoParts(const BatchPtr& rows, std::deque<BatchPtr>& parts) {
  if (rows->num_rows() <= 1 || ByteSize(*rows) <= kLargestPart) return parts.push_back(rows);
  SplitIntoParts(rows->Slice(0, rows->num_rows() / 2), parts);
  SplitIntoParts(rows->Slice(rows->num_rows() / 2), parts);
}

// Some of DuckDB's code does not check malloc's result, or allocates where it must not throw.
void ExitOnCrash(int signal) { _exit(errno == ENOMEM ? kOutOfMemoryStatus : 128 + signal); }

sigset_t ControlSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, InterruptSignal());
  sigaddset(&signals, kShrinkSignal);
  return signals;
}

class WorkerProcess {
 public:
  explicit WorkerProcess(FileDescriptor socket) : channel_(std::move(socket)) {}

  [[noreturn]] void Serve() {
    std::thread([this] { AnswerSignals(); }).detach();
    try {
      for (;;) {
        Frame request = channel_.Receive();
        if (request.kind != FrameKind::kCloseResult) Answer(request);
      }
    } catch (const ChannelClosed&) {
      _exit(0);
    }
  }

 private:
  void Answer(const Frame& request) {
    std::scoped_lock answering(answer_mutex_);
    // A failure here ends the process, since the rest of the request could not be skipped.
    std::string body = channel_.ReadText(request);
    std::optional<Error> failure;
    SetRunning(true);
    try {
      Execute(request, body);
    } catch (const std::bad_alloc&) {
      failure.emplace(ErrorKind::kInvalidInput, "Out of Memory Error: Allocation failure");
    } catch (const std::exception&) {
      failure = CurrentError();
    }
    SetRunning(false);
    if (!failure) return channel_.Send(FrameKind::kDone);
    if (std::string_view(failure->what()).contains("Out of Memory Error")) Shrink();
    channel_.Send(FrameKind::kError, static_cast<int64_t>(failure->kind()), failure->what());
  }

  void Execute(const Frame& request, const std::string& body) {
    switch (request.kind) {
      case FrameKind::kRun:
        return duckdb_.Run(body);
      case FrameKind::kFetch:
        return SendResult(*duckdb_.Fetch(body), Pace::kWhole);
      case FrameKind::kQuery:
        return SendResult(*duckdb_.Query(body), static_cast<Pace>(request.number));
      case FrameKind::kAppend:
        return duckdb_.Append(
            body.substr(0, request.number),
            BatchDecoder().Decode(arrow::Buffer::FromString(body.substr(request.number))));
      case FrameKind::kSetRowMasks:
        return duckdb_.SetRowMasks(request.number, body);
      case FrameKind::kNameQuery:
        return duckdb_.NameQuery(body.substr(0, request.number), body.substr(request.number));
      case FrameKind::kNamePlaceholder:
        return duckdb_.NamePlaceholder(body.substr(0, request.number), body.substr(request.number));
      case FrameKind::kGiveRows:
        return duckdb_.GiveRows(request.number,
                                BatchDecoder().Decode(arrow::Buffer::FromString(body)));
      case FrameKind::kForgetScans:
        return duckdb_.ForgetScans();
      case FrameKind::kLoadHttpfs:
        return duckdb_.LoadHttpfs();
      case FrameKind::kChangeFolder:
        return std::filesystem::current_path(body);
      case FrameKind::kLimit:
        hard_limit_ = request.number;
        memory_limit_ = std::stoll(body);
        return ApplyLimit();
      default:
        throw Error(ErrorKind::kInternal, "a SQL worker process got an unknown request");
    }
  }

  void SendResult(arrow::RecordBatchReader& rows, Pace pace) {
    channel_.Send(FrameKind::kSchema, 0, std::string_view(*EncodeSchema(*rows.schema())),
                  /*more=*/pace != Pace::kOnRequest);
    BatchEncoder encoder(rows.schema());
    for (std::deque<BatchPtr> parts; WantsMore(pace); parts.pop_front()) {
      if (parts.empty()) {
        BatchPtr batch = Unwrap(rows.Next(), "run the query");
        if (!batch) return;
        SplitIntoParts(batch, parts);
      }
      channel_.Send(FrameKind::kRows, 0, encoder.Encode(*parts.front()),
                    /*more=*/pace == Pace::kWhole);
    }
  }

  bool WantsMore(Pace pace) {
    if (pace == Pace::kOnRequest) return channel_.Receive().kind == FrameKind::kNextRows;
    return pace == Pace::kWhole || !channel_.AwaitInput(0);  // Input can only be kCloseResult.
  }

  // RLIMIT_DATA counts what is mapped, used or not. So it is raised by what is mapped and takes no
  // memory of this process's own: the threads' stacks, the libraries' data, and freed heap.
  void ApplyLimit() {
    // A sanitizer ends the process when it cannot map memory. In such a build only the pool's
    // measurements enforce the hard limit.
    if (kSanitized || hard_limit_ == 0) return;
    ProcessUsage::Memory now = usage_.memory();
    rlimit limit{};
    getrlimit(RLIMIT_DATA, &limit);
    limit.rlim_cur = std::min<rlim_t>(
        limit.rlim_max, hard_limit_ + now.mapped - std::max<int64_t>(now.resident - inherited_, 0));
    if (setrlimit(RLIMIT_DATA, &limit) != 0)
      throw SystemError(errno, "limit the memory of a SQL worker process");
  }

  void Shrink() {
    if (hard_limit_ == 0) return;
    duckdb_.ReleaseMemory(memory_limit_);
    ApplyLimit();
  }

  void SetRunning(bool running) {
    std::scoped_lock lock(interrupt_mutex_);
    running_ = running;
    if (running) ++requests_;
  }

  // Repeats an interrupt until its request has ended, because DuckDB forgets one that comes between
  // two of its steps, and because the signal can overtake the request.
  [[noreturn]] void AnswerSignals() {
    constexpr timespec kRepeat{.tv_nsec = 10'000'000};
    sigset_t signals = ControlSignals();
    uint32_t interrupted = 0;
    for (bool repeats = false;;) {
      siginfo_t signal{};
      int number = sigtimedwait(&signals, &signal, repeats ? &kRepeat : nullptr);
      if (number == InterruptSignal()) interrupted = signal.si_value.sival_int;
      if (number == kShrinkSignal) {
        if (std::unique_lock idle(answer_mutex_, std::try_to_lock); idle) Shrink();
      }
      std::scoped_lock lock(interrupt_mutex_);
      bool is_running = running_ && interrupted == requests_;
      if (is_running) duckdb_.Interrupt();
      repeats = is_running || interrupted == requests_ + 1;
    }
  }

  ProcessUsage usage_{getpid()};
  int64_t inherited_ = usage_.memory().resident;  // Shared with the zygote.
  WorkerChannel channel_;
  DuckDb duckdb_;

  std::mutex answer_mutex_;  // Held while a request is answered. Guards the two limits.
  int64_t memory_limit_ = 0;
  int64_t hard_limit_ = 0;
  std::mutex interrupt_mutex_;  // Guards the members below.
  uint32_t requests_ = 0;
  bool running_ = false;
};

}  // namespace

void RunWorker(FileDescriptor socket) {
  if (!kSanitized) {  // A sanitizer reports crashes itself.
    for (int number : {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE})
      std::ignore = signal(number, ExitOnCrash);
  }
  WorkerProcess(std::move(socket)).Serve();
}

}  // namespace tarn::sql
