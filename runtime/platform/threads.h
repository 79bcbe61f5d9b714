#pragma once

#include "runtime/core/status.h"
#include "runtime/core/thread_pool.h"

namespace tallow {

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

  // Before each run. The child of a fork has none of the pool's threads, so it starts its own.
  Status Revive(Diagnostic& diagnostic);
  // After each. The workers sleep at once, unless this run came right after the one before.
  void EndRun();

  int size() const override { return count_; }
  void ParallelFor(int64_t count, Task task) override;
  void* native() const override;

 private:
  struct Pool;

  Pool* pool_ = nullptr;  // null for one thread
  int count_ = 1;
  bool follows_closely_ = false;
};

}  // namespace tallow
