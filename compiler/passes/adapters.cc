// Rules for linear layers whose weights are no constants, such as those of a replaceable adapter.
#include "compiler/passes/matching.h"
#include "compiler/passes/passes.h"

namespace tallow::compiler {
namespace {

bool IsBareAndVariable(const Node& linear) {
  return !linear.inputs[1]->constant && linear.inputs.size() == 2 && IsUnclamped(linear);
}

// linear(x, weight) -> matmul(x, weight transposed), for one row and a weight that may change,
// which a linear layer would pack in each run
Expr SkipPacking(Builder& b, const Node& node) {
  const Expr x = b(node.inputs[0]);
  const SymInt rows = Count(x.shape(), 0, x.rank() - 1);
  if (!IsBareAndVariable(node) || rows.bounds().min > 1 || x.type() != DType::kFloat32) return {};
  return Matmul(Reshape(x, {rows, x.size(-1)}), b(node.inputs[1]), true);
}

// linear(x) * factor -> linear(x * factor), if x is far smaller, as in a low-rank adapter
Expr ScaleFirst(Builder& b, const Node& node) {
  const Node* linear = MadeOnlyBy(node.inputs[0], ops::kLinear);
  if (linear == nullptr || !IsBareAndVariable(*linear)) return {};
  const Dims& sizes = linear->inputs[1]->shape;
  if (!node.inputs[1]->constant || node.inputs[1]->rank() != 0 ||
      sizes[1].hint() * 4 > sizes[0].hint())
    return {};
  return Rebuild(b, *linear, {b(linear->inputs[0]) * b(node.inputs[1]), b(linear->inputs[1])},
                 linear->output()->shape, AttributesOf(*linear));
}

}  // namespace

Rules AdapterRules() { return {{"scale_first", &ops::kMultiply, ScaleFirst}}; }

Rules VariableWeightRules() { return {{"skip_packing", &ops::kLinear, SkipPacking}}; }

}  // namespace tallow::compiler
