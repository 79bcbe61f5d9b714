// The arithmetic and the operands of the static int8 operators.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/ops/quantization.h"
#include "kernels/portable/window.h"

namespace tallow::ops {

inline float RatioOf(int32_t fixed) { return static_cast<float>(fixed) / (1 << kFractionBits); }

// A call of kQuantizedConvolution, or of kQuantizedLinear, whose window has no axes.
struct QuantizedLayer {
  // Input 2 has these rows, with a column for each filter. A sum, with the bias added, is scaled by
  // multiplier / 2^shift.
  enum Row : uint8_t { kBias, kMultiplier, kShift, kRowCount };
  static constexpr int32_t kMostShift = 86;

  explicit QuantizedLayer(const KernelContext& call);

  int32_t Parameter(Row row, int64_t filter) const { return parameters[row * filters + filter]; }
  int Shift(int64_t filter) const {
    return std::clamp<int32_t>(Parameter(kShift, filter), kFractionBits, kMostShift);
  }
  float Scale(int64_t filter) const {
    return std::ldexp(static_cast<float>(Parameter(kMultiplier, filter)), -Shift(filter));
  }

  // Turns a filter's sum, with its bias, into the output's element `at`.
  void Store(const Tensor& output, int64_t at, int64_t filter, int32_t sum) const;

  QuantizedLayerAttrs<> attrs;
  Window window;
  int64_t filters;
  int64_t depth;  // of one filter
  const int32_t* parameters;
  const int8_t* residual;  // or null
};

// For a kernel that meets NaN where it must give an int8.
Status RefuseNan(const KernelContext& call);

}  // namespace tallow::ops
