#include "compiler/passes/passes.h"
#include "kernels/portable/types.h"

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

// bitcast(bitcast(x)) -> x, if it has the type of x
Expr MergeBitcasts(Builder& b, const Node& node) {
  const Node* inner = MadeBy(node.inputs[0], ops::kBitcast);
  return inner != nullptr && inner->inputs[0]->type == node.output()->type ? b(inner->inputs[0])
                                                                           : Expr();
}

// The bytes or bools that the value was widened from, or that a constant can be.
Expr Narrowed(Builder& b, Value* value, DType type) {
  if (const Node* cast = MadeBy(value, ops::kCast))
    return cast->inputs[0]->type == type ? b(cast->inputs[0]) : Expr();
  if (!value->constant) return {};
  const Bytes bytes = value->constant->bytes;
  const auto fits = [&](int32_t x) {
    return x >= 0 && x <= (type == DType::kBool ? 1 : UINT8_MAX);
  };
  return std::all_of(reinterpret_cast<const int32_t*>(bytes.begin()),
                     reinterpret_cast<const int32_t*>(bytes.end()), fits)
             ? b(value)
             : Expr();
}

// The node on such operands, if its operator takes them.
Expr OnNarrowOperands(Builder& b, const Node& node, DType type) {
  if (!Contains(ops::kUnsigned & node.op->types, type)) return {};
  List<Expr> inputs;
  for (Value* input : node.inputs) {
    inputs.push_back(input->type == DType::kInt32 ? Narrowed(b, input, type) : Expr());
    if (!inputs.back()) return {};
  }
  for (Expr& input : inputs) input = Cast(input, type);
  const bool compares = node.output()->type == DType::kBool;
  return b.Emit(*node.op, inputs, compares ? DType::kBool : type, node.output()->shape,
                AttributesOf(node));
}

// f(widen(x)) -> widen(f(x)), for bytes and bools, where f's result cannot outgrow them
Expr KeepNarrow(Builder& b, const Node& node) {
  if (!node.Has(kStaysInRange)) return {};
  for (const Value* input : node.inputs) {
    const Node* cast = MadeBy(input, ops::kCast);
    if (cast == nullptr) continue;
    const Expr result = OnNarrowOperands(b, node, cast->inputs[0]->type);
    return result ? Cast(result, node.output()->type) : Expr();
  }
  return {};
}

// narrow(f(widen(x))) -> f(x), as those that take bytes wrap around
Expr WrapNarrow(Builder& b, const Node& node) {
  const Node* inner = node.inputs[0]->producer;
  if (inner == nullptr || !inner->Has(kElementwise) || inner->op == &ops::kCast ||
      inner->op == &ops::kChain || inner->output()->type != DType::kInt32)
    return {};
  return OnNarrowOperands(b, *inner, node.output()->type);
}

// where(constant, x, y) -> x or y, if the condition is one element
Expr ChooseEarly(Builder& b, const Node& node) {
  const Value* condition = node.inputs[0];
  if (!condition->constant || Count(condition->shape) != 1) return {};
  Value* chosen = node.inputs[condition->constant->bytes[0] != 0 ? 1 : 2];
  return chosen->shape == node.output()->shape ? b(chosen) : Expr();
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
          {"merge_bitcasts", &ops::kBitcast, MergeBitcasts},
          {"keep_narrow", nullptr, KeepNarrow},
          {"wrap_narrow", &ops::kCast, WrapNarrow},
          {"choose_early", &ops::kWhere, ChooseEarly},
          {"matmul_to_linear", &ops::kMatmul, MatmulToLinear},
          {"unflatten_linear", &ops::kLinear, UnflattenLinear},
          {"absorb_transpose", &ops::kMatmul, AbsorbTranspose}};
}

}  // namespace tallow::compiler
