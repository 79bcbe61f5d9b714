// Writes the layers that would leave most of a kernel's lanes idle in ways that fill them.
#include "compiler/ir/builders/convolution.h"
#include "compiler/ir/builders/movement.h"
#include "compiler/passes/matching.h"
#include "compiler/passes/passes.h"

namespace tallow::compiler {
namespace {

bool IsPlainLayer(const Node& node) {
  return node.output()->rank() == 4 && node.output()->type == DType::kFloat32 &&
         std::all_of(node.inputs.begin() + 1, node.inputs.end(),
                     [](const Value* x) { return IsFiniteConstant(*x); });
}

Expr Finished(Builder& b, const Node& node, Expr sums) {
  if (node.inputs.size() > 2) sums = sums + b(node.inputs[2]);
  return IsUnclamped(node)
             ? sums
             : Apply(ops::kClamp, sums, Decode<ops::LayerAttrs>(node).epilogue.bounds);
}

// A window that slides down one column slides along one line instead.
Expr LayAlongLine(Builder& b, const Node& node) {
  const Dims& shape = node.inputs[0]->shape;
  auto attrs = Decode<ops::LayerAttrs>(node);
  if (shape.size() != 4 || shape[2] != 1 || !attrs.window[1].IsPointwise() ||
      attrs.window[0].kernel == 1)
    return {};
  std::swap(attrs.window[0], attrs.window[1]);
  const auto turned = [](const Dims& sizes) { return Dims{sizes[0], 1, sizes[1], sizes[3]}; };
  std::vector<Expr> inputs = InputsOf(b, node);
  for (int i = 0; i < 2; ++i) inputs[i] = Reshape(inputs[i], turned(inputs[i].shape()));
  return Rebuild(b, node, inputs, turned(node.output()->shape), attrs);
}

// A depthwise convolution of one pixel -> a product and a sum
Expr ScaleByChannel(Builder& b, const Node& node) {
  const auto attrs = Decode<ops::LayerAttrs>(node);
  const Expr weight = b(node.inputs[1]);
  if (!IsPlainLayer(node) || !attrs.window[0].IsPointwise() || !attrs.window[1].IsPointwise() ||
      weight.size(3) != 1 || attrs.groups != weight.size(0))
    return {};
  return Finished(b, node, b(node.inputs[0]) * Flatten(weight));
}

// A convolution with one filter -> a depthwise one, and the sum of its channels
Expr SumOfDepthwise(Builder& b, const Node& node) {
  constexpr int64_t kManyPixels = 1024;
  const auto attrs = Decode<ops::LayerAttrs>(node);
  const Expr weight = b(node.inputs[1]);
  if (!IsPlainLayer(node) || weight.size(0) != 1 || weight.size(3).constant() < 8 ||
      Count(weight.shape(), 1, 3).constant() < 5 ||
      Count(node.output()->shape).hint() < kManyPixels)
    return {};
  const Expr each = Convolution(b(node.inputs[0]), Transpose(weight, 0, 3), {}, weight.size(3),
                                {attrs.window.begin(), attrs.window.end()});
  RestateSizes(each, 1, {node.output()->shape[1], node.output()->shape[2]});
  return Finished(b, node, Linear(each, Full(b, {1, weight.size(3)}, 1, each.type())));
}

// A transposed convolution with few filters, whose windows tile its result -> a pointwise one for
// all pixels of a window
Expr SpreadPointwise(Builder& b, const Node& node) {
  const auto attrs = Decode<ops::LayerAttrs>(node);
  const Expr weight = b(node.inputs[1]);
  const auto tiles = [&](const auto& axis) {
    return axis.kernel == weight.size(1) && axis.stride == axis.kernel && axis.dilation == 1 &&
           axis.before == 0 && axis.after == 0;
  };
  if (!IsPlainLayer(node) || attrs.groups != 1 || weight.size(0).constant() > 8 ||
      !std::all_of(attrs.window.begin(), attrs.window.end(), tiles))
    return {};
  const SymInt filters = Count(weight.shape(), 0, 3);
  const Expr bias = node.inputs.size() > 2
                        ? RepeatAxis(b(node.inputs[2]), 0, filters / weight.size(0), true)
                        : Expr();
  Expr blocks = Convolution(b(node.inputs[0]),
                            Reshape(MoveAxis(weight, 0, 2), {filters, 1, 1, weight.size(3)}), bias,
                            1, Window(2));
  if (!IsUnclamped(node)) blocks = Apply(ops::kClamp, blocks, attrs.epilogue.bounds);
  return DepthToSpace(blocks, weight.size(1));
}

}  // namespace

Rules ColumnRules() { return {{"lay_along_line", &ops::kConvolution, LayAlongLine}}; }

Rules NarrowLayerRules() {
  return {{"scale_by_channel", &ops::kConvolution, ScaleByChannel},
          {"sum_of_depthwise", &ops::kConvolution, SumOfDepthwise},
          {"spread_pointwise", &ops::kTransposedConvolution, SpreadPointwise}};
}

}  // namespace tallow::compiler
