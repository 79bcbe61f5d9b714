// The attributes of elementwise operators, and of chains of them.
#pragma once

#include <cmath>

#include "kernels/ops/codec.h"

namespace tallow::ops {

// Of kClamp, and of the result of a layer.
struct Bounds {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(min, max);
  }

  bool IsUnbounded() const { return min == -HUGE_VAL && max == HUGE_VAL; }

  double min = -HUGE_VAL;
  double max = HUGE_VAL;
};

struct EluAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(alpha, scale, input_scale);
  }

  double alpha = 1;
  double scale = 1;
  double input_scale = 1;
};

struct LeakyReluAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(negative_slope);
  }

  double negative_slope = 0;
};

struct SoftplusAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(beta, threshold);
  }

  double beta = 1;
  double threshold = 0;
};

// A record of kChain.
struct ChainStep {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(op, a, b, parameters[0], parameters[1]);
  }

  // The third operand of kWhere, which has no parameters.
  double c() const { return parameters[0]; }

  int op = 0;  // an ElementOp
  // These count the chain's inputs, and then the results of the steps before.
  int a = 0;
  int b = 0;
  double parameters[2] = {};  // the first floats of its operator; a third is 1
};

}  // namespace tallow::ops
