// Int8 layers for Cortex-M4, M7, M33 and M55. They give exactly the portable kernels' results, read
// the weights where they lie, and run on one thread.
#pragma once

#include "kernels/cortex_m/instructions.h"
#include "runtime/executor/fast_kernel.h"

namespace tallow::cortex_m {

extern const FastKernel kDepthwise;
extern const FastKernel kProduct;

// The first that accepts a call gets it.
inline constexpr const FastKernel* kFastKernels[] = {&kDepthwise, &kProduct};

}  // namespace tallow::cortex_m
