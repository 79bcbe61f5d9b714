// Kernels on Highway, which picks the instruction set at run time.
#pragma once

#include "runtime/executor/fast_kernel.h"

namespace tallow::simd {

// The first that accepts a call gets it. Users' selection.h files name these, so a kernel keeps its
// name when it takes on more operators.
// clang-format off
#define TALLOW_SIMD_KERNELS(X) \
  X(Winograd) X(DirectConvolution) X(TransposedConvolution) X(HalfGemm) X(Convolution) \
  X(ConvolutionStack) X(Linear) X(VectorProduct) X(Matmul) X(Recurrent) X(DecodeAttention) \
  X(Attention) X(Elementwise) X(Norm) X(GroupNorm) X(Softmax) X(Pool) \
  X(Reduction) X(Resize) X(Transpose) X(DynamicLinear) X(Int8Winograd) \
  X(Int8Depthwise) X(Int8Direct) X(Int8Gemm) X(Int8Elementwise) X(Int8MaxPool) \
  X(Cast) X(IntegerElementwise) X(IntegerReduction) X(Sort) X(Suppression) X(Distances) X(Fft) \
  X(Algebra) X(MultiplyPairs)
// clang-format on

#define TALLOW_DECLARATION(name) extern const FastKernel k##name;
TALLOW_SIMD_KERNELS(TALLOW_DECLARATION)
#undef TALLOW_DECLARATION

#define TALLOW_ADDRESS(name) &k##name,
inline constexpr const FastKernel* kFastKernels[] = {TALLOW_SIMD_KERNELS(TALLOW_ADDRESS)};
#undef TALLOW_ADDRESS

}  // namespace tallow::simd
