#include "core/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <optional>
#include <string>
#include <vector>

#include "core/text.h"

namespace tarn {
namespace {

namespace fs = std::filesystem;

// The path of this process's cgroup in the hierarchy of `controller`, which is "" for version 2.
std::optional<fs::path> OwnCgroup(const fs::path& root, const std::string& controller) {
  std::ifstream file(root / "proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(file, id, ':') &&
                                          std::getline(file, controllers, ':') &&
                                          std::getline(file, path);) {
    if (controllers == controller ||
        (!controller.empty() && std::ranges::contains(Split(controllers, ','), controller)))
      return path;
  }
  return std::nullopt;
}

// The folders of this process's cgroup and of those of its ancestors that are mounted.
std::vector<fs::path> CgroupFolders(const fs::path& root, const std::string& controller) {
  std::vector<fs::path> folders;
  std::optional<fs::path> own = OwnCgroup(root, controller);
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string line; own && std::getline(mounts, line);) {
    // ID PARENT DEVICE CGROUP FOLDER OPTIONS... - TYPE SOURCE CONTROLLERS
    std::vector<std::string> words = Split(line, ' ');
    auto dash = std::ranges::find(words, "-");
    if (dash - words.begin() < 5 || words.end() - dash < 4) continue;
    if (controller.empty()
            ? dash[1] != "cgroup2"
            : dash[1] != "cgroup" || !std::ranges::contains(Split(dash[3], ','), controller))
      continue;
    folders.push_back(root / fs::path(words[4]).relative_path());
    for (const fs::path& step : own->lexically_relative(words[3])) {
      if (step == "..") break;
      folders.push_back(folders.back() / step);
    }
  }
  return folders;
}

// The numbers that a file starts with. "max" and -1, which mean no limit, end the list.
std::vector<int64_t> CgroupNumbers(const fs::path& path) {
  std::vector<int64_t> numbers;
  std::ifstream file(path);
  for (int64_t number = 0; file >> number && number > 0;) numbers.push_back(number);
  return numbers;
}

}  // namespace

Machine WithinCgroups(Machine host, const fs::path& root) {
  auto limit_memory = [&](const fs::path& file) {
    for (int64_t bytes : CgroupNumbers(file))
      host.memory_bytes = std::min(host.memory_bytes, bytes);
  };
  auto limit_cores = [&](const std::vector<int64_t>& quota, const std::vector<int64_t>& period) {
    if (quota.empty() || period.empty()) return;
    int64_t cores = ((quota.front() - 1) / period.back()) + 1;
    host.cores = static_cast<int>(std::min<int64_t>(host.cores, cores));
  };
  for (const fs::path& folder : CgroupFolders(root, "")) {
    limit_memory(folder / "memory.max");
    limit_memory(folder / "memory.high");
    std::vector<int64_t> quota_and_period = CgroupNumbers(folder / "cpu.max");
    limit_cores(quota_and_period, quota_and_period);
  }
  for (const fs::path& folder : CgroupFolders(root, "memory"))
    limit_memory(folder / "memory.limit_in_bytes");
  for (const fs::path& folder : CgroupFolders(root, "cpu"))
    limit_cores(CgroupNumbers(folder / "cpu.cfs_quota_us"),
                CgroupNumbers(folder / "cpu.cfs_period_us"));
  return host;
}

const Machine& ThisMachine() {
  static const Machine kMachine = [] {
    Machine host{.memory_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
                 .cores = static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN))};
    if (cpu_set_t allowed; sched_getaffinity(0, sizeof(allowed), &allowed) == 0)
      host.cores = CPU_COUNT(&allowed);
    return WithinCgroups(host, "/");
  }();
  return kMachine;
}

}  // namespace tarn
