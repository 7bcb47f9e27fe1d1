#include "sql/worker/zygote.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>
#include <format>
#include <map>
#include <set>
#include <vector>

#include "core/error.h"
#include "core/time.h"
#include "sql/worker/process_usage.h"
#include "sql/worker/worker_channel.h"
#include "sql/worker/worker_main.h"

namespace tarn::sql {
namespace {

constexpr int kZygoteSocket = 3;
constexpr int kKilledStatus = 128 + SIGKILL;

// A request, or the reply to one.
struct ZygoteMessage {
  enum class Kind : uint8_t { kFork, kAwaitEnd, kRelease };
  Kind kind = Kind::kFork;
  pid_t worker = 0;
  int64_t number = 0;  // The inherited bytes, an errno if there is no worker, or an exit status.
  std::array<char, PATH_MAX> spill_folder{};
};

// One datagram, with room for a file descriptor.
struct Envelope {
  explicit Envelope(ZygoteMessage& message) : body{&message, sizeof(message)} {}
  Envelope(const Envelope&) = delete;

  iovec body;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{.msg_iov = &body,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};
};

bool SendMessage(int socket, ZygoteMessage message, int attached = -1) {
  Envelope envelope(message);
  cmsghdr* control = CMSG_FIRSTHDR(&envelope.header);
  control->cmsg_len = CMSG_LEN(sizeof(int));
  control->cmsg_level = SOL_SOCKET;
  control->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(control), &attached, sizeof(int));
  if (attached < 0) envelope.header.msg_controllen = 0;
  return TEMP_FAILURE_RETRY(sendmsg(socket, &envelope.header, MSG_NOSIGNAL)) > 0;
}

bool ReceiveMessage(int socket, ZygoteMessage& message, FileDescriptor* attached = nullptr) {
  Envelope envelope(message);
  if (TEMP_FAILURE_RETRY(recvmsg(socket, &envelope.header, MSG_CMSG_CLOEXEC)) <= 0) return false;
  if (cmsghdr* control = CMSG_FIRSTHDR(&envelope.header); control && attached) {
    int descriptor = -1;
    std::memcpy(&descriptor, CMSG_DATA(control), sizeof(int));
    *attached = FileDescriptor(descriptor);
  }
  return true;
}

// Only what the loader, the locale and debugging tools need, so that no secret reaches a worker.
// FAULT_CLOCK belongs to the library that tests preload to shift the clock.
std::vector<std::string> WorkerEnvironment() {
  constexpr auto kPrefixes = std::to_array<std::string_view>(
      {"HOME=", "LANG=", "LC_", "TZ=", "TZDIR=", "TMPDIR=", "LD_", "SSL_CERT_",
       "ICU_DATA=", "LSAN_", "TSAN_", "UBSAN_", "FAULT_CLOCK="});
  const char* sanitizer = getenv("ASAN_OPTIONS");
  std::vector<std::string> lines = {
      // By default these allocators keep freed memory mapped, or map far more than they use, and
      // both count against RLIMIT_DATA. An arena cannot use what another one has freed.
      "DUCKDB_JE_MALLOC_CONF=retain:false,muzzy_decay_ms:0,narenas:1",
      "ARROW_DEFAULT_MEMORY_POOL=system",
      // Planning makes and frees many small objects, of which glibc by default keeps 7 of a size.
      "GLIBC_TUNABLES=glibc.malloc.tcache_count=64",
      // The zygote must have only one thread.
      "JE_ARROW_MALLOC_CONF=background_thread:false",
      std::format("ASAN_OPTIONS=quarantine_size_mb=8:{}", sanitizer ? sanitizer : "")};
  for (char** line = environ; *line != nullptr; ++line) {
    std::string_view text = *line;
    if (std::ranges::any_of(kPrefixes, [&](auto prefix) { return text.starts_with(prefix); }))
      lines.emplace_back(text);
  }
  return lines;
}

void CloseInheritedFiles() {
  std::vector<int> descriptors;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd"))
    descriptors.push_back(std::stoi(entry.path().filename()));
  for (int descriptor : descriptors) {
    if (descriptor > kZygoteSocket) close(descriptor);
  }
}

class ZygoteProcess {
 public:
  void Serve() {
    for (ZygoteMessage request;;) {
      if (spare_.id <= 0) spare_ = ForkWorker();
      std::erase_if(released_, [&](pid_t worker) { return Reap(worker, WNOHANG); });
      RemoveSpillsOfEnded();
      pollfd input{.fd = kZygoteSocket, .events = POLLIN};
      int millis = !released_.empty() ? kReapMillis : spill_folders_.empty() ? -1 : kSweepMillis;
      if (poll(&input, 1, millis) <= 0) continue;
      if (!ReceiveMessage(kZygoteSocket, request)) break;
      Answer(request);
    }
    if (spare_.id > 0) spill_folders_.try_emplace(spare_.id);
    for (const auto& [worker, folder] : spill_folders_) kill(worker, SIGKILL);
    while (!spill_folders_.empty()) Reap(spill_folders_.begin()->first, 0);
  }

