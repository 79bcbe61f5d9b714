// Layers with int8 weights and activations of 16 bits, and the way into and out of those.
#include "kernels/bare/cells.h"
#include "kernels/operators.h"
#include "kernels/portable/layers.h"
#include "kernels/portable/quantization.h"

namespace tallow::ops {
namespace {

constexpr TypeSet kLevels = SetOf(DType::kInt8) | SetOf(DType::kInt16);
constexpr TypeSet kRescaled = kLevels | SetOf(DType::kInt32) | SetOf(DType::kFloat32);

int32_t LevelAt(const Tensor& tensor, int64_t at) {
  return tensor.type == DType::kInt8    ? int32_t{tensor.as<int8_t>()[at]}
         : tensor.type == DType::kInt16 ? int32_t{tensor.as<int16_t>()[at]}
                                        : tensor.as<int32_t>()[at];
}

void SetLevel(const Tensor& tensor, int64_t at, int64_t level) {
  if (tensor.type == DType::kInt8) tensor.as<int8_t>()[at] = static_cast<int8_t>(level);
  if (tensor.type == DType::kInt16) tensor.as<int16_t>()[at] = static_cast<int16_t>(level);
  if (tensor.type == DType::kInt32) tensor.as<int32_t>()[at] = static_cast<int32_t>(level);
}

bool IsFloat32(const Tensor& tensor) {
  return Contains(kBuiltTypes, DType::kFloat32) && tensor.type == DType::kFloat32;
}

Status CheckRescale(const KernelContext& call) {
  constexpr int kMostShift = 150;
  RescaleAttrs attrs;
  const Tensor& output = call.output();
  TALLOW_REQUIRE(call,
                 DecodeExactly(call, &attrs) && Contains(kRescaled & kBuiltTypes, output.type));
  TALLOW_REQUIRE(call, IsInt8(attrs.input_zero_point) && attrs.range.Fits(output.type));
  const int floats = IsFloat32(call.input(0)) + IsFloat32(output);
  TALLOW_REQUIRE(call, floats == 0
                           ? attrs.shift >= 1 && attrs.shift <= 62
                           : floats == 1 && attrs.shift > -kMostShift && attrs.shift < kMostShift);
  return call.ExpectOutput(output.type, call.input(0).shape);
}

Status RunRescale(const KernelContext& call) {
  const auto attrs = Decode<RescaleAttrs>(call);
  const auto [zero_point, min, max] = attrs.range;
  const Tensor& input = call.input(0);
  const Tensor& output = call.output();
  const float factor = IsFloat32(input) || IsFloat32(output) ? attrs.Factor() : 0;
  for (int64_t i = 0, count = output.count(); i < count; ++i) {
    if (IsFloat32(input)) {
      const float steps = input.as<float>()[i] * factor;
      if (std::isnan(steps)) return RefuseNan(call);
      const float bounded = Clamped<float>(steps, min - zero_point, max - zero_point);
      SetLevel(output, i, static_cast<int32_t>(std::nearbyint(bounded)) + zero_point);
      continue;
    }
    const auto level = Minus<int32_t>(LevelAt(input, i), attrs.input_zero_point);
    if (IsFloat32(output)) {
      output.as<float>()[i] = static_cast<float>(level) * factor;
    } else {
      const int64_t scaled = tallow_bare::Scaled(level, attrs.multiplier, attrs.shift);
      SetLevel(output, i, Clamped<int64_t>(scaled + zero_point, min, max));
    }
  }
  return {};
}

Status CheckWideLayer(const KernelContext& call) {
  QuantizedLayerAttrs<> attrs;
  TALLOW_REQUIRE(call, DecodeExactly(call, &attrs));
  Shape shape;
  TALLOW_TRY(ConvolvedShape(call, attrs, false, &shape));
  const Tensor& parameters = call.input(2);
  const DType type = call.output().type;
  TALLOW_REQUIRE(call, call.input(1).type == DType::kInt8 && parameters.type == DType::kInt32);
  TALLOW_REQUIRE(call, (parameters.shape == Shape{QuantizedLayer::kRowCount, shape.back()}));
  TALLOW_REQUIRE(call, call.input(0).type == DType::kInt8 ? IsInt8(attrs.input_zero_point)
                                                          : attrs.input_zero_point == 0);
  TALLOW_REQUIRE(call, IsFloat32(call.output()) || Contains(kLevels, type));
  TALLOW_REQUIRE(call, attrs.range.Fits(type == DType::kInt16 ? type : DType::kInt8) &&
                           attrs.residual.zero_point == 0);
  call.ReserveScratch(call.thread_count() * shape.back() * sizeof(int32_t));
  return call.ExpectOutput(type, shape);
}

Status RunWideLayer(const KernelContext& call) {
  const QuantizedLayer layer(call);
  const Tensor& output = call.output();
  call.ParallelFor(output.count() / layer.filters, [&](int thread, int64_t pixel) {
    int32_t* sums = call.scratch<int32_t>() + thread * layer.filters;
    call.input(0).type == DType::kInt8 ? layer.SumPixel<int8_t>(call, pixel, sums)
                                       : layer.SumPixel<int16_t>(call, pixel, sums);
    for (int64_t f = 0, at = pixel * layer.filters; f < layer.filters; ++f, ++at) {
      if (output.type == DType::kInt16) {
        output.as<int16_t>()[at] = layer.attrs.range.Round<int16_t>(layer.Fixed(f, sums[f]));
      } else {
        layer.Store(output, at, f, sums[f]);
      }
    }
  });
  return {};
}

}  // namespace

// Between any two of float32, int8, int16 and int32. From a float, halves go to even.
const Operator kRescale =
    Define<RescaleAttrs>("rescale", kRescaled, {1}, CheckRescale, RunRescale, kElementwise);

// As the quantized layers, without a residual. The input or the result may be int16.
const Operator kWideConvolution = Define<QuantizedLayerAttrs<>>(
    "wide_convolution", kLevels, {3}, CheckWideLayer, RunWideLayer, kHasWindow, CostPerOutput);
const Operator kWideLinear = Define<QuantizedLayerAttrs<>>(
    "wide_linear", kLevels, {3}, CheckWideLayer, RunWideLayer, 0, CostPerOutput);

}  // namespace tallow::ops
