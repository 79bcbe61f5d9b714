#pragma once

#include <atomic>

#include "runtime/core/thread_pool.h"

namespace tallow::test {

// Splits work as that many threads would, and does it backwards on this one.
class Turns final : public ThreadPool {
 public:
  explicit Turns(int count) : count_(count) {}
  int size() const override { return count_; }
  void ParallelFor(int64_t count, Task task) override {
    while (count-- > 0 && !cancelled) task(static_cast<int>(count % count_), count);
  }
  void* native() const override { return nullptr; }

  std::atomic<bool> cancelled{false};

 private:
  int count_;
};

}  // namespace tallow::test
