// Kernels on Highway, which picks the instruction set at run time.
#pragma once

#include "runtime/executor/operator.h"

namespace tallow::simd {

extern const FastKernel kAttention;
extern const FastKernel kLayerNorm;
extern const FastKernel kRmsNorm;

inline constexpr const FastKernel* kFastKernels[] = {&kAttention, &kLayerNorm, &kRmsNorm};

}  // namespace tallow::simd