 private:
  static constexpr int kReapMillis = 10;
  static constexpr int kSweepMillis = 1000;

  void Answer(const ZygoteMessage& request) {
    if (request.kind == ZygoteMessage::Kind::kFork) {
      if (spare_.id > 0 && waitpid(spare_.id, nullptr, WNOHANG) != 0) spare_ = {};
      Zygote::Worker worker = spare_.id > 0 ? std::exchange(spare_, {}) : ForkWorker();
      if (worker.id <= 0) {
        SendMessage(kZygoteSocket, {.number = errno});
        return;
      }
      spill_folders_[worker.id] = request.spill_folder.data();
      SendMessage(kZygoteSocket, {.worker = worker.id, .number = worker.inherited_bytes},
                  worker.socket.get());
    } else if (request.kind == ZygoteMessage::Kind::kAwaitEnd) {
      // The socket can also fail while the worker lives. One that is ending keeps its own status.
      kill(request.worker, SIGKILL);
      siginfo_t end{};
      waitid(P_PID, request.worker, &end, WEXITED | WNOWAIT);
      SendMessage(kZygoteSocket, {.number = end.si_status + (end.si_code == CLD_EXITED ? 0 : 128)});
    } else {
      kill(request.worker, SIGKILL);
      released_.insert(request.worker);
    }
  }

  // The worker opens its DuckDB at once, so a spare one is ready when it is needed.
  static Zygote::Worker ForkWorker() {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) return {};
    FileDescriptor ours(ends[0]);
    FileDescriptor theirs(ends[1]);
    pid_t zygote = getpid();
    int64_t inherited = ProcessUsage(zygote).memory().resident;
    pid_t id = fork();
    if (id != 0) return {id, std::move(ours), inherited};
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != zygote) _exit(1);
    prctl(PR_SET_NAME, "tarn-sql-worker");
    ours = FileDescriptor();
    close(kZygoteSocket);
    RunWorker(std::move(theirs));
  }

  // An idle owner notices the end of its worker, and releases it, only at its next statement. The
  // worker is not reaped until then, so that its id is not reused.
  void RemoveSpillsOfEnded() {
    if (SteadyClock::now() < next_sweep_) return;
    next_sweep_ = SteadyClock::now() + Duration(kSweepMillis);
    for (auto& [worker, folder] : spill_folders_) {
      siginfo_t end{};
      if (folder.empty() || waitid(P_PID, worker, &end, WEXITED | WNOWAIT | WNOHANG) != 0 ||
          end.si_pid == 0)
        continue;
      std::error_code absent;
      std::filesystem::remove_all(std::exchange(folder, {}), absent);
    }
  }

  bool Reap(pid_t worker, int flags) {
    if (waitpid(worker, nullptr, flags) == 0) return false;
    std::error_code absent;
    std::filesystem::remove_all(spill_folders_[worker], absent);
    spill_folders_.erase(worker);
    return true;
  }

  Zygote::Worker spare_;
  std::map<pid_t, std::string> spill_folders_;  // Of the workers that have been handed out.
  std::set<pid_t> released_;
  SteadyClock::time_point next_sweep_;
};

}  // namespace

