// Moves what follows a layer or precedes a norm into it.
#include "compiler/passes/fused_layer.h"
#include "compiler/passes/matching.h"
#include "compiler/passes/passes.h"
#include "kernels/portable/chain.h"

namespace tallow::compiler {
namespace {

// layer(x) + r -> layer(x, r)
Expr FuseResidual(Builder& b, const Node& node) {
  if (node.inputs[0]->shape != node.inputs[1]->shape) return {};
  const auto [result, residual] = EitherSide(node, [](const Value* value) {
    const Node* layer = SoleLayer(value);
    return Layer::CanFuse(layer) && IsUnclamped(*layer) && layer->inputs.size() <= kResidual &&
           !Layer(*layer).HasActivation();
  });
  if (result == nullptr) return {};
  Layer layer(*SoleLayer(result));
  layer.residual = residual;
  return layer.Emit(b);
}

// f(layer(x)) -> layer(x) with bounds or an activation
Expr FuseActivation(Builder& b, const Node& node) {
  const int number = ops::FindElementOp(node.op);
  const bool clamps = node.op == &ops::kClamp;
  // The rarer functions take so long that a pass through memory adds little.
  if (number >= static_cast<int>(ops::ElementOp::kEqual)) return {};
  if (number < 0 || node.inputs.size() > 1 || (!clamps && !node.floats.empty())) return {};
  const Node* found = SoleLayer(node.inputs[0]);
  if (!Layer::CanFuse(found)) return {};
  Layer layer(*found);
  if (layer.HasActivation()) return {};
  if (clamps) {
    layer.attrs.epilogue.bounds = ClampedBounds(layer.attrs.epilogue.bounds, node);
  } else {
    layer.attrs.epilogue.activation = number;
  }
  return layer.Emit(b);
}

// norm(x + y) -> norm(x, y)
Expr FuseSumIntoNorm(Builder& b, const Node& node) {
  const Node* add = MadeOnlyBy(node.inputs[0], ops::kAdd);
  if (add == nullptr || add->inputs[0]->shape != add->inputs[1]->shape) return {};
  if (node.op == &ops::kGroupNorm && node.inputs.size() > 1) return {};
  std::vector<Expr> inputs = InputsOf(b, *add);
  for (size_t i = 1; i < node.inputs.size(); ++i) inputs.push_back(b(node.inputs[i]));
  const Operator& op = node.op == &ops::kLayerNorm ? ops::kAddLayerNorm
                       : node.op == &ops::kRmsNorm ? ops::kAddRmsNorm
                                                   : ops::kGroupNorm;
  return b.Emit(op, inputs, node.output()->type, node.output()->shape, AttributesOf(node));
}

}  // namespace

Rules LayerFusionRules() {
  return {{"fuse_residual", &ops::kAdd, FuseResidual},
          {"fuse_activation", nullptr, FuseActivation},
          {"fuse_sum_into_norm", &ops::kLayerNorm, FuseSumIntoNorm},
          {"fuse_sum_into_norm", &ops::kRmsNorm, FuseSumIntoNorm},
          {"fuse_sum_into_norm", &ops::kGroupNorm, FuseSumIntoNorm}};
}

}  // namespace tallow::compiler
