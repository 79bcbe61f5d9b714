// What linear layers, convolutions and their fused forms share.
#pragma once

#include "kernels/portable/chain.h"

namespace tallow::ops {

template <typename T>
const T* ResidualOf(const Call& call) {
  return call.input_count() > kResidual ? call.input(kResidual).as<T>() : nullptr;
}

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
