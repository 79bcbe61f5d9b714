#include "compiler/quantize/dynamic_convolution.h"

#include <cmath>

#include "compiler/passes/fused_layer.h"
#include "compiler/quantize/integer_rules.h"
#include "kernels/portable/chain.h"

namespace tallow::compiler {
namespace {

bool IsPointwise(const Node& node) {
  const auto window = Decode<ops::ConvolutionAttrs>(node).window;
  return std::all_of(window.begin(), window.end(),
                     [](const auto& axis) { return axis.IsPointwise(); });
}

// The steps of the scale that one image gets, and that scale. Where the image is not finite, the
// scale is NaN, and so is all of its result.
std::pair<Expr, Expr> RoundImages(Expr x, int zero_point) {
  List<int> axes;
  for (int axis = 1; axis < x.rank(); ++axis) axes.push_back(axis);
  const Expr largest = Reduce(ops::kMax, zero_point == 0 ? Apply(ops::kAbs, x) : x, axes);
  const Expr scale =
      Clamp(largest / (INT8_MAX - zero_point), 1e-30, HUGE_VAL) + (largest - largest);
  const Expr steps = x * (1 / scale);
  return {Quantize(Where(steps == steps, steps, Like(steps, 0)), {1, zero_point}), scale};
}

bool IsNeverNegative(const Value* value) {
  const Node* node = value->producer;
  if (node == nullptr) return false;
  if (node->op == &ops::kMaxPool || node->Has(kIsView)) return IsNeverNegative(node->inputs[0]);
  if (node->op == &ops::kClamp)
    return Decode<ops::Bounds>(*node).min >= 0 && Decode<ops::Bounds>(*node).max >= 0;
  if (!node->Has(kIsLayer) && node->op != &ops::kDynamicLinear) return false;
  const ops::Epilogue epilogue = node->Has(kIsLayer)
                                     ? Decode<ops::LayerAttrs>(*node).epilogue
                                     : Decode<ops::DynamicLinearAttrs>(*node).epilogue;
  return epilogue.bounds.min >= 0 && epilogue.bounds.max >= 0 &&
         epilogue.activation == ops::kNoActivation;
}

}  // namespace

bool IsWorthRoundingDynamically(const Node& node) {
  constexpr int64_t kFewest = 64;
  const Dims& weight = node.inputs[1]->shape;
  return Decode<ops::ConvolutionAttrs>(node).groups == 1 &&
         std::min(weight[0].hint(), weight.back().hint()) >= kFewest &&
         Count(weight, 1).hint() <= kMostInt8Depth &&
         Count(node.inputs[0]->shape, 1).bounds().min > 0;
}

// A pointwise one is a linear layer. Any other has one scale for each image, as a window's sum can
// have only one.
Expr DynamicConvolution(Builder& b, const Node& node, const ByteWeights& weights) {
  const Layer layer(node);
  const Dims& shape = node.inputs[1]->shape;
  if (IsPointwise(node)) {
    return DynamicLinear(b, node, b(node.inputs[0]),
                         b.Constant(DType::kInt8, {shape[0], shape.back()}, weights.weights),
                         b.Constant(DType::kFloat32, {shape[0]}, DataOf(weights.scales)));
  }
  const int zero_point = IsNeverNegative(node.inputs[0]) ? INT8_MIN : 0;
  const auto [steps, scale] = RoundImages(b(node.inputs[0]), zero_point);
  const Expr scales = b.Constant(DType::kFloat32, {shape[0]}, DataOf(weights.scales));
  Expr result =
      IntegerSums(b, node, steps, zero_point, weights.weights) * (scale * scales) + layer.Bias(b);
  if (layer.residual != nullptr) result = result + b(layer.residual);
  const auto [activation, bounds] = layer.attrs.epilogue;
  if (!bounds.IsUnbounded()) result = Apply(ops::kClamp, result, bounds);
  return layer.HasActivation() ? Apply(*ops::ElementOperator(activation), result) : result;
}

}  // namespace tallow::compiler
