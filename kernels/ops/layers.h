// The attributes of the operators that multiply by weights.
#pragma once

#include "kernels/ops/codec.h"
#include "kernels/ops/elementwise.h"
#include "kernels/ops/window.h"

namespace tallow::ops {

inline constexpr int kNoActivation = -1;

// What a layer does to its sums, after the bias and the residual: activation(clamp(sum)).
struct Epilogue {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(activation, bounds);
  }

  int activation = kNoActivation;  // an ElementOp of one operand and no parameters
  Bounds bounds = {};
};

// Of the float linear layers and convolutions, fused or not. What one lacks has its default.
template <typename Int = int64_t>
struct LayerAttrs : ConvolutionAttrs<Int> {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    Fields(c, c.Has(kHasWindow), c.Has(kIsFused));
  }

  template <typename Codec>
  constexpr void Fields(Codec& c, bool has_window, bool is_fused) {
    if (has_window) ConvolutionAttrs<Int>::Fields(c);
    is_fused ? c(epilogue, winograd_tile) : c(epilogue.bounds);
  }

  Epilogue epilogue = {};
  // If 2 or 4, a fast kernel may use Winograd's algorithm, on output tiles of that side.
  int winograd_tile = 0;
};

// A record of kConvolutionStack.
template <typename Int = int64_t>
struct StackedLayer {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    layer.Fields(c, true, true);
    c(height, width);
  }

  LayerAttrs<Int> layer = {};
  Int height = 0;  // of its result
  Int width = 0;
};

// One scale and zero point for a whole tensor, found as it runs.
struct RoundToRangeAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(span, least_scale);
  }

  int span = 0;  // the levels are 0 to this
  double least_scale = 0;
};

struct DynamicLinearAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(epilogue, rounding);
  }

  Epilogue epilogue = {};
  RoundToRangeAttrs rounding = {};  // with a span of 0, each group of a row has its own scale
};

struct MatmulAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(b_is_transposed);
  }

  bool b_is_transposed = false;
};

struct RecurrentAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(runs_backwards);
  }

  bool runs_backwards = false;
};

}  // namespace tallow::ops
