// A layer on int8 first becomes an integer one that gives floats, and then takes in its quantize.
#include <cmath>

#include "compiler/passes/fused_layer.h"
#include "compiler/passes/matching.h"
#include "compiler/quantize/integer_rules.h"
#include "compiler/quantize/wide.h"
#include "kernels/portable/quantization.h"

namespace tallow::compiler {
namespace {

using Row = ops::QuantizedLayer::Row;

// A bias takes at most half of an int32.
constexpr double kMostBias = 1 << 30;

// Input 2 of a quantized layer.
class Parameters {
 public:
  explicit Parameters(size_t filters) : filters_(filters), numbers_(Row::kRowCount * filters) {}
  explicit Parameters(const Value& value)
      : filters_(value.shape[1].constant()),
        numbers_(ElementsOf<int32_t>(value).begin(), ElementsOf<int32_t>(value).end()) {}

  size_t filters() const { return filters_; }
  int32_t& At(Row row, size_t filter) { return numbers_[row * filters_ + filter]; }
  double ScaleAt(size_t filter) {
    return std::ldexp(At(Row::kMultiplier, filter), -At(Row::kShift, filter));
  }

  // False if it is too large.
  bool SetScale(size_t filter, double scale) {
    int exponent = 0;
    std::frexp(scale, &exponent);
    const int shift = At(Row::kShift, filter) =
        std::min(31 - exponent, ops::QuantizedLayer::kMostShift);
    At(Row::kMultiplier, filter) =
        static_cast<int32_t>(std::min<double>(std::round(std::ldexp(scale, shift)), INT32_MAX));
    return shift >= ops::kFractionBits;
  }

  Expr Emit(Builder& b) const {
    return b.Constant(DType::kInt32, {Row::kRowCount, static_cast<int64_t>(filters_)},
                      DataOf(numbers_));
  }

