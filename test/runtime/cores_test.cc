// The default number of threads, on the files that Linux shows on real devices.
#ifdef __linux__

#include <filesystem>
#include <fstream>

#include "gtest/gtest.h"
#include "runtime/platform/linux_cores.h"

namespace tallow {
namespace {

class Cores : public testing::Test {
 protected:
  struct Cluster {
    int count;
    int value;
    const char* midr = nullptr;  // with it, the value is a clock and not a capacity
  };

  void SetUp() override { std::filesystem::remove_all(root_); }

  void Write(const std::string& path, const std::string& text) {
    std::filesystem::create_directories(std::filesystem::path(root_ + path).parent_path());
    std::ofstream(root_ + path) << text << "\n";
  }
  void WriteCpu(int index, const char* name, const std::string& text) {
    Write("/sys/devices/system/cpu/cpu" + std::to_string(index) + "/" + name, text);
  }
  int Count(uint64_t allowed) { return CountThreadsFor(CoreSet(allowed), root_.c_str()); }

  int CountOn(std::initializer_list<Cluster> clusters, uint64_t allowed = UINT64_MAX) {
    SetUp();
    int index = 0;
    for (const auto& [count, value, midr] : clusters) {
      for (const int end = index + count; index < end; ++index) {
        WriteCpu(index, midr != nullptr ? "cpufreq/cpuinfo_max_freq" : "cpu_capacity",
                 std::to_string(value));
        if (midr != nullptr) WriteCpu(index, "regs/identification/midr_el1", midr);
        WriteCpu(index, "topology/thread_siblings_list", std::to_string(index));
      }
    }
    return Count(allowed & ((uint64_t{1} << index) - 1));
  }

 private:
  const std::string root_ = testing::TempDir() + "/cores";
};

// The counts are those of the chips. Their capacities vary a little with the kernel.
TEST_F(Cores, PhonesUseAllButTheirLittleCores) {
  EXPECT_EQ(CountOn({{4, 182}, {3, 725}, {1, 1024}}), 4) << "Tensor G4";
  EXPECT_EQ(CountOn({{2, 207}, {5, 824}, {1, 1024}}), 6) << "Tensor G5";
  EXPECT_EQ(CountOn({{2, 371}, {3, 923}, {2, 867}, {1, 1024}}), 6) << "Snapdragon 8 Gen 3";
  EXPECT_EQ(CountOn({{6, 765}, {2, 1024}}), 8) << "Snapdragon 8 Elite";
  EXPECT_EQ(CountOn({{4, 378}, {3, 871}, {1, 1024}}), 4) << "Snapdragon 855";
  EXPECT_EQ(CountOn({{6, 380}, {2, 1024}}), 2) << "Helio G99";
  EXPECT_EQ(CountOn({{4, 1024}, {4, 801}}), 8) << "Helio P35, with one kind of core";
}

TEST_F(Cores, OlderKernelsGiveOnlyClocksAndKinds) {
  EXPECT_EQ(CountOn({{4, 1766400, "0x00000000517f803c"}, {4, 2803200, "0x00000000516f802d"}}), 4)
      << "Snapdragon 845";
  EXPECT_EQ(CountOn({{4, 1400000, "0x00000000410fd034"}}), 4) << "Raspberry Pi 3";
}

TEST_F(Cores, AnAppInTheBackgroundUsesWhatItIsLeft) {
  EXPECT_EQ(CountOn({{4, 182}, {3, 725}, {1, 1024}}, 0b111), 3);
  EXPECT_EQ(CountOn({{4, 182}, {3, 725}, {1, 1024}}, 0b1111111), 3);
}

TEST_F(Cores, AlderLakeUsesOneThreadOfEachPerformanceCore) {
  for (int i = 0; i < 20; ++i) {
    WriteCpu(i, "cpu_capacity", "1024");
    WriteCpu(i, "topology/thread_siblings_list",
             i < 12 ? std::to_string(i & ~1) + "-" + std::to_string(i | 1) : std::to_string(i));
  }
  Write("/sys/devices/cpu_atom/cpus", "12-19");
  EXPECT_EQ(Count(0xfffff), 6);
  EXPECT_EQ(Count(0xff000), 8);
}

TEST_F(Cores, ASandboxThatHidesTheFilesCountsTheAllowedCores) {
  EXPECT_EQ(Count(0b1011), 3);
  EXPECT_EQ(Count(0), 1);
}

TEST_F(Cores, TheLeastQuotaOfTheCgroupsHolds) {
  Write("/proc/self/cgroup", "0::/pods/one");
  Write("/sys/fs/cgroup/pods/one/cpu.max", "max 100000");
  EXPECT_EQ(Count(0xff), 8);
  Write("/sys/fs/cgroup/pods/cpu.max", "250000 100000");
  EXPECT_EQ(Count(0xff), 3);
  Write("/sys/fs/cgroup/cpu.max", "10000 100000");
  EXPECT_EQ(Count(0xff), 1);
}

TEST_F(Cores, SoDoesThatOfTheFirstVersion) {
  Write("/proc/self/cgroup", "5:cpuset:/docker/a\n3:cpu,cpuacct:/docker/a");
  Write("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000");
  Write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1");
  EXPECT_EQ(Count(0xff), 8);
  Write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000");
  EXPECT_EQ(Count(0xff), 2);
}

}  // namespace
}  // namespace tallow

#endif
