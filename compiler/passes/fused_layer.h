#pragma once

#include "compiler/passes/rewriter.h"
#include "kernels/portable/fused_layers.h"

namespace tallow::compiler {

// A layer, fused or not, as the operands of a fused one.
struct Layer {
  static bool CanFuse(const Node* node) {
    return node != nullptr && node->op != &ops::kTransposedConvolution &&
           node->output()->type == DType::kFloat32;
  }

  explicit Layer(const Node& node) : node(node), attrs(Decode<ops::LayerAttrs>(node)) {
    if (node.inputs.size() > kResidual) residual = node.inputs[kResidual];
  }

  bool HasActivation() const { return attrs.epilogue.activation != ops::kNoActivation; }

  Expr Bias(Builder& b) const {
    const Expr weight = b(node.inputs[1]);
    return node.inputs.size() > 2 ? b(node.inputs[2]) : Expand(Like(weight, 0), {weight.size(0)});
  }

  Expr Emit(Builder& b) const {
    b.set_debug_handle(node.debug_handle);
    std::vector<Expr> inputs = InputsOf(b, node);
    inputs.resize(kResidual + 1);
    inputs[2] = Bias(b);
    if (residual != nullptr) inputs[kResidual] = Reshape(b(residual), node.output()->shape);
    return b.Emit(node.Has(kHasWindow) ? ops::kFusedConvolution : ops::kFusedLinear, inputs,
                  DType::kFloat32, node.output()->shape, attrs);
  }

  const Node& node;
  ops::LayerAttrs<SymInt> attrs;
  Value* residual = nullptr;
};

}  // namespace tallow::compiler
