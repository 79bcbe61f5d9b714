#include "runtime/platform/threads.h"

#include <atomic>
#include <chrono>
#include <mutex>

#include "pthreadpool.h"
#include "runtime/platform/heap.h"
#include "runtime/platform/system.h"

// From pthreadpool_short_spin.patch: makes the workers sleep, and not spin, until the next task.
extern "C" void pthreadpool_rest(pthreadpool_t pool);

namespace tallow {
namespace {

using Clock = std::chrono::steady_clock;

// Workers spin for this long at most.
constexpr auto kSpin = std::chrono::milliseconds(1);

}  // namespace

struct Threads::Pool {
  pthreadpool_t threads = nullptr;
  std::atomic<int> process{0};  // in which they run
  std::atomic<int> owners{1};
  std::mutex starting;
  std::atomic<Clock::time_point> last_end{Clock::time_point()};
};

Threads::~Threads() {
  if (pool_ == nullptr || pool_->owners.fetch_sub(1, std::memory_order_acq_rel) > 1) return;
  // Another process's threads would be waited for for good.
  if (pool_->process == os::ProcessId()) os::DestroyThreadPool(pool_->threads);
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
  if (count == 0) count = os::DefaultThreadCount();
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
  if (pool_->process == os::ProcessId()) return {};
  const std::lock_guard<std::mutex> lock(pool_->starting);
  if (pool_->process == os::ProcessId()) return {};
  pool_->threads = os::CreateThreadPool(count_);
  if (pool_->threads == nullptr) {
    return TALLOW_FAIL(diagnostic, kOutOfMemory,
                       "cannot start {} threads"  //
                       TALLOW_CAUSE("the process has met a limit on threads or on memory")
                           TALLOW_FIX("ask for fewer; with 1, none is started"),
                       count_);
  }
  count_ = static_cast<int>(pthreadpool_get_threads_count(pool_->threads));
  pool_->process = os::ProcessId();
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
