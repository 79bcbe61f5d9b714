// Kernels on Highway, which picks the instruction set at run time.
#pragma once

#include "runtime/executor/fast_kernel.h"

namespace tallow::simd {

extern const FastKernel kAttention;
extern const FastKernel kConvolution;
extern const FastKernel kConvolutionStack;
extern const FastKernel kDirectConvolution;
extern const FastKernel kDynamicLinear;
extern const FastKernel kElementwise;
extern const FastKernel kGroupNorm;
extern const FastKernel kHalfGemm;
extern const FastKernel kInt8Depthwise;
extern const FastKernel kInt8Elementwise;
extern const FastKernel kInt8Gemm;
extern const FastKernel kInt8MaxPool;
extern const FastKernel kInt8Winograd;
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
                                                     &kHalfGemm,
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
                                                     &kTranspose,
                                                     &kDynamicLinear,
                                                     &kInt8Winograd,
                                                     &kInt8Depthwise,
                                                     &kInt8Gemm,
                                                     &kInt8Elementwise,
                                                     &kInt8MaxPool};

// Highway's number for the instruction set in use, on which packed weights depend.
int64_t InstructionSet();

}  // namespace tallow::simd
