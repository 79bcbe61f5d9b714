// Interpolation along one axis. Every mode is separable, so the compiler resizes axis by axis.
#include "kernels/portable/resize.h"

#include "kernels/operators.h"
#include "kernels/portable/shapes.h"
#include "kernels/portable/types.h"

namespace tallow::ops {
namespace {

Status CheckResize(const KernelContext& call) {
  const Tensor& input = call.input(0);
  TALLOW_REQUIRE(call, IsAxis(AxisOf(call), input) && input.shape[AxisOf(call)] > 0);
  const int interpolation = Decode<ResizeAttrs>(call).interpolation;
  TALLOW_REQUIRE(call, interpolation >= 0 && interpolation <= kBicubicAntialiased);
  call.ReserveScratch((input.shape[AxisOf(call)] + kCubicTaps) * sizeof(double));
  return call.ExpectOutput(input.type,
                           WithSize(input.shape, AxisOf(call), call.output().shape[AxisOf(call)]));
}

Status RunResize(const KernelContext& call) {
  const Lanes lanes(call.input(0).shape, AxisOf(call));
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

const Operator kResize =
    Define<ResizeAttrs<>>("resize", kFloats, {1}, CheckResize, RunResize, kIsSmooth | kIsAlongAxis);

}  // namespace tallow::ops
