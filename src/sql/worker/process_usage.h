// What /proc says of a process's memory and threads.
#pragma once

#include <sys/types.h>

#include <cstdint>

#include "clients/file_descriptor.h"

namespace tarn::sql {

class ProcessUsage {
 public:
  struct Memory {
    int64_t resident = 0;  // Without mapped files, which the kernel can drop.
    int64_t mapped = 0;    // What counts against RLIMIT_DATA, and the main thread's stack.
  };

  explicit ProcessUsage(pid_t id);

  // All zero once the process has ended. Takes a few microseconds.
  Memory memory() const;
  // The threads that are running, or waiting only for a core.
  int runnable_threads() const;

 private:
  pid_t id_;
  FileDescriptor statm_;
};

}  // namespace tarn::sql
