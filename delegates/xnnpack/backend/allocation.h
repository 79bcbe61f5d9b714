// XNNPACK has one allocator for the whole process. This one passes each request on to the executor
// that is being prepared, so that its limit covers XNNPACK too.
#pragma once

#include "runtime/core/memory.h"
#include "xnnpack.h"

namespace tallow::xnnpack {

extern const xnn_allocator kAllocator;

// While it lives, what XNNPACK allocates on this thread comes from `source`, which must outlive
// that.
class AllocationScope {
 public:
  explicit AllocationScope(Allocator& source);
  AllocationScope(const AllocationScope&) = delete;
  AllocationScope& operator=(const AllocationScope&) = delete;
  ~AllocationScope();

  void* Allocate(size_t bytes);
  Allocator& source() const { return source_; }
  // XNNPACK does not report every failure: its convolution then leaves itself out of the graph.
  bool has_failed() const { return has_failed_; }

 private:
  Allocator& source_;
  bool has_failed_ = false;
  AllocationScope* outer_;
};

}  // namespace tallow::xnnpack
