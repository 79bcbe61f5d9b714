#include "compiler/passes/matching.h"
#include "compiler/passes/passes.h"

namespace tallow::compiler {
namespace {

bool ReducesLastAxis(const Node* node) {
  return node != nullptr && Decode<ops::ReduceAttrs>(*node).first == node->inputs[0]->rank() - 1;
}

// The x of x - mean(x), over the last axis.
Value* CentredFrom(const Value* value) {
  const Node* subtract = MadeBy(value, ops::kSubtract);
  const Node* mean = subtract != nullptr ? MadeBy(subtract->inputs[1], ops::kMean) : nullptr;
  return ReducesLastAxis(mean) && mean->inputs[0] == subtract->inputs[0] ? mean->inputs[0]
                                                                         : nullptr;
}

// The x of mean(x * x), or of sum(x * x) / its length, over the last axis.
Value* MeanSquareOf(const Value* value) {
  const Node* reduction = MadeBy(value, ops::kMean);
  if (const Node* divide = MadeBy(value, ops::kDivide)) {
    reduction = MadeBy(divide->inputs[0], ops::kSum);
    if (reduction == nullptr) return nullptr;
    const SymInt& length = reduction->inputs[0]->shape.back();
    if (!length.is_constant() ||
        ScalarOf(divide->inputs[1]) != static_cast<float>(length.constant()))
      return nullptr;
  }
  if (!ReducesLastAxis(reduction)) return nullptr;
  const Node* square = MadeBy(reduction->inputs[0], ops::kMultiply);
  if (square == nullptr || square->inputs[0] != square->inputs[1]) return nullptr;
  // A variance centres twice, as the norms' kernels do where it matters.
  Value* once = CentredFrom(square->inputs[0]);
  return once != nullptr && CentredFrom(once) != nullptr ? once : square->inputs[0];
}

// x * rsqrt(mean(x * x) + e) and x / sqrt(mean(x * x) + e) -> rms_norm(x), also for w * x on the
// left
Expr FindRmsNorm(Builder& b, const Node& node) {
  const bool divides = node.op == &ops::kDivide;
  const auto [root, scaled] = EitherSide(node, [&](const Value* value) {
    return MadeBy(value, divides ? ops::kSqrt : ops::kRsqrt) != nullptr;
  });
  if (root == nullptr || (divides && root != node.inputs[1])) return {};
  const Node* add = MadeBy(root->producer->inputs[0], ops::kAdd);
  if (add == nullptr) return {};
  const auto [epsilon, variance] = EitherSide(*add, ScalarOf);
  Value* x = epsilon != nullptr ? MeanSquareOf(variance) : nullptr;
  if (x == nullptr || x->shape != node.output()->shape) return {};
  Value* weight = nullptr;
  if (const Node* product = MadeOnlyBy(scaled, ops::kMultiply); scaled != x && product != nullptr) {
    weight = EitherSide(*product, [&](const Value* value) { return value == x; }).second;
  }
  if (scaled != x && weight == nullptr) return {};
  const Expr normal = Apply(ops::kRmsNorm, b(x), ops::NormAttrs{ScalarOf(epsilon).value_or(0)});
  return weight != nullptr ? normal * b(weight) : normal;
}

// f(squeeze(s)) -> squeeze(f(s)), for statistics with one number for each row
Expr KeepRowStatistics(Builder& b, const Node& node) {
  if (!node.Has(kElementwise) || node.output()->type != DType::kFloat32) return {};
  std::vector<Expr> inputs = InputsOf(b, node);
  const Dims* shape = nullptr;
  for (Expr& input : inputs) {
    if (ScalarOf(input.value()) && input.rank() == 0) continue;
    const Node* reshape = MadeBy(input.value(), ops::kReshape);
    if (reshape == nullptr || input.shape() != node.output()->shape) return {};
    const Dims& own = reshape->inputs[0]->shape;
    if (own.size() <= input.shape().size() || own.back() != 1 ||
        (shape != nullptr && own != *shape))
      return {};
    shape = &own;
    input = b(reshape->inputs[0]);
  }
  return shape != nullptr ? Rebuild(b, node, inputs, *shape, AttributesOf(node)) : Expr();
}

// x * r + (c - mean(x) * r) -> (x - mean(x)) * r + c, as TensorFlow and JAX write a layer norm
Expr CentreFirst(Builder& b, const Node& node) {
  const auto [shift, scaled] =
      EitherSide(node, [](const Value* value) { return MadeOnlyBy(value, ops::kSubtract); });
  if (shift == nullptr || !shift->producer->inputs[0]->constant) return {};
  const Node* first = MadeOnlyBy(scaled, ops::kMultiply);
  const Node* second = MadeOnlyBy(shift->producer->inputs[1], ops::kMultiply);
  if (first == nullptr || second == nullptr) return {};
  const auto [mean, factor] = EitherSide(
      *second, [](const Value* value) { return ReducesLastAxis(MadeBy(value, ops::kMean)); });
  if (mean == nullptr) return {};
  Value* x = EitherSide(*first, [own = factor](const Value* value) { return value == own; }).second;
  if (x != mean->producer->inputs[0] || x->shape != node.output()->shape) return {};
  const auto is_root = [](const Value* value) { return MadeBy(value, ops::kRsqrt) != nullptr; };
  const auto [root, weight] = MadeBy(factor, ops::kMultiply) != nullptr
                                  ? EitherSide(*factor->producer, is_root)
                                  : std::pair<Value*, Value*>(factor, nullptr);
  if (root == nullptr || !is_root(root)) return {};
  Expr result = (b(x) - b(mean)) * b(root);
  if (weight != nullptr) result = result * b(weight);
  Value* bias = shift->producer->inputs[0];
  return IsZeros(*bias) ? result : result + b(bias);
}

// rms_norm(x - mean(x)) -> layer_norm(x)
Expr FindLayerNorm(Builder& b, const Node& node) {
  Value* x = CentredFrom(node.inputs[0]);
  if (x == nullptr) return {};
  std::vector<Expr> inputs = InputsOf(b, node);
  inputs[0] = b(x);
  return b.Emit(ops::kLayerNorm, inputs, node.output()->type, node.output()->shape,
                AttributesOf(node));
}

// norm(x) * w -> norm(x, w), and norm(x, w) + c -> norm(x, w, c)
Expr FoldAffine(Builder& b, const Node& node) {
  const size_t operands = node.op == &ops::kMultiply ? 1 : 2;
  const auto [normal, vector] = EitherSide(node, [&](const Value* value) {
    return (MadeOnlyBy(value, ops::kLayerNorm) != nullptr ||
            MadeOnlyBy(value, ops::kRmsNorm) != nullptr) &&
           value->producer->inputs.size() == operands;
  });
  if (normal == nullptr || !vector->constant || vector->rank() == 0) return {};
  const SymInt& length = normal->shape.back();
  if (vector->shape.back() != length || Count(vector->shape) != length) return {};
  std::vector<Expr> inputs = InputsOf(b, *normal->producer);
  inputs.push_back(Flatten(b(vector)));
  return Rebuild(b, *normal->producer, inputs, normal->shape, AttributesOf(*normal->producer));
}

// layer_norm(groups of channels_first(x)) -> channels_first(group_norm(x))
Expr FindGroupNorm(Builder& b, const Node& node) {
  const Node* reshape = MadeBy(node.inputs[0], ops::kReshape);
  const Node* permute = reshape != nullptr ? MadeBy(reshape->inputs[0], ops::kPermute) : nullptr;
  const Dims& rows = node.output()->shape;
  if (permute == nullptr || node.inputs.size() > 1 || rows.size() != 3) return {};
  const Expr x = b(permute->inputs[0]);
  std::vector<int> channels_first = {0, x.rank() - 1};
  for (int axis = 1; axis < x.rank() - 1; ++axis) channels_first.push_back(axis);
  if (x.type() != DType::kFloat32 || OrderOf(*permute) != channels_first) return {};
  const SymInt& groups = rows[1];
  if (rows[0] != x.size(0) || groups.bounds().min < 1 || x.size(-1) % groups != 0) return {};
  return Permute(Apply(ops::kGroupNorm, x,
                       ops::GroupNormAttrs<SymInt>{groups, Decode<ops::NormAttrs>(node).epsilon}),
                 channels_first);
}

// x * sigmoid(x) -> silu(x), and likewise for hard_swish
Expr FindSwish(Builder& b, const Node& node) {
  for (size_t side = 0; side < 2; ++side) {
    const Node* gate = node.inputs[side]->producer;
    if (gate == nullptr || (gate->op != &ops::kSigmoid && gate->op != &ops::kHardSigmoid)) continue;
    if (gate->inputs[0] != node.inputs[1 - side]) continue;
    return Apply(gate->op == &ops::kSigmoid ? ops::kSilu : ops::kHardSwish, b(gate->inputs[0]));
  }
  return {};
}

}  // namespace

Rules NormFormRules() {
  return {{"keep_row_statistics", nullptr, KeepRowStatistics},
          {"centre_first", &ops::kAdd, CentreFirst}};
}

Rules NormPatternRules() {
  return {{"find_rms_norm", &ops::kMultiply, FindRmsNorm},
          {"find_rms_norm", &ops::kDivide, FindRmsNorm},
          {"find_layer_norm", &ops::kRmsNorm, FindLayerNorm},
          {"find_group_norm", &ops::kLayerNorm, FindGroupNorm},
          {"fold_affine", &ops::kMultiply, FoldAffine},
          {"fold_affine", &ops::kAdd, FoldAffine},
          {"find_swish", &ops::kMultiply, FindSwish}};
}

}  // namespace tallow::compiler
