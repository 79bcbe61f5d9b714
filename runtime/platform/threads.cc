#include "runtime/platform/threads.h"

#include <sched.h>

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

Threads::~Threads() {
  if (owners_ == nullptr || owners_->fetch_sub(1, std::memory_order_acq_rel) > 1) return;
  pthreadpool_destroy(pool_);
  Heap().Free(owners_);
}

void Threads::Share(const Threads& other) {
  pool_ = other.pool_;
  owners_ = other.owners_;
  count_ = other.count_;
  if (owners_ != nullptr) owners_->fetch_add(1, std::memory_order_relaxed);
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
  Owned<std::atomic<int>> owners;
  TALLOW_TRY(New<std::atomic<int>>(Heap(), diagnostic, &owners, 1));
  owners_ = owners.release();
  pool_ = pthreadpool_create(count);
  if (pool_ == nullptr) {
    return TALLOW_FAIL(diagnostic, kOutOfMemory, "cannot start {} threads", count);
  }
  count_ = count;
  return {};
}

void Threads::ParallelFor(int64_t count, Task task) {
  pthreadpool_parallelize_1d_with_thread(
      pool_,
      [](void* erased, size_t thread, size_t index) {
        (*static_cast<Task*>(erased))(static_cast<int>(thread), static_cast<int64_t>(index));
      },
      &task, static_cast<size_t>(count), 0);
}

}  // namespace tallow
