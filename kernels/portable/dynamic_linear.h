// A linear layer with integer weights, which rounds its float input to int8 as it runs.
#pragma once

#include <cstdint>

#include "kernels/ops/layers.h"
#include "kernels/portable/fused_layers.h"

namespace tallow::ops {

// One scale and zero point for a whole tensor, as PyTorch's choose_qparams finds them.
struct TensorRounding {
  TensorRounding(float least, float most, RoundToRangeAttrs attrs);
  static TensorRounding Of(const Tensor& input, RoundToRangeAttrs attrs);

  // The level, less the zero point.
  float Steps(float x) const;

  float scale;  // NaN unless the tensor is finite
  float factor;
  float zero_point;
  float span;
};

// The operands of kDynamicLinear. Weights are either
//   int8 [filters, depth], with float32 scales [filters], or
//   uint8 [filters, 16 * groups], with bfloat16 scales [filters, groups]. A byte holds two weights
//   plus 8, the first in its low half, and a group is 32 weights.
struct DynamicLinear : DynamicLinearAttrs {
  enum Input : uint8_t { kInput, kWeight, kScales, kBias, kAddend };
  static constexpr int64_t kNibbleGroup = 32;
  // Some models have a few huge activations, which would leave no levels for the rest of a row.
  static constexpr int64_t kByteGroup = 64;

  explicit DynamicLinear(const KernelContext& call);

  // Each group of an input row gets the scale that makes its largest magnitude 127.
  int64_t group() const { return has_nibbles ? kNibbleGroup : kByteGroup; }
  int64_t groups() const { return (depth + group() - 1) / group(); }
  int Weight(int64_t filter, int64_t k) const {
    if (!has_nibbles) return static_cast<const int8_t*>(weights)[filter * depth + k];
    const uint8_t pair =
        static_cast<const uint8_t*>(weights)[(filter * groups() * kNibbleGroup + k) / 2];
    return (pair >> (k % 2 * 4) & 15) - 8;
  }

  const void* weights;
  bool has_nibbles;
  int64_t rows;
  int64_t filters;
  int64_t depth;
};

}  // namespace tallow::ops
