// The attributes of convolution and pooling. Their tensors are [batch, spatial..., channels].
#pragma once

#include "kernels/ops/codec.h"

namespace tallow::ops {

template <typename Int = int64_t>
struct SlidingAxis {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(kernel, stride, dilation, before, after);
  }

  Int extent() const { return (kernel - 1) * dilation + 1; }
  // The padded input must hold one window.
  Int OutputSize(const Int& input) const {
    return (before + input + after - extent()) / stride + 1;
  }
  Int TransposedOutputSize(const Int& input) const {
    return (input - 1) * stride + extent() - before - after;
  }

  // Whether it has this size, and neither skips nor spreads.
  bool IsDense(int64_t size) const { return kernel == size && stride == 1 && dilation == 1; }
  bool IsPointwise() const { return IsDense(1) && before == 0 && after == 0; }

  Int kernel = 1;  // in pooling, 0 makes the windows share out the input
  Int stride = 1;
  Int dilation = 1;
  // Padding. A transposed convolution cuts it from its output, and adds to that where it is
  // negative.
  Int before = 0;
  Int after = 0;
};

template <typename Int = int64_t>
using WindowAttrs = SpatialList<SlidingAxis<Int>>;

// The attributes of every kind of convolution begin with these.
template <typename Int = int64_t>
struct ConvolutionAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(groups, window);
  }

  Int groups = 1;
  WindowAttrs<Int> window = {};
};

// What an average pool divides by, unless a positive number is given. Stored in files.
inline constexpr int64_t kCountInside = 0;
inline constexpr int64_t kCountWithPadding = -1;

template <typename Int = int64_t>
struct PoolAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(divisor, window);
  }

  Int divisor = kCountInside;  // a max pool ignores it
  WindowAttrs<Int> window = {};
};

}  // namespace tallow::ops
