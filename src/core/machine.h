// The memory and the cores that this process may use: the machine's, or less in a container.
#pragma once

#include <cstdint>
#include <filesystem>

namespace tarn {

struct Machine {
  int64_t memory_bytes = 0;
  int cores = 0;

  bool operator==(const Machine&) const = default;
};

// Read at the first call. Safe from any thread.
const Machine& ThisMachine();

// Lowers `host` to the limits of this process's cgroups, of version 1 or 2, and of their ancestors.
// `root` is the folder that holds proc/ and sys/. A file that cannot be read sets no limit.
Machine WithinCgroups(Machine host, const std::filesystem::path& root);

}  // namespace tarn
