// Interpolation along one axis. Every mode is separable, so the compiler resizes axis by axis.
#include "kernels/portable/resize.h"

#include "kernels/operators.h"
#include "kernels/portable/shapes.h"
#include "kernels/portable/types.h"

namespace tallow::ops {
namespace {

Status CheckResize(const Call& call) {
  const Tensor& input = call.input(0);
  TALLOW_REQUIRE(call, IsAxis(call.integer(0), input) && input.shape[call.axis()] > 0);
  TALLOW_REQUIRE(call, call.integer(1) >= 0 && call.integer(1) <= kBicubicAntialiased);
  call.ReserveScratch((input.shape[call.axis()] + kCubicTaps) * sizeof(double));
  return call.ExpectOutput(input.type,
                           WithSize(input.shape, call.axis(), call.output().shape[call.axis()]));
}

Status RunResize(const Call& call) {
  const Lanes lanes(call.input(0).shape, call.axis());
  return Dispatch<kFloats>(call.output().type, [&](auto zero) {
    using T = decltype(zero);
    Resampler<T> taps(call, call.scratch<T>());
    for (int64_t position = 0; position < taps.output && !call.IsCancelled(); ++position) {
      taps.Aim(position);
      for (int64_t outer = 0; outer < lanes.outer; ++outer) {
        T* output = call.output().as<T>() + (outer * taps.output + position) * lanes.inner;
        std::fill_n(output, lanes.inner, zero);
        for (int64_t tap = 0; tap < taps.count; ++tap) {
          const int64_t source = taps.Source(tap);
          const T* input = call.input(0).as<T>() + (outer * taps.input + source) * lanes.inner;
          const T weight = taps.weights[tap];
          for (int64_t i = 0; i < lanes.inner; ++i) output[i] += weight * input[i];
        }
      }
    }
  });
}

}  // namespace

// Ints: axis, an Interpolation, align_corners, and optionally whether the nearest element is that
// of PyTorch's general kernel. Floats: an optional scale factor.
const Operator kResize = {"resize", kFloats, {1, {3, 4}, {0, 1}}, CheckResize, RunResize};

}  // namespace tallow::ops
