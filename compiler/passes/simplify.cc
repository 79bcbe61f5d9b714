#include "compiler/passes/passes.h"

namespace tallow::compiler {
namespace {

// reshape(reshape(x)) -> reshape(x) -> x, if the shape is that of x
Expr MergeReshapes(Builder& b, const Node& node) {
  if (const Node* inner = MadeBy(node.inputs[0], ops::kReshape)) return b(inner->inputs[0]);
  return node.inputs[0]->shape == node.output()->shape ? b(node.inputs[0]) : Expr();
}

// permute(permute(x)) -> permute(x) -> x, if they cancel
Expr MergePermutes(Builder& b, const Node& node) {
  const Node* inner = MadeBy(node.inputs[0], ops::kPermute);
  if (inner == nullptr) return {};
  std::vector<int> order = OrderOf(node);
  for (int& axis : order) axis = OrderOf(*inner)[axis];
  return Permute(b(inner->inputs[0]), order);
}

// cast(cast(x, wider)) -> cast(x)
Expr MergeCasts(Builder& b, const Node& node) {
  const Node* inner = MadeBy(node.inputs[0], ops::kCast);
  if (inner == nullptr || inner->output()->type != ComputeType(inner->inputs[0]->type)) return {};
  return Cast(b(inner->inputs[0]), node.output()->type);
}

// matmul(x, constant matrix) -> linear(x, its transpose)
Expr MatmulToLinear(Builder& b, const Node& node) {
  const Expr x = b(node.inputs[0]);
  const Expr matrix = b(node.inputs[1]);
  if (!matrix.value()->constant || !IsFloat(x.type())) return {};
  if (Count(matrix.shape(), 0, matrix.rank() - 2) != 1) return {};
  const Expr weight = Reshape(matrix, {matrix.size(-2), matrix.size(-1)});
  return Linear(x,
                Decode<ops::MatmulAttrs>(node).b_is_transposed ? weight : Transpose(weight, 0, 1));
}

// linear(reshape(x)) -> reshape(linear(x)), if x has the same last size and more dimensions
Expr UnflattenLinear(Builder& b, const Node& node) {
  const Node* reshape = MadeBy(node.inputs[0], ops::kReshape);
  if (reshape == nullptr || node.inputs[0]->rank() != 2) return {};
  std::vector<Expr> inputs = InputsOf(b, node);
  inputs[0] = b(reshape->inputs[0]);
  if (inputs[0].rank() <= 2 || inputs[0].size(-1) != inputs[1].size(1)) return {};
  return Rebuild(b, node, inputs,
                 WithSize(inputs[0].shape(), inputs[0].rank() - 1, inputs[1].size(0)),
                 AttributesOf(node));
}

// matmul(x, permute(y)) -> matmul(x, y transposed), if the permute swaps only the last two
Expr AbsorbTranspose(Builder& b, const Node& node) {
  const Node* permute = MadeBy(node.inputs[1], ops::kPermute);
  if (permute == nullptr) return {};
  std::vector<int> order = OrderOf(*permute);
  std::swap(order[order.size() - 1], order[order.size() - 2]);
  if (!std::is_sorted(order.begin(), order.end())) return {};
  return Matmul(b(node.inputs[0]), b(permute->inputs[0]),
                !Decode<ops::MatmulAttrs>(node).b_is_transposed);
}

}  // namespace

Rules SimplifyRules() {
  return {{"merge_reshapes", &ops::kReshape, MergeReshapes},
          {"merge_permutes", &ops::kPermute, MergePermutes},
          {"merge_casts", &ops::kCast, MergeCasts},
          {"matmul_to_linear", &ops::kMatmul, MatmulToLinear},
          {"unflatten_linear", &ops::kLinear, UnflattenLinear},
          {"absorb_transpose", &ops::kMatmul, AbsorbTranspose}};
}

}  // namespace tallow::compiler
