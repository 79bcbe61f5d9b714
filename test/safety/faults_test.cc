// The linker sends the system calls below here first, so that each can be made to fail.
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <set>

#include "test/safety/loaded.h"

namespace {

// Counts calls, and fails one.
struct Fault {
  bool Strikes() { return ++calls == failing_call; }
  bool HasStruck() const { return calls >= failing_call; }

  std::atomic<int> calls{0};
  int failing_call = -1;
};

Fault allocation, thread_start, disk;
std::set<void*>* live_blocks = nullptr;

void Arm(Fault& fault, int failing_call) {
  fault.calls = 0;
  fault.failing_call = failing_call;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): the linker sets these names.
extern "C" {
int __real_posix_memalign(void** block, size_t alignment, size_t bytes);
void __real_free(void* block);
int __real_pthread_create(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*);
ssize_t __real_write(int descriptor, const void* data, size_t bytes);

int __wrap_posix_memalign(void** block, size_t alignment, size_t bytes) {
  const int error = allocation.Strikes() ? ENOMEM : __real_posix_memalign(block, alignment, bytes);
  if (error == 0 && live_blocks != nullptr) live_blocks->insert(*block);
  return error;
}

void __wrap_free(void* block) {
  if (live_blocks != nullptr) live_blocks->erase(block);
  __real_free(block);
}

int __wrap_pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*main)(void*),
                          void* argument) {
  return thread_start.Strikes() ? EAGAIN
                                : __real_pthread_create(thread, attributes, main, argument);
}

ssize_t __wrap_write(int descriptor, const void* data, size_t bytes) {
  if (!disk.Strikes()) return __real_write(descriptor, data, bytes);
  errno = ENOSPC;
  return -1;
}
}
// NOLINTEND(bugprone-reserved-identifier)

namespace tallow::test {
namespace {

namespace fs = std::filesystem;

fs::path EmptyFolder() {
  const fs::path folder = testing::TempDir() + "/cache";
  fs::remove_all(folder);
  return folder;
}

// With a cache that is cold, and then with one that is warm.
void FailEachAllocation(const std::string& path) {
  Loaded usual;
  ASSERT_EQ(usual.LoadAndRun(path, 2), 0);
  for (const bool is_warm : {false, true}) {
    int failing = 1;
    for (bool has_struck = true; has_struck; ++failing) {
      SCOPED_TRACE(path + ", allocation " + std::to_string(failing));
      const fs::path folder = is_warm ? fs::path(testing::TempDir() + "/cache") : EmptyFolder();
      std::set<void*> blocks;
      live_blocks = &blocks;
      {
        Loaded loaded;
        Arm(allocation, failing);
        const int code = loaded.LoadAndRun(path, 2, folder.c_str());
        has_struck = allocation.HasStruck();
        Arm(allocation, -1);
        // Saving the cache may fail unseen.
        EXPECT_THAT(code, testing::AnyOf(0, CodeOf(Error::kOutOfMemory)));
        EXPECT_EQ(code != 0 ? loaded.LoadAndRun(path, 2, folder.c_str()) : 0, 0);
        EXPECT_EQ(loaded.result, usual.result);
      }
      live_blocks = nullptr;
      EXPECT_EQ(blocks.size(), 0U);
    }
    EXPECT_GT(failing, 15);
  }
}

TEST(Faults, EachAllocation) {
  for (const char* name : kReleased) FailEachAllocation(PathOf(name));
}

TEST(Faults, EachAllocationOfXnnpack) {
  for (const char* name : {"float", "int8", "dynamic"})
    FailEachAllocation(std::string("test/formats/version_1_all_xnnpack_") + name + ".tlw");
}

TEST(Faults, EachThreadThatCannotStart) {
  const auto count_threads = [] {
    return std::distance(fs::directory_iterator("/proc/self/task"), {});
  };
  const File usual = UsualResult("fused", 4);
  const auto before = count_threads();
  for (int failing = 1; failing <= 3; ++failing) {
    Loaded loaded;
    Arm(thread_start, failing);
    EXPECT_EQ(loaded.LoadAndRun(PathOf("fused"), 4), CodeOf(Error::kOutOfMemory));
    EXPECT_EQ(loaded.LoadAndRun(PathOf("fused"), 4), 0);
    EXPECT_EQ(loaded.result, usual);
  }
  while (count_threads() > before) sched_yield();  // a thread is listed for a moment after its join
}

TEST(Faults, AFullDiskCostsOnlyTheCache) {
  const File usual = UsualResult("fused");
  const fs::path folder = EmptyFolder();
  Loaded loaded;
  Arm(disk, 1);
  EXPECT_EQ(loaded.LoadAndRun(PathOf("fused"), 1, folder.c_str()), 0);
  EXPECT_TRUE(disk.HasStruck() && fs::is_empty(folder));
  EXPECT_EQ(loaded.result, usual);
}

TEST(Faults, EachWriteOfAModelLeavesTheOldOne) {
  const auto compile = [](float number) {
    TestModel model;
    model.Finish({model.Input({1}) * model.Constant({1}, {number})});
    return model.Compile(false);
  };
  const File old = compile(2);
  for (int failing = 1;; ++failing) {
    Arm(disk, failing);
    const std::string message = MessageOf([&] { compile(3); });
    const bool has_struck = disk.HasStruck();
    Arm(disk, -1);
    if (!has_struck) break;
    EXPECT_THAT(message, testing::HasSubstr("No space left"));
    EXPECT_EQ(ReadFile(testing::TempDir() + "/model.tlw"), old);
  }
  for (const auto& entry : fs::directory_iterator(testing::TempDir()))
    EXPECT_NE(entry.path().extension(), ".part");
}

}  // namespace
}  // namespace tallow::test
