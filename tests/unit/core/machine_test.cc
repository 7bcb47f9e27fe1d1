#include "core/machine.h"

#include <gtest/gtest.h>

#include <fstream>

#include "core/crypto.h"
#include "core/limits.h"

namespace tarn {
namespace {

class Cgroups : public testing::Test {
 protected:
  static constexpr Machine kHost{.memory_bytes = 64'000 * kMegabyte, .cores = 32};

  ~Cgroups() override { std::filesystem::remove_all(root); }

  void Write(const std::string& path, const std::string& text) {
    std::filesystem::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text << '\n';
  }
  void MountVersion2(const std::string& own) {
    Write("proc/self/cgroup", "0::" + own);
    Write("proc/self/mountinfo", "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw");
  }

  std::filesystem::path root = std::filesystem::temp_directory_path() / RandomHex(16);
};

TEST_F(Cgroups, WithoutLimitsTheHostCounts) {
  EXPECT_EQ(WithinCgroups(kHost, root), kHost);
  MountVersion2("/");
  Write("sys/fs/cgroup/memory.max", "max");
  Write("sys/fs/cgroup/cpu.max", "max 100000");
  EXPECT_EQ(WithinCgroups(kHost, root), kHost);
  Write("sys/fs/cgroup/memory.max", "999999999999999");
  Write("sys/fs/cgroup/cpu.max", "6400000 100000");
  EXPECT_EQ(WithinCgroups(kHost, root), kHost);
}

TEST_F(Cgroups, Version2TakesTheLowestLimitOfAllAncestors) {
  MountVersion2("/pods/a:b");
  Write("sys/fs/cgroup/pods/memory.max", "1000");
  Write("sys/fs/cgroup/pods/a:b/memory.max", "2000");
  Write("sys/fs/cgroup/pods/a:b/cpu.max", "150000 100000");
  Write("sys/fs/cgroup/pods/other/memory.max", "5");
  EXPECT_EQ(WithinCgroups(kHost, root), (Machine{1000, 2}));
  Write("sys/fs/cgroup/pods/a:b/memory.high", "900");
  EXPECT_EQ(WithinCgroups(kHost, root).memory_bytes, 900);
}

TEST_F(Cgroups, Version1IsFoundWhereAContainerMountsOnlyItsOwnGroup) {
  Write("proc/self/cgroup", "5:cpuset:/\n4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n0::/");
  Write("proc/self/mountinfo",
        "1 0 0:1 /docker/abc /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n"
        "broken line\n"
        "2 0 0:2 /docker/abc /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct");
  Write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712");
  Write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1");
  Write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000");
  EXPECT_EQ(WithinCgroups(kHost, root), kHost);
  Write("sys/fs/cgroup/memory/memory.limit_in_bytes", "4096");
  Write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "25000");
  EXPECT_EQ(WithinCgroups(kHost, root), (Machine{4096, 1}));
}

}  // namespace
}  // namespace tarn