int RunZygote() {
  int type = 0;
  socklen_t size = sizeof(type);
  if (getsockopt(kZygoteSocket, SOL_SOCKET, SO_TYPE, &type, &size) != 0 || type != SOCK_SEQPACKET)
    return 2;
  prctl(PR_SET_NAME, "tarn-sql-zygote");
  CloseInheritedFiles();
  // A dump would hold private rows. A limit of 1 also forbids one that is piped to a program.
  if (rlimit dumps{1, 1}; setrlimit(RLIMIT_CORE, &dumps) != 0) {
    dumps = {};
    setrlimit(RLIMIT_CORE, &dumps);
  }
  ZygoteProcess().Serve();
  _exit(0);
}

Zygote::Zygote() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw SystemError(errno, "start the SQL worker processes");
  socket_ = FileDescriptor(ends[0]);
  FileDescriptor end(ends[1]);
  // The copy has a higher number, since dup2 onto itself would leave it to be closed by exec.
  FileDescriptor theirs(fcntl(end.get(), F_DUPFD_CLOEXEC, kZygoteSocket + 1));

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, theirs.get(), kZygoteSocket);
  for (int standard : {STDIN_FILENO, STDOUT_FILENO})
    posix_spawn_file_actions_addopen(&files, standard, "/dev/null", O_RDWR, 0);
  // Workers wait for their two signals. Only the main process decides what the others mean, also
  // when a service manager sends them to all processes.
  sigset_t blocked;
  sigemptyset(&blocked);
  for (int number : {InterruptSignal(), kShrinkSignal, SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGTTOU})
    sigaddset(&blocked, number);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &blocked);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);

  std::vector<std::string> environment = WorkerEnvironment();
  std::vector<char*> variables(environment.size() + 1);
  std::ranges::transform(environment, variables.begin(), [](auto& line) { return line.data(); });
  std::string program = "tarn";
  std::string command(kZygoteCommand);
  std::array<char*, 3> arguments = {program.data(), command.data(), nullptr};
  // This path names the running program even after an upgrade has replaced its file.
  int failure =
      posix_spawn(&id_, "/proc/self/exe", &files, &attributes, arguments.data(), variables.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (failure != 0) throw SystemError(failure, "start the SQL worker processes");
}

Zygote::~Zygote() {
  shutdown(socket_.get(), SHUT_RDWR);
  TEMP_FAILURE_RETRY(waitpid(id_, nullptr, 0));
}

Zygote::Worker Zygote::Fork(const std::filesystem::path& spill_folder) {
  ZygoteMessage message;
  if (spill_folder.native().size() < message.spill_folder.size())
    std::ranges::copy(spill_folder.native(), message.spill_folder.begin());
  Worker worker;
  if (!SendMessage(socket_.get(), message) ||
      !ReceiveMessage(socket_.get(), message, &worker.socket))
    throw ChannelClosed();
  if (message.worker == 0)
    throw SystemError(static_cast<int>(message.number), "start a SQL worker process");
  if (!worker.socket) {
    Release(message.worker);
    throw SystemError(EMFILE, "start a SQL worker process");
  }
  worker.id = message.worker;
  worker.inherited_bytes = message.number;
  return worker;
}

int Zygote::AwaitEnd(pid_t worker) {
  ZygoteMessage message{.kind = ZygoteMessage::Kind::kAwaitEnd, .worker = worker};
  bool answered = SendMessage(socket_.get(), message) && ReceiveMessage(socket_.get(), message);
  return answered ? static_cast<int>(message.number) : kKilledStatus;
}

void Zygote::Release(pid_t worker) {
  SendMessage(socket_.get(), {.kind = ZygoteMessage::Kind::kRelease, .worker = worker});
}

}  // namespace tarn::sql
