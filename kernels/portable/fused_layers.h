#pragma once

#include "kernels/portable/chain.h"
#include "kernels/portable/layers.h"

namespace tallow::ops {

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

}  // namespace tallow::ops
