#include "clients/child_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <format>

#include "core/error.h"

namespace tarn {
namespace {

constexpr int kSignalStatus = 128;

std::vector<std::string> Environment(const std::map<std::string, std::string>& changes) {
  std::vector<std::string> lines;
  for (char** line = environ; *line != nullptr; ++line) {
    std::string_view text = *line;
    if (!changes.contains(std::string(text.substr(0, text.find('='))))) lines.emplace_back(text);
  }
  for (const auto& [name, value] : changes) lines.push_back(std::format("{}={}", name, value));
  return lines;
}

std::vector<char*> Pointers(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

pid_t Spawn(const ProgramCall& call) {
  std::vector<std::string> arguments = call.arguments;
  std::vector<std::string> environment = Environment(call.variables);
  std::vector<char*> argv = Pointers(arguments);
  std::vector<char*> envp = Pointers(environment);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  if (call.output_file.empty()) {
    posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
  } else {
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, call.output_file.c_str(),
                                     O_WRONLY | O_CREAT | O_TRUNC, S_IRUSR | S_IWUSR);
  }
  // It would inherit the signals that this process blocks or ignores. In a group of its own, it
  // gets a Ctrl-C once, from us.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGPIPE);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);
  pid_t child = 0;
  int failure = posix_spawnp(&child, argv.front(), &files, &attributes, argv.data(), envp.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (failure != 0) throw SystemError(failure, "run " + call.arguments.front());
  return child;
}

siginfo_t Await(pid_t child, int flags) {
  siginfo_t end{};
  while (waitid(P_PID, child, &end, WEXITED | flags) != 0) {
    if (errno != EINTR) throw SystemError(errno, "wait for a program");
  }
  return end;
}

}  // namespace

int RunProgram(const ProgramCall& call, const std::stop_token& stop) {
  pid_t child = Spawn(call);
  {
    // Its id is not given to another process until it is reaped below.
    std::stop_callback interrupt(stop, [child] { kill(child, SIGINT); });
    Await(child, WNOWAIT);
  }
  siginfo_t end = Await(child, 0);
  return end.si_code == CLD_EXITED ? end.si_status : kSignalStatus + end.si_status;
}

}  // namespace tarn
