// What linear layers, convolutions and their fused forms share.
#pragma once

#include "kernels/ops/layers.h"
#include "kernels/portable/arithmetic.h"
#include "runtime/core/half.h"
#include "runtime/executor/operator.h"

namespace tallow::ops {

template <typename T>
const T* ResidualOf(const KernelContext& call) {
  return call.input_count() > kResidual ? call.input(kResidual).as<T>() : nullptr;
}

// Whether all inputs have the type of input 0, but for the weights, which are the inputs from 1 to
// `weights`. Beside float32, those may be float16 or bfloat16.
bool HaveLayerTypes(const KernelContext& call, size_t weights = 1);

// The dot product with some elements of such weights.
template <typename T>
T DotWeights(const T* input, const Tensor& weights, int64_t first, int64_t count) {
  if constexpr (std::is_same_v<T, float> && (Contains(kBuiltTypes, DType::kFloat16) ||
                                             Contains(kBuiltTypes, DType::kBFloat16))) {
    if (IsHalf(weights.type)) {
      constexpr int64_t kChunk = 64;
      float wide[kChunk];
      float sum = 0;
      for (int64_t i = 0; i < count; i += kChunk) {
        Widen(weights, first + i, std::min(kChunk, count - i), wide);
        sum += Dot(input + i, wide, std::min(kChunk, count - i));
      }
      return sum;
    }
  }
  return Dot(input, weights.as<T>() + first, count);
}

// Checks the window and the shapes of a convolution's input and weight, and gives its result's.
Status ConvolvedShape(const KernelContext& call, const ConvolutionAttrs<>& attrs, bool transposed,
                      Shape* shape);

inline constexpr Traits kLayerTraits = kIsLayer | kIsSmooth | kTakesHalfWeights;

// Where each element of the output meets one filter, or each row of the input meets all weights.
double CostPerOutput(const KernelContext& call);
double CostPerInput(const KernelContext& call);

// Where the operand's matrix for one of the output's matrices starts.
inline int64_t MatrixStart(const Shape& operand, const Shape& output, int64_t matrix) {
  int64_t start = 0;
  for (int i = output.rank - 3; i >= 0; --i) {
    if (operand[i] != 1) start += matrix % output[i] * operand.Count(i + 1, operand.rank);
    matrix /= output[i];
  }
  return start;
}

}  // namespace tallow::ops
