// Takes an elementwise call through in blocks that fit the cache, and hides its broadcasting.
#pragma once

#include <cstdint>

#include "runtime/executor/operator.h"

namespace tallow::ops {

inline constexpr int kMaxBlockInputs = 8;

// Contiguous runs of one length. The output may be one of the inputs.
struct ElementBlock {
  const void* inputs[kMaxBlockInputs];
  void* output;
  int64_t count;
  float* scratch;
};

struct BlockSizes {
  int64_t elements;            // the most in a block, as a multiple of 16
  int64_t scratch_floats = 0;  // for the visitor's own use
};

void ReserveBlockScratch(const KernelContext& call, BlockSizes sizes);

// On the call's threads.
void ForEachBlock(const KernelContext& call, BlockSizes sizes,
                  FunctionRef<void(const ElementBlock&)> visit);

}  // namespace tallow::ops
