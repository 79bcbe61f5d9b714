#include "kernels/operators.h"
#include "kernels/portable/arithmetic.h"
#include "kernels/portable/layers.h"
#include "kernels/portable/shapes.h"
#include "kernels/portable/types.h"
#include "kernels/portable/window.h"

namespace tallow::ops {
namespace {

template <bool kTransposed>
Status CheckConvolution(const KernelContext& call) {
  LayerAttrs<> attrs;
  TALLOW_REQUIRE(call, DecodeExactly(call, &attrs));
  Shape shape;
  TALLOW_TRY(ConvolvedShape(call, attrs, kTransposed, &shape));
  TALLOW_REQUIRE(call, HaveLayerTypes(call));
  TALLOW_REQUIRE(call, call.input_count() < 3 || call.input(2).shape == Shape{shape.back()});
  return call.ExpectOutput(call.input(0).type, shape);
}

template <bool kTransposed, typename T>
void ConvolvePixel(const KernelContext& call, const LayerAttrs<>& attrs, const Window& window,
                   int64_t pixel) {
  const Shape& weight_shape = call.input(1).shape;
  const int64_t groups = attrs.groups;
  const int64_t depth = weight_shape.back();
  const int64_t filters = weight_shape[0];
  const int64_t filter_size = weight_shape.Count(1, weight_shape.rank);
  T* output = call.output().as<T>() + pixel * filters;
  const T* residual = ResidualOf<T>(call);
  for (int64_t filter = 0; filter < filters; ++filter) {
    output[filter] = residual != nullptr ? residual[pixel * filters + filter] : 0;
  }

  const int64_t group_filters = filters / groups;
  const auto add_tap = [&](int64_t tap, int64_t source) {
    const T* input = call.input(0).as<T>() + source * groups * depth;
    for (int64_t filter = 0; filter < filters; input += depth) {
      for (const int64_t end = filter + group_filters; filter < end; ++filter) {
        output[filter] +=
            DotWeights(input, call.input(1), filter * filter_size + tap * depth, depth);
      }
    }
  };
  if (depth > 0) window.ForEachTap(kTransposed, pixel, add_tap);
  const T* bias = call.input_count() > 2 ? call.input(2).as<T>() : nullptr;
  for (int64_t filter = 0; filter < filters; ++filter) {
    const T sum = bias != nullptr ? output[filter] + bias[filter] : output[filter];
    output[filter] = Clamped<T>(sum, attrs.epilogue.bounds.min, attrs.epilogue.bounds.max);
  }
}

template <bool kTransposed>
Status RunConvolution(const KernelContext& call) {
  const auto attrs = Decode<LayerAttrs>(call);
  const Window window(call);
  const Tensor& output = call.output();
  return Dispatch<kFloats>(output.type, [&](auto zero) {
    call.ParallelFor(output.count() / output.shape.back(), [&](int /*thread*/, int64_t pixel) {
      ConvolvePixel<kTransposed, decltype(zero)>(call, attrs, window, pixel);
    });
  });
}

}  // namespace

// Inputs: tensor, weight [out, kernel..., in / groups], optional bias.
const Operator kConvolution =
    Define<LayerAttrs<>>("convolution", kFloats, {{2, 3}}, CheckConvolution<false>,
                         RunConvolution<false>, kLayerTraits | kHasWindow, CostPerOutput);
const Operator kTransposedConvolution =
    Define<LayerAttrs<>>("transposed_convolution", kFloats, {{2, 3}}, CheckConvolution<true>,
                         RunConvolution<true>, kLayerTraits | kHasWindow, CostPerInput);

}  // namespace tallow::ops
