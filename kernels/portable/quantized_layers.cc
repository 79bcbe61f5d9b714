// Convolutions, linear layers and average pooling on int8, with integer arithmetic alone.
#include "kernels/operators.h"
#include "kernels/portable/layers.h"
#include "kernels/portable/pooling.h"
#include "kernels/portable/quantization.h"
#include "kernels/portable/shapes.h"

namespace tallow::ops {
namespace {

Status CheckLayer(const KernelContext& call) {
  QuantizedLayerAttrs<> attrs;
  TALLOW_REQUIRE(call, DecodeExactly(call, &attrs));
  Shape shape;
  TALLOW_TRY(ConvolvedShape(call, attrs, false, &shape));
  const Tensor& parameters = call.input(2);
  TALLOW_REQUIRE(call, call.input(1).type == DType::kInt8 && parameters.type == DType::kInt32);
  TALLOW_REQUIRE(call, (parameters.shape == Shape{QuantizedLayer::kRowCount, shape.back()}));
  TALLOW_REQUIRE(
      call, IsInt8(attrs.input_zero_point) && attrs.residual.IsValid() && attrs.range.IsValid());
  const bool gives_floats = call.output().type == DType::kFloat32;
  if (call.input_count() > kResidual) {
    const Tensor& residual = call.input(kResidual);
    TALLOW_REQUIRE(call, !gives_floats && residual.type == DType::kInt8 && residual.shape == shape);
  }
  call.ReserveScratch(call.thread_count() * shape.back() * sizeof(int32_t));
  return call.ExpectOutput(gives_floats ? DType::kFloat32 : DType::kInt8, shape);
}

Status RunLayer(const KernelContext& call) {
  const QuantizedLayer layer(call);
  call.ParallelFor(call.output().count() / layer.filters, [&](int thread, int64_t pixel) {
    int32_t* sums = call.scratch<int32_t>() + thread * layer.filters;
    layer.SumPixel<int8_t>(call, pixel, sums);
    for (int64_t filter = 0; filter < layer.filters; ++filter)
      layer.Store(call.output(), pixel * layer.filters + filter, filter, sums[filter]);
  });
  return {};
}

Status CheckInt8AveragePool(const KernelContext& call) {
  QuantizedPoolAttrs<> attrs;
  TALLOW_REQUIRE(call, DecodeExactly(call, &attrs));
  TALLOW_REQUIRE(call, attrs.input.IsValid() && attrs.range.IsValid());
  TALLOW_TRY(CheckPool(call, attrs.pool));
  // No sum can then overflow.
  TALLOW_REQUIRE(call, call.input(0).shape.Count(1, call.input(0).rank() - 1) < 1 << 23);
  for (const WindowAxis& axis : Window(call).axes) TALLOW_REQUIRE(call, axis.extent() < 1 << 20);
  call.ReserveScratch(call.thread_count() * call.output().shape.back() * sizeof(int32_t));
  return {};
}

Status RunInt8AveragePool(const KernelContext& call) {
  const auto attrs = Decode<QuantizedPoolAttrs>(call);
  const Int8Term term = attrs.input;
  const int64_t channels = call.output().shape.back();
  ForEachPatch(call, [&](int thread, const Patch& patch, int64_t target, int64_t image) {
    int32_t* sums = call.scratch<int32_t>() + thread * channels;
    std::fill_n(sums, channels, 0);
    int64_t count = 0;
    patch.ForEachPixel([&](int64_t pixel) {
      const int8_t* values = call.input(0).as<int8_t>() + image + pixel * channels;
      for (int64_t c = 0; c < channels; ++c) sums[c] += values[c] - term.zero_point;
      ++count;
    });
    const int64_t divisor = std::max<int64_t>(patch.Divisor<int64_t>(attrs.pool.divisor, count), 1);
    for (int64_t c = 0; c < channels; ++c) {
      call.output().as<int8_t>()[target + c] =
          attrs.range.Round(int64_t{sums[c]} * term.ratio / divisor);
    }
  });
  return {};
}

}  // namespace

// Inputs: tensor, weight, parameters, optional residual. The result may also be float32, which is
// not clamped.
const Operator kQuantizedConvolution = Define<QuantizedLayerAttrs<>>(
    "quantized_convolution", SetOf(DType::kInt8), {{3, 4}}, CheckLayer, RunLayer,
    kIsQuantizedLayer | kAddsResidual | kHasWindow, CostPerOutput);
// The same, on a matrix.
const Operator kQuantizedLinear =
    Define<QuantizedLayerAttrs<>>("quantized_linear", SetOf(DType::kInt8), {{3, 4}}, CheckLayer,
                                  RunLayer, kIsQuantizedLayer | kAddsResidual, CostPerOutput);
const Operator kQuantizedAveragePool =
    Define<QuantizedPoolAttrs<>>("quantized_average_pool", SetOf(DType::kInt8), {1},
                                 CheckInt8AveragePool, RunInt8AveragePool, kHasWindow);

}  // namespace tallow::ops
