// What linear layers, convolutions and their fused forms share.
#pragma once

#include "kernels/portable/arithmetic.h"
#include "kernels/portable/chain.h"
#include "runtime/core/half.h"

namespace tallow::ops {

template <typename T>
const T* ResidualOf(const Call& call) {
  return call.input_count() > kResidual ? call.input(kResidual).as<T>() : nullptr;
}

// Whether all inputs have the type of input 0, but for the weights, which are the inputs from 1 to
// `weights`. Beside float32, those may be float16 or bfloat16.
bool HaveLayerTypes(const Call& call, size_t weights = 1);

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
Status ConvolvedShape(const Call& call, bool transposed, Shape* shape);

// The last two integers of a fused layer.
struct Fusion {
  static constexpr int kInts = 2;
  static constexpr int64_t kNoActivation = -1;

  // A layer that is not fused has the defaults.
  explicit Fusion(const Call& call);

  // An ElementOp of one operand and no parameters.
  int64_t activation = kNoActivation;
  // If 2 or 4, a fast kernel may use Winograd's algorithm, on output tiles of that side.
  int64_t winograd_tile = 0;
};

// Whether the number can be a Fusion's activation.
bool IsActivation(int64_t number);
void ActivatePortably(int64_t activation, const Tensor& tensor);

// How many numbers Winograd's algorithm keeps in place of the 9 of a 3x3 kernel.
constexpr int64_t WinogradPoints(int64_t tile) { return (tile + 2) * (tile + 2); }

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
