#pragma once

#include <cstdint>

#include "runtime/core/span.h"

namespace tallow {

// The threads that kernels and delegates share. Without one, all work runs on the caller.
class ThreadPool {
 public:
  using Task = FunctionRef<void(int thread, int64_t index)>;

  virtual int size() const = 0;
  // Runs the task for each index below `count`, and returns when all are done.
  virtual void ParallelFor(int64_t count, Task task) = 0;
  // The pthreadpool_t behind this pool, or null.
  virtual void* native() const = 0;

 protected:
  ~ThreadPool() = default;
};

}  // namespace tallow
