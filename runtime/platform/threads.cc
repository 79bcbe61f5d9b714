#include "runtime/platform/threads.h"

#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <mutex>

#include "pthreadpool.h"
#include "runtime/platform/heap.h"

// From pthreadpool_short_spin.patch: makes the workers sleep, and not spin, until the next task.
extern "C" void pthreadpool_rest(pthreadpool_t pool);

namespace tallow {
namespace {

using Clock = std::chrono::steady_clock;

// Workers spin for this long at most.
constexpr auto kSpin = std::chrono::milliseconds(1);

// New threads inherit the caller's cores, and it may be bound to one.
pthreadpool_t CreatePool(int count) {
#ifdef __linux__
  cpu_set_t own;
  if (sched_getaffinity(0, sizeof(own), &own) == 0 && CPU_COUNT(&own) == 1) {
    const CoreSet cores = ProcessCores();
    cpu_set_t all = own;
    for (size_t i = 0; i < cores.size(); ++i) {
      if (cores[i]) CPU_SET(i, &all);
    }
    sched_setaffinity(0, sizeof(all), &all);
    pthreadpool_t pool = pthreadpool_create(count);
    sched_setaffinity(0, sizeof(own), &own);
    return pool;
  }
#endif
  return pthreadpool_create(count);
}

}  // namespace

struct Threads::Pool {
  pthreadpool_t threads = nullptr;
  std::atomic<pid_t> process{0};  // in which they run
  std::atomic<int> owners{1};
  std::mutex starting;
  std::atomic<Clock::time_point> last_end{Clock::time_point()};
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
  if (pool_ == nullptr) return {};
  follows_closely_ = Clock::now() - pool_->last_end.load(std::memory_order_relaxed) < kSpin;
  if (pool_->process == getpid()) return {};
  const std::lock_guard<std::mutex> lock(pool_->starting);
  if (pool_->process == getpid()) return {};
  pool_->threads = CreatePool(count_);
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

void Threads::EndRun() {
  if (pool_ == nullptr || pool_->threads == nullptr) return;
  if (!follows_closely_) pthreadpool_rest(pool_->threads);
  pool_->last_end.store(Clock::now(), std::memory_order_relaxed);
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
