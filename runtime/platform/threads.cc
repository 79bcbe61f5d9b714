#include "runtime/platform/threads.h"

#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <mutex>

#include "cpuinfo.h"
#include "pthreadpool.h"
#include "runtime/platform/heap.h"

namespace tallow {
namespace {

bool MayRunOn([[maybe_unused]] const cpuinfo_core& core) {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0) return true;
  for (uint32_t i = 0; i < core.processor_count; ++i) {
    if (CPU_ISSET(cpuinfo_get_processor(core.processor_start + i)->linux_id, &allowed)) return true;
  }
  return false;
#else
  return true;
#endif
}

}  // namespace

int DefaultThreadCount() {
  if (!cpuinfo_initialize()) return 1;
  // cpuinfo lists the kinds of core from fastest to slowest. Work is split evenly, so the slowest
  // kind would hold the others up.
  const uint32_t kinds = cpuinfo_get_uarchs_count();
  const cpuinfo_uarch slowest = cpuinfo_get_uarch(kinds - 1)->uarch;
  int fast = 0;
  int all = 0;
  for (uint32_t i = 0; i < cpuinfo_get_cores_count(); ++i) {
    const cpuinfo_core& core = *cpuinfo_get_core(i);
    if (!MayRunOn(core)) continue;
    ++all;
    if (core.uarch != slowest) ++fast;
  }
  return std::clamp(fast > 0 ? fast : all, 1, Threads::kMaxCount);
}

struct Threads::Pool {
  pthreadpool_t threads = nullptr;
  std::atomic<pid_t> process{0};  // in which they run
  std::atomic<int> owners{1};
  std::mutex starting;
};

Threads::~Threads() {
  if (pool_ == nullptr || pool_->owners.fetch_sub(1, std::memory_order_acq_rel) > 1) return;
  // Another process's threads would be waited for for good.
  if (pool_->process == getpid()) pthreadpool_destroy(pool_->threads);
  Deleter{&Heap()}(pool_);
}

void Threads::Share(const Threads& other) {
  pool_ = other.pool_;
  count_ = other.count_;
  if (pool_ != nullptr) pool_->owners.fetch_add(1, std::memory_order_relaxed);
}

Status Threads::Start(int count, Diagnostic& diagnostic) {
  if (count < 0 || count > kMaxCount) {
    return TALLOW_FAIL(diagnostic, kBadCall,
                       "cannot run on {} threads" TALLOW_CAUSE("the count must be from 1 to {}")
                           TALLOW_FIX("leave it out to use the fast cores"),
                       count, kMaxCount);
  }
  if (count == 0) count = DefaultThreadCount();
  if (count == 1) return {};
  Owned<Pool> pool;
  TALLOW_TRY(New<Pool>(Heap(), diagnostic, &pool));
  pool_ = pool.release();
  count_ = count;
  return Revive(diagnostic);
}

Status Threads::Revive(Diagnostic& diagnostic) {
  if (pool_ == nullptr || pool_->process == getpid()) return {};
  const std::lock_guard<std::mutex> lock(pool_->starting);
  if (pool_->process == getpid()) return {};
  pool_->threads = pthreadpool_create(count_);
  if (pool_->threads == nullptr) {
    return TALLOW_FAIL(diagnostic, kOutOfMemory,
                       "cannot start {} threads"  //
                       TALLOW_CAUSE("the process has met a limit on threads or on memory")
                           TALLOW_FIX("ask for fewer; with 1, none is started"),
                       count_);
  }
  pool_->process = getpid();
  return {};
}

void* Threads::native() const { return pool_ != nullptr ? pool_->threads : nullptr; }

void Threads::ParallelFor(int64_t count, Task task) {
  pthreadpool_parallelize_1d_with_thread(
      static_cast<pthreadpool_t>(native()),
      [](void* erased, size_t thread, size_t index) {
        (*static_cast<Task*>(erased))(static_cast<int>(thread), static_cast<int64_t>(index));
      },
      &task, static_cast<size_t>(count), 0);
}

}  // namespace tallow