 private:
  size_t filters_;
  std::vector<int32_t> numbers_;
};

// layer(x, w) -> layer(x, w - c) + c * layer(x, ones), as the kernels' weights have no zero point
Expr SplitOffsets(Builder& b, const Node& node) {
  constexpr int64_t kFewestFilters = 16;
  const Value& weight = *node.inputs[1];
  auto attrs = Decode<ops::LayerAttrs>(node);
  if (attrs.groups != 1 || weight.shape[0].constant() < kFewestFilters) return {};
  const std::optional<OffsetWeights> split = OffsetWeights::Recovered(weight);
  if (!split ||
      std::all_of(split->shifts.begin(), split->shifts.end(), [](float x) { return x == 0; }))
    return {};
  const ops::Bounds bounds = std::exchange(attrs.epilogue.bounds, {});
  std::vector<Expr> inputs = InputsOf(b, node);
  inputs[1] = b.Constant(DType::kFloat32, weight.shape, DataOf(split->centred));
  const Expr main = Rebuild(b, node, inputs, node.output()->shape, attrs);
  const Expr ones = Expand(Like(main, 1), WithSize(weight.shape, 0, 1));
  const Expr sums =
      Rebuild(b, node, {inputs[0], ones}, WithSize(main.shape(), main.rank() - 1, 1), attrs);
  const Expr result =
      main + sums * b.Constant(DType::kFloat32, {weight.shape[0]}, DataOf(split->shifts));
  return bounds.IsUnbounded() ? result : Apply(ops::kClamp, result, bounds);
}

// layer(dequantize(q)) -> quantized_layer(q), which gives floats
Expr MakeLayer(Builder& b, const Node& node, bool rounds_weights) {
  const bool is_wide = b.module().origins[node.debug_handle].is_wide;
  const Node* source =
      is_wide ? SourceOfFloats(node.inputs[0]) : MadeBy(node.inputs[0], ops::kDequantize);
  if (source == nullptr || source->inputs[0]->type == DType::kInt32 ||
      !(is_wide ? HasIntegerForm(node) : IsQuantizableLayer(b.module(), node)))
    return {};
  const Scale input = IntegerScale(*source);
  const Value& weight = *node.inputs[1];
  Parameters parameters(weight.shape[0].constant());
  std::vector<float> biases(parameters.filters());
  if (node.inputs.size() > 2)
    std::copy_n(ElementsOf<float>(*node.inputs[2]).begin(), biases.size(), biases.begin());
  std::vector<float> least_scales = biases;
  for (float& least : least_scales)
    least = static_cast<float>(std::fabs(least) / input.scale / kMostBias);
  const auto bytes = rounds_weights ? ByteWeights::Rounded(weight, least_scales)
                                    : ByteWeights::Recovered(weight, least_scales);
  if (!bytes) return SplitOffsets(b, node);
  for (size_t i = 0; i < biases.size(); ++i) {
    const double scale = input.scale * bytes->scales[i];
    if (!std::isnormal(scale) || !parameters.SetScale(i, scale)) return {};
    parameters.At(Row::kBias, i) = static_cast<int32_t>(std::round(biases[i] / scale));
  }
  const bool is_linear = node.op == &ops::kLinear;
  Expr q = b(source->inputs[0]);
  if (is_linear) q = Reshape(q, {Count(q.shape(), 0, q.rank() - 1), q.size(-1)});
  const auto old = Decode<ops::LayerAttrs>(node);
  const ops::QuantizedLayerAttrs<SymInt> attrs = {{old.groups, old.window}, 0, input.zero_point};
  const Expr result = b.Emit(
      is_wide     ? (is_linear ? ops::kWideLinear : ops::kWideConvolution)
      : is_linear ? ops::kQuantizedLinear
                  : ops::kQuantizedConvolution,
      {q, b.Constant(DType::kInt8, weight.shape, bytes->weights), parameters.Emit(b)},
      DType::kFloat32, is_linear ? Dims{q.size(0), weight.shape[0]} : node.output()->shape, attrs);
  const Expr shaped = Reshape(result, node.output()->shape);
  return IsUnclamped(node) ? shaped : Apply(ops::kClamp, shaped, old.epilogue.bounds);
}

// The quantized layer whose float result goes only into this value.
const Node* SoleIntegerLayer(const Value* value) {
  if (const Node* reshape = MadeOnlyBy(value, ops::kReshape)) value = reshape->inputs[0];
  const Node* convolution = MadeOnlyBy(value, ops::kQuantizedConvolution);
  return convolution != nullptr ? convolution : MadeOnlyBy(value, ops::kQuantizedLinear);
}

// quantize(wide_layer(q)) -> wide_layer(q), which gives int8, and likewise for int16
Expr FinishWideLayer(Builder& b, const Node& node) {
  const Value* result = node.inputs[0];
  if (const Node* reshape = MadeOnlyBy(result, ops::kReshape)) result = reshape->inputs[0];
  const Node* layer = result->uses > 1 ? nullptr : result->producer;
  if (layer == nullptr || (layer->op != &ops::kWideLinear && layer->op != &ops::kWideConvolution) ||
      result->type != DType::kFloat32 || node.output()->type == DType::kInt32)
    return {};
  Parameters parameters(*layer->inputs[2]);
  for (size_t i = 0; i < parameters.filters(); ++i) {
    if (!parameters.SetScale(i, parameters.ScaleAt(i) / IntegerScale(node).scale)) return {};
  }
  auto attrs = Decode<ops::QuantizedLayerAttrs>(*layer);
  attrs.range = IntegerRange(node);
  b.set_debug_handle(layer->debug_handle);
  return b.Emit(*layer->op, {b(layer->inputs[0]), b(layer->inputs[1]), parameters.Emit(b)},
                node.output()->type, result->shape, attrs);
}

// quantize(layer(q) + dequantize(r)) -> layer(q, r), which gives int8
Expr FinishLayer(Builder& b, const Node& node, bool fuses_residuals) {
  const Value* result = node.inputs[0];
  const Node* residual = nullptr;
  if (const Node* add = MadeOnlyBy(result, ops::kAdd); add != nullptr && fuses_residuals) {
    const auto [own, other] = EitherSide(*add, SoleIntegerLayer);
    if (own == nullptr || own->shape != other->shape) return {};
    result = own;
    residual = MadeBy(other, ops::kDequantize);
    if (residual == nullptr) return {};
  }
  const Node* layer = SoleIntegerLayer(result);
  if (layer == nullptr) return {};
  const double step = Scale::Of(node).scale;
  Parameters parameters(*layer->inputs[2]);
  for (size_t i = 0; i < parameters.filters(); ++i) {
    if (!parameters.SetScale(i, parameters.ScaleAt(i) / step)) return {};
  }
  const auto ratio = FixedRatio(residual != nullptr ? Scale::Of(*residual).scale / step : 0);
  if (!ratio) return {};
  auto attrs = Decode<ops::QuantizedLayerAttrs>(*layer);
  attrs.residual = {residual != nullptr ? Scale::Of(*residual).zero_point : 0, *ratio};
  attrs.range = Decode<ops::QuantizeAttrs>(node).range;
  const Dims& shape = layer->output()->shape;
  b.set_debug_handle(layer->debug_handle);
  return b.Emit(*layer->op,
                {b(layer->inputs[0]), b(layer->inputs[1]), parameters.Emit(b),
                 residual != nullptr ? Reshape(b(residual->inputs[0]), shape) : Expr()},
                DType::kInt8, shape, attrs);
}

// linear(round_to_range(x)) -> dynamic_linear(x), if its weights are int8 already
Expr MakeDynamicLinear(Builder& b, const Node& node) {
  const Node* reshape = MadeBy(node.inputs[0], ops::kReshape);
  const Node* rounding =
      MadeBy(reshape != nullptr ? reshape->inputs[0] : node.inputs[0], ops::kRoundToRange);
  if (rounding == nullptr || !IsFiniteConstant(*node.inputs[1])) return {};
  const auto bytes = ByteWeights::Recovered(*node.inputs[1]);
  return bytes ? DynamicLinear(b, node, Reshape(b(rounding->inputs[0]), node.inputs[0]->shape),
                               *bytes, rounding)
               : Expr();
}

}  // namespace

bool IsQuantizableLayer(const Module& module, const Node& node) {
  return !KeepsPrecision(module, node) && HasIntegerForm(node);
}

bool HasIntegerForm(const Node& node) {
  if (node.op != &ops::kLinear && node.op != &ops::kConvolution) return false;
  return std::all_of(node.inputs.begin() + 1, node.inputs.end(),
                     [](const Value* x) { return IsFiniteConstant(*x); }) &&
         Count(node.inputs[1]->shape, 1).constant() <= kMostInt8Depth;
}

Expr IntegerSums(Builder& b, const Node& convolution, Expr input, int zero_point,
                 const Data& weights) {
  const Dims& shape = convolution.inputs[1]->shape;
  Parameters parameters(shape[0].constant());
  for (size_t i = 0; i < parameters.filters(); ++i) parameters.SetScale(i, 1);
  const auto old = Decode<ops::LayerAttrs>(convolution);
  return b.Emit(ops::kQuantizedConvolution,
                {input, b.Constant(DType::kInt8, shape, weights), parameters.Emit(b)},
                DType::kFloat32, convolution.output()->shape,
                ops::QuantizedLayerAttrs<SymInt>{{old.groups, old.window}, 0, zero_point});
}

Expr DynamicLinear(Builder& b, const Node& node, Expr input, Expr weight, Expr scales,
                   const Node* rounding) {
  const Layer layer(node);
  ops::DynamicLinearAttrs attrs = {layer.attrs.epilogue};
  if (rounding != nullptr) attrs.rounding = Decode<ops::RoundToRangeAttrs>(*rounding);
  return b.Emit(ops::kDynamicLinear, {input, weight, scales, layer.Bias(b), b(layer.residual)},
                DType::kFloat32, node.output()->shape, attrs);
}

Expr DynamicLinear(Builder& b, const Node& node, Expr input, const ByteWeights& weights,
                   const Node* rounding) {
  const Dims& shape = node.inputs[1]->shape;
  return DynamicLinear(b, node, input, b.Constant(DType::kInt8, shape, weights.weights),
                       b.Constant(DType::kFloat32, {shape[0]}, DataOf(weights.scales)), rounding);
}

Rules IntegerLayerRules(bool rounds_weights, bool fuses_residuals) {
  const auto make = [=](Builder& b, const Node& node) {
    return MakeLayer(b, node, rounds_weights);
  };
  return {{"make_layer", &ops::kLinear, make},
          {"make_layer", &ops::kConvolution, make},
          {"make_dynamic_linear", &ops::kLinear, MakeDynamicLinear},
          {"finish_wide_layer", &ops::kQuantize, FinishWideLayer},
          {"finish_wide_layer", &ops::kRescale, FinishWideLayer},
          {"finish_layer", &ops::kQuantize,
           [=](Builder& b, const Node& node) { return FinishLayer(b, node, fuses_residuals); }}};
}

}  // namespace tallow::compiler
