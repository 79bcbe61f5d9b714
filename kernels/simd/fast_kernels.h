// Kernels on Highway, which picks the instruction set at run time. All are for float32.
#pragma once

#include "runtime/executor/fast_kernel.h"

namespace tallow::simd {

extern const FastKernel kAttention;
extern const FastKernel kConvolution;
extern const FastKernel kConvolutionStack;
extern const FastKernel kDirectConvolution;
extern const FastKernel kElementwise;
extern const FastKernel kGroupNorm;
extern const FastKernel kLinear;
extern const FastKernel kMatmul;
extern const FastKernel kNorm;
extern const FastKernel kPool;
extern const FastKernel kRecurrent;
extern const FastKernel kReduction;
extern const FastKernel kResize;
extern const FastKernel kSoftmax;
extern const FastKernel kTranspose;
extern const FastKernel kTransposedConvolution;
extern const FastKernel kWinograd;

// The first that accepts a call gets it.
inline constexpr const FastKernel* kFastKernels[] = {&kWinograd,
                                                     &kDirectConvolution,
                                                     &kTransposedConvolution,
                                                     &kConvolution,
                                                     &kConvolutionStack,
                                                     &kLinear,
                                                     &kMatmul,
                                                     &kRecurrent,
                                                     &kAttention,
                                                     &kElementwise,
                                                     &kNorm,
                                                     &kGroupNorm,
                                                     &kSoftmax,
                                                     &kPool,
                                                     &kReduction,
                                                     &kResize,
                                                     &kTranspose};

// Highway's number for the instruction set in use, on which packed weights depend.
int64_t InstructionSet();

}  // namespace tallow::simd
