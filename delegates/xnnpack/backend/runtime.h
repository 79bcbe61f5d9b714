#pragma once

#include "runtime/core/span.h"
#include "xnnpack.h"

namespace tallow::xnnpack {

// An xnn_runtime that works in the caller's scratch, so that XNNPACK's tensors share the arena, and
// that can run node by node. XNNPACK's interface offers neither, so this class reaches into the
// structures of the pinned revision.
class Runtime {
 public:
  Runtime() = default;
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime() { Clear(); }

  xnn_status Build(xnn_subgraph_t subgraph, xnn_weights_cache_t weights, pthreadpool_t threads,
                   bool may_use_halves);
  void Clear();

  xnn_runtime_t get() const { return runtime_; }
  uint64_t ScratchBytes() const;
  // False if it is there already. Otherwise the runtime must be set up again.
  bool MoveScratch(void* scratch);
  // Runs one of the blob's nodes, with the conversions that XNNPACK has put beside it. `next`
  // starts at 0.
  xnn_status RunNode(pthreadpool_t threads, size_t* next);
  bool computes_in_halves() const { return computes_in_halves_; }
  // Once it is set up.
  const void* DataOf(uint32_t value) const;

 private:
  bool computes_in_halves_ = false;
  xnn_workspace_t workspace_ = nullptr;
  xnn_runtime_t runtime_ = nullptr;
};

}  // namespace tallow::xnnpack
