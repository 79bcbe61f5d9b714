#pragma once

#include "runtime/core/memory.h"

namespace tallow {

// An allocator that gives at most so many bytes at a time. One thread uses it at a time.
class Budget final : public Allocator {
 public:
  explicit Budget(Allocator& source) : source_(source) {}

  void set_limit(uint64_t bytes) { limit_ = bytes; }
  uint64_t limit() const { return limit_; }
  uint64_t used() const { return used_; }

  void* Allocate(size_t bytes) override;
  void Free(void* memory) override;

  // For memory that comes from elsewhere. Charge gives false, and takes nothing, past the limit.
  bool Charge(uint64_t bytes);
  void Refund(uint64_t bytes) { used_ -= bytes; }

  // Whether the limit has been met since this was last asked.
  bool TakeRefusal() { return std::exchange(has_refused_, false); }

 private:
  Allocator& source_;
  uint64_t limit_ = UINT64_MAX;
  uint64_t used_ = 0;
  bool has_refused_ = false;
};

}  // namespace tallow
