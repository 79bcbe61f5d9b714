#include "kernels/portable/dynamic_linear.h"

#include <cfloat>

#include "kernels/portable/arithmetic.h"
#include "kernels/portable/shapes.h"
#include "runtime/core/half.h"

namespace tallow::ops {
namespace {

using Layer = DynamicLinear;

Status CheckRounding(const KernelContext& call) {
  const int span = Decode<RoundToRangeAttrs>(call).span;
  TALLOW_REQUIRE(call, span > 0 && span <= UINT8_MAX);
  return CheckSameShape(call);
}

Status RunRounding(const KernelContext& call) {
  const auto rounding = TensorRounding::Of(call.input(0), Decode<RoundToRangeAttrs>(call));
  const float* input = call.input(0).as<float>();
  std::transform(input, input + call.output().count(), call.output().as<float>(),
                 [&](float x) { return rounding.Steps(x) * rounding.scale; });
  return {};
}

Status CheckDynamicLinear(const KernelContext& call) {
  const Tensor& input = call.input(Layer::kInput);
  const Tensor& weight = call.input(Layer::kWeight);
  const Tensor& scales = call.input(Layer::kScales);
  TALLOW_REQUIRE(call, input.rank() > 0 && weight.rank() == 2 && HaveOneType(call, Layer::kBias));
  const Layer layer(call);
  const Shape each = {layer.filters};
  if (layer.has_nibbles) {
    TALLOW_REQUIRE(call, weight.shape[1] == layer.groups() * Layer::kNibbleGroup / 2 &&
                             layer.rounding.span == 0);
    TALLOW_REQUIRE(call, (scales.type == DType::kBFloat16 &&
                          scales.shape == Shape{layer.filters, layer.groups()}));
  } else {
    TALLOW_REQUIRE(call, weight.type == DType::kInt8 && weight.shape[1] == layer.depth);
    TALLOW_REQUIRE(call, scales.type == DType::kFloat32 && scales.shape == each);
  }
  TALLOW_REQUIRE(call,
                 call.input(Layer::kBias).shape == each && IsActivation(layer.epilogue.activation));
  TALLOW_REQUIRE(call, layer.rounding.span >= 0 && layer.rounding.span <= UINT8_MAX);
  const Shape shape = WithSize(input.shape, input.rank() - 1, layer.filters);
  TALLOW_REQUIRE(call,
                 call.input_count() <= Layer::kAddend || call.input(Layer::kAddend).shape == shape);
  call.ReserveScratch(call.thread_count() * (layer.depth + layer.groups()) * sizeof(float));
  return call.ExpectOutput(DType::kFloat32, shape);
}

// Gives the scale, which is NaN unless all are finite.
float RoundGroup(const float* input, int64_t count, float* steps) {
  float largest = 0;
  for (int64_t i = 0; i < count; ++i) largest = Larger(largest, std::fabs(input[i]));
  const bool is_finite = std::isfinite(largest);
  const float factor = INT8_MAX / std::max(largest, 1e-30F);
  for (int64_t i = 0; i < count; ++i) steps[i] = is_finite ? std::nearbyint(input[i] * factor) : 0;
  return is_finite ? largest / INT8_MAX : NAN;
}

float Sum(const KernelContext& call, const Layer& layer, int64_t filter, const float* steps,
          const float* scales) {
  const Tensor& weight_scales = call.input(Layer::kScales);
  float total = 0;
  for (int64_t group = 0, k = 0; group < layer.groups(); ++group) {
    int32_t sum = 0;
    for (const int64_t end = std::min(k + layer.group(), layer.depth); k < end; ++k) {
      sum += static_cast<int32_t>(steps[k]) * layer.Weight(filter, k);
    }
    const float scale =
        layer.has_nibbles
            ? static_cast<float>(weight_scales.as<BFloat16>()[filter * layer.groups() + group])
            : weight_scales.as<float>()[filter];
    total += static_cast<float>(sum) * scales[group] * scale;
  }
  return total;
}

Status RunDynamicLinear(const KernelContext& call) {
  const Layer layer(call);
  const auto whole = layer.rounding.span != 0 ? TensorRounding::Of(call.input(0), layer.rounding)
                                              : TensorRounding(0, 0, {1, 1});
  call.ParallelFor(layer.rows, [&](int thread, int64_t row) {
    const float* input = call.input(0).as<float>() + row * layer.depth;
    float* steps = call.scratch<float>() + thread * (layer.depth + layer.groups());
    float* scales = steps + layer.depth;
    for (int64_t group = 0, k = 0; group < layer.groups(); ++group, k += layer.group()) {
      scales[group] =
          layer.rounding.span != 0
              ? whole.scale
              : RoundGroup(input + k, std::min(layer.group(), layer.depth - k), steps + k);
    }
    for (int64_t k = 0; layer.rounding.span != 0 && k < layer.depth; ++k)
      steps[k] = whole.Steps(input[k]);
    for (int64_t filter = 0, at = row * layer.filters; filter < layer.filters; ++filter, ++at) {
      float sum =
          Sum(call, layer, filter, steps, scales) + call.input(Layer::kBias).as<float>()[filter];
      if (call.input_count() > Layer::kAddend) sum += call.input(Layer::kAddend).as<float>()[at];
      call.output().as<float>()[at] =
          Clamped<float>(sum, layer.epilogue.bounds.min, layer.epilogue.bounds.max);
    }
  });
  ActivatePortably(layer.epilogue.activation, call.output());
  return {};
}

}  // namespace

TensorRounding::TensorRounding(float least, float most, RoundToRangeAttrs attrs)
    : scale(
          std::max((std::max(most, 0.0F) - std::min(least, 0.0F)) / static_cast<float>(attrs.span),
                   static_cast<float>(attrs.least_scale))),
      span(static_cast<float>(attrs.span)) {
  scale = std::isfinite(scale) ? std::max(scale, FLT_MIN) : NAN;
  factor = 1 / scale;
  zero_point =
      std::isnan(scale) ? 0 : std::min(std::nearbyint(-std::min(least, 0.0F) / scale), span);
}

TensorRounding TensorRounding::Of(const Tensor& input, RoundToRangeAttrs attrs) {
  float least = 0;
  float most = 0;
  for (const float x : Span<const float>(input.as<float>(), static_cast<size_t>(input.count()))) {
    least = Smaller(least, x);
    most = Larger(most, x);
  }
  return {least, most, attrs};
}

float TensorRounding::Steps(float x) const {
  const float steps = std::nearbyint(x * factor);
  return steps > -zero_point ? std::min(steps, span - zero_point) : -zero_point;
}

DynamicLinear::DynamicLinear(const KernelContext& call)
    : DynamicLinearAttrs(Decode<DynamicLinearAttrs>(call)),
      weights(call.input(kWeight).data),
      has_nibbles(call.input(kWeight).type == DType::kUInt8),
      rows(call.input(0).shape.Count(0, call.input(0).rank() - 1)),
      filters(call.input(kWeight).shape[0]),
      depth(call.input(0).shape.back()) {}

const Operator kDynamicLinear =
    Define<DynamicLinearAttrs>("dynamic_linear", SetOf(DType::kFloat32), {{4, 5}},
                               CheckDynamicLinear, RunDynamicLinear, kAddsResidual, CostPerRow);
// Rounds to a TensorRounding of the input, and stays in float32.
const Operator kRoundToRange = Define<RoundToRangeAttrs>("round_to_range", SetOf(DType::kFloat32),
                                                         {1}, CheckRounding, RunRounding);

}  // namespace tallow::ops
