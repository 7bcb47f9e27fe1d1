// The zygote is a single-threaded Tarn process that forks the workers. Loading Tarn's libraries
// takes about 100 ms, and a fork of the main process would inherit its threads' locks, its files
// and its secrets.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string_view>

#include "clients/file_descriptor.h"

namespace tarn::sql {

// The hidden command, `tarn sql-worker`, that calls RunZygote.
inline constexpr std::string_view kZygoteCommand = "sql-worker";

// Forks workers until the main process has gone. Then kills them, and removes their spill folders.
int RunZygote();

// The main process's end. Its workers die with it. For one thread at a time.
class Zygote {
 public:
  struct Worker {
    pid_t id = 0;  // Not reused before Release, unless the zygote dies.
    FileDescriptor socket{-1};
    int64_t inherited_bytes = 0;  // The part of its resident memory that it shares with the zygote.
  };

  // Does not wait for the zygote to be ready.
  Zygote();
  Zygote(const Zygote&) = delete;
  // Waits until the workers and their spill folders are gone.
  ~Zygote();

  // Throws ChannelClosed if the zygote has died.
  Worker Fork(const std::filesystem::path& spill_folder);
  // Waits for a worker that has closed its socket. Returns its exit status, or 128 plus the signal
  // that ended it.
  int AwaitEnd(pid_t worker);
  // Kills the worker, and then removes its spill folder. Waits for neither.
  void Release(pid_t worker);

 private:
  pid_t id_ = 0;
  FileDescriptor socket_;
};

}  // namespace tarn::sql
