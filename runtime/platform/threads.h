#pragma once

#include <atomic>

#include "runtime/core/status.h"
#include "runtime/core/thread_pool.h"

struct pthreadpool;

namespace tallow {

// The number of fast cores that this process may run on.
int DefaultThreadCount();

// One pthreadpool, for XNNPACK and Tallow's own kernels alike.
class Threads final : public ThreadPool {
 public:
  static constexpr int kMaxCount = 1024;

  Threads() = default;
  Threads(const Threads&) = delete;
  Threads& operator=(const Threads&) = delete;
  ~Threads();

  // The count includes the caller's thread, and 0 means the default. May succeed only once.
  Status Start(int count, Diagnostic& diagnostic);
  // In place of Start. The two then take turns on one pool, which lives as long as either.
  void Share(const Threads& other);

  int size() const override { return count_; }
  void ParallelFor(int64_t count, Task task) override;
  void* native() const override { return pool_; }

 private:
  pthreadpool* pool_ = nullptr;
  std::atomic<int>* owners_ = nullptr;  // of the pool
  int count_ = 1;
};

}  // namespace tallow
