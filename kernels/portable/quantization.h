// The arithmetic and the operands of the static int8 operators.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/ops/quantization.h"
#include "kernels/portable/arithmetic.h"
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

  // Of each filter, with its bias. It wraps, as only a damaged file can make it overflow.
  template <typename T>
  void SumPixel(const KernelContext& call, int64_t pixel, int32_t* sums) const {
    const int64_t channels = call.input(1).shape.back();
    const int64_t group_filters = filters / attrs.groups;
    const int32_t zero_point = attrs.input_zero_point;
    std::copy_n(parameters, filters, sums);
    if (channels == 0) return;
    window.ForEachTap(false, pixel, [&](int64_t tap, int64_t source) {
      const T* input = call.input(0).as<T>() + source * attrs.groups * channels;
      for (int64_t filter = 0; filter < filters; input += channels) {
        for (const int64_t end = filter + group_filters; filter < end; ++filter) {
          const int8_t* weight = call.input(1).as<int8_t>() + tap * channels + filter * depth;
          int32_t sum = sums[filter];
          for (int64_t i = 0; i < channels; ++i)
            sum = Plus<int32_t>(sum, (input[i] - zero_point) * weight[i]);
          sums[filter] = sum;
        }
      }
    });
  }

  // Of such a sum, with kFractionBits.
  int64_t Fixed(int64_t filter, int32_t sum) const {
    return (int64_t{sum} * Parameter(kMultiplier, filter)) >> (Shift(filter) - kFractionBits);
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
