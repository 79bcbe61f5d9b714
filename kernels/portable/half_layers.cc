// Fused layers that multiply in the 16-bit type of their weights, and may take or give that type.
#include "kernels/operators.h"
#include "kernels/portable/cast.h"
#include "kernels/portable/fused_layers.h"
#include "kernels/portable/shapes.h"
#include "kernels/portable/window.h"

namespace tallow::ops {
namespace {

constexpr int64_t kChunk = 64;

Status CheckHalfLayer(const KernelContext& call) {
  LayerAttrs<> attrs;
  TALLOW_REQUIRE(call, DecodeExactly(call, &attrs) && IsActivation(attrs.epilogue.activation));
  const Tensor& input = call.input(0);
  const Tensor& weight = call.input(1);
  const DType result = call.output().type;
  TALLOW_REQUIRE(call, IsHalf(weight.type) && Contains(kBuiltTypes, weight.type));
  for (const DType type : {input.type, result})
    TALLOW_REQUIRE(call, type == weight.type || type == DType::kFloat32);
  Shape shape;
  if (call.op->Has(kHasWindow)) {
    TALLOW_REQUIRE(call, attrs.groups == 1);
    TALLOW_TRY(ConvolvedShape(call, attrs, false, &shape));
  } else {
    TALLOW_REQUIRE(call, input.rank() > 0 && weight.rank() == 2);
    TALLOW_REQUIRE(call, input.shape.back() == weight.shape[1]);
    shape = WithSize(input.shape, input.rank() - 1, weight.shape[0]);
  }
  TALLOW_REQUIRE(call, call.input(2).type == DType::kFloat32);
  TALLOW_REQUIRE(call, call.input(2).shape == Shape{weight.shape[0]});
  if (call.input_count() > kResidual) {
    TALLOW_REQUIRE(call, call.input(kResidual).type == DType::kFloat32 && result != weight.type);
    TALLOW_REQUIRE(call, call.input(kResidual).shape == shape);
  }
  return call.ExpectOutput(result, shape);
}

// Adds one pixel's products with one tap of some filters.
void AddTap(const KernelContext& call, int64_t pixel, int64_t tap, int64_t first_filter,
            Span<float> sums) {
  const Tensor& input = call.input(0);
  const Tensor& weight = call.input(1);
  const int64_t depth = weight.shape.back();
  const int64_t filter_size = weight.shape.Count(1, weight.rank());
  for (int64_t k = 0; k < depth; k += kChunk) {
    const int64_t count = std::min(kChunk, depth - k);
    uint16_t halves[kChunk];
    float rounded[kChunk];
    ConvertPortably({input.as<uint8_t>() + (pixel * depth + k) * ElementBytes(input.type),
                     input.type, halves, weight.type, count});
    Widen({halves, weight.type, {}}, 0, count, rounded);
    int64_t at = first_filter * filter_size + tap * depth + k;
    for (float& sum : sums)
      sum += DotWeights(rounded, weight, std::exchange(at, at + filter_size), count);
  }
}

Status RunHalfLayer(const KernelContext& call) {
  const Epilogue epilogue = Decode<LayerAttrs>(call).epilogue;
  const Tensor& output = call.output();
  const int64_t filters = output.shape.back();
  const float* residual = ResidualOf<float>(call);
  call.ParallelFor(output.count() / filters, [&](int /*thread*/, int64_t pixel) {
    for (int64_t first = 0; first < filters; first += kChunk) {
      const int64_t count = std::min(kChunk, filters - first);
      const int64_t at = pixel * filters + first;
      float sums[kChunk] = {};
      const auto add = [&](int64_t tap, int64_t source) {
        AddTap(call, source, tap, first, {sums, static_cast<size_t>(count)});
      };
      if (!call.op->Has(kHasWindow)) {
        add(0, pixel);
      } else if (call.input(1).count() > 0) {
        Window(call).ForEachTap(false, pixel, add);
      }
      for (int64_t i = 0; i < count; ++i) {
        const float sum = sums[i] + call.input(2).as<float>()[first + i];
        sums[i] = Clamped<float>(residual != nullptr ? sum + residual[at + i] : sum,
                                 epilogue.bounds.min, epilogue.bounds.max);
      }
      ActivatePortably(epilogue.activation, {sums, DType::kFloat32, {count}});
      ConvertPortably({sums, DType::kFloat32, output.as<uint8_t>() + at * ElementBytes(output.type),
                       output.type, count});
    }
  });
  return {};
}

constexpr TypeSet kTypes =
    SetOf(DType::kFloat32) | SetOf(DType::kFloat16) | SetOf(DType::kBFloat16);
constexpr Traits kTraits = kIsLayer | kIsFused | kAddsResidual;

}  // namespace

// Inputs: tensor, weight, bias, optional residual. The tensor is rounded to the weight's type. The
// sums are float32, and so is a result that has a residual.
const Operator kHalfLinear = Define<LayerAttrs<>>("half_linear", kTypes, {{3, 4}}, CheckHalfLayer,
                                                  RunHalfLayer, kTraits, CostPerOutput);
const Operator kHalfConvolution =
    Define<LayerAttrs<>>("half_convolution", kTypes, {{3, 4}}, CheckHalfLayer, RunHalfLayer,
                         kTraits | kHasWindow, CostPerOutput);

}  // namespace tallow::ops
