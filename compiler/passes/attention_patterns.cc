#include <cmath>

#include "compiler/passes/matching.h"
#include "compiler/passes/passes.h"
#include "kernels/portable/attention.h"

namespace tallow::compiler {
namespace {

// If the value is x times or over a positive number, gives x and updates the scale.
Value* Unscaled(const Value* value, double* scale) {
  const Node* node = value->producer;
  if (node == nullptr || (node->op != &ops::kMultiply && node->op != &ops::kDivide)) return nullptr;
  const auto [number, x] = EitherSide(*node, ScalarOf);
  if (number == nullptr || x->shape != value->shape) return nullptr;
  const double factor = ScalarOf(number).value_or(0);
  if (!(factor > 0) || std::isinf(factor)) return nullptr;
  if (node->op == &ops::kDivide && number != node->inputs[1]) return nullptr;
  *scale *= node->op == &ops::kDivide ? 1 / factor : factor;
  return x;
}

bool SplitsOnlyTheBatch(const Node& reshape) {
  const Dims& a = reshape.inputs[0]->shape;
  const Dims& b = reshape.output()->shape;
  return a.size() + b.size() == 9 && std::min(a.size(), b.size()) == 4 &&
         std::equal(a.end() - 3, a.end(), b.end() - 3);
}

// An operand of a node on such scores, for those whose batch is whole.
Expr WithWholeBatch(Expr x, const Dims& scores) {
  if (scores.size() < 5 || x.rank() < 4) return x;
  x = WithRank(x, 5);
  if (x.size(0) != 1 || x.size(1) != 1)
    x = Expand(x, WithSize(WithSize(x.shape(), 0, scores[0]), 1, scores[1]));
  return Reshape(x, {Count(x.shape(), 0, 2), x.size(2), x.size(3), x.size(4)});
}

// The way back from a softmax's input to a matrix product, through scales and masks.
struct Scores {
  struct Mask {
    const Node* node;  // an add or a where
    size_t side;       // of the scores
    double scale;
  };

  bool Trace(const Value* value, int depth = 0) {
    const Node* node = value->producer;
    if (node == nullptr || value->uses > 1 || depth > 10) return false;
    if (node->op == &ops::kMatmul) return (product = node) != nullptr;
    const Scores before = *this;
    // Shifted windows split the batch, to add a mask for each window.
    if (node->op == &ops::kReshape)
      return SplitsOnlyTheBatch(*node) && Trace(node->inputs[0], depth + 1);
    if (const Value* x = Unscaled(value, &scale); x != nullptr) return Trace(x, depth + 1);
    if (node->op == &ops::kMultiply) {
      // A factor for each head or row can go to the queries.
      const auto [x, other] =
          EitherSide(*node, [](const Value* y) { return MadeOnlyBy(y, ops::kMatmul); });
      if (x == nullptr || x->shape != value->shape ||
          (other->rank() > 0 && other->shape.back() != 1))
        return false;
      factor = other;
      return Trace(x, depth + 1);
    }
    const bool selects = node->op == &ops::kWhere;
    if (!selects && node->op != &ops::kAdd) return false;
    for (size_t side = selects ? 1 : 0; side < node->inputs.size(); ++side) {
      *this = before;
      if (selects && !ScalarOf(node->inputs[3 - side])) continue;
      masks.push_back({node, side, scale});
      if (node->inputs[side]->shape == value->shape && Trace(node->inputs[side], depth + 1))
        return true;
    }
    return false;
  }

  // The softmax's input is (keep ? scaled product : 0) + mask. Either may be empty.
  std::pair<Expr, Expr> Masks(Builder& b) const {
    Expr sum;
    Expr keep;
    for (auto mask = masks.rbegin(); mask != masks.rend(); ++mask) {
      const bool selects = mask->node->op == &ops::kWhere;
      const auto operand = [&](size_t index) {
        return WithWholeBatch(b(mask->node->inputs[index]), mask->node->output()->shape);
      };
      Expr term = operand((selects ? 3 : 1) - mask->side);
      if (mask->scale != 1) term = term * mask->scale;
      if (!selects) {
        sum = sum ? sum + term : term;
        continue;
      }
      const Expr condition = operand(0);
      const Expr shown = mask->side == 1 ? condition : Not(condition);
      sum = Where(shown, sum ? sum : Like(term, 0), term);
      keep = keep ? keep & shown : shown;
    }
    return {sum, keep};
  }

  const Node* product = nullptr;
  Value* factor = nullptr;
  double scale = 1;
  std::vector<Mask> masks;
};

// softmax(q k * scale, with masks added or filled in) v -> attention(q, k, v, mask, keep)
Expr FindAttention(Builder& b, const Node& node) {
  const Node* softmax = MadeOnlyBy(node.inputs[0], ops::kSoftmax);
  const int rank = node.output()->rank();
  if (softmax == nullptr || softmax->axis() != rank - 1 || rank > 4) return {};
  Scores scores;
  if (node.output()->type != DType::kFloat32 || !scores.Trace(softmax->inputs[0])) return {};
  Value* query = scores.product->inputs[0];
  if (scores.product->output()->shape != softmax->output()->shape) return {};
  for (int axis = 0; axis < rank - 2; ++axis) {
    if (query->shape[axis] != node.output()->shape[axis]) return {};
    for (const Value* other : {scores.product->inputs[1], node.inputs[1]}) {
      if (other->shape[axis] != 1 && other->shape[axis] != query->shape[axis]) return {};
    }
  }
  const auto by_rows = [&](const Node& matmul, bool transposed) {
    const Expr x = WithRank(b(matmul.inputs[1]), 4);
    return Decode<ops::MatmulAttrs>(matmul).b_is_transposed == transposed ? x : Transpose(x, 2, 3);
  };
  const auto [mask, keep] = scores.Masks(b);
  const std::vector<Expr> inputs = {
      WithRank(scores.factor != nullptr ? b(query) * b(scores.factor) : b(query), 4),
      by_rows(*scores.product, true), by_rows(node, false), mask ? WithRank(mask, 4) : mask,
      keep ? WithRank(keep, 4) : keep};
  return b.Emit(ops::kAttention, inputs, DType::kFloat32,
                WithSize(inputs[0].shape(), 3, inputs[2].size(3)),
                ops::AttentionAttrs{false, ops::kMaskedRowsAreNan, scores.scale});
}

// attention(q * s, k) -> attention(q, k) with another scale
Expr FoldScale(Builder& b, const Node& node) {
  const SymInt& width = node.inputs[0]->shape.back();
  auto attrs = Decode<ops::AttentionAttrs>(node);
  if (!attrs.scale && !width.is_constant()) return {};
  double scale = attrs.scale.value_or(1 / std::sqrt(width.constant()));
  for (const int operand : {ops::kQuery, ops::kKey}) {
    if (Value* x = Unscaled(node.inputs[operand], &scale); x != nullptr) {
      std::vector<Expr> inputs = InputsOf(b, node);
      inputs[operand] = b(x);
      attrs.scale = scale;
      return Rebuild(b, node, inputs, node.output()->shape, attrs);
    }
  }
  return {};
}

// attention(q, repeat(k), repeat(v)) -> attention(q, k, v), whose queries share heads
Expr ShareHeads(Builder& b, const Node& node) {
  for (const int operand : {ops::kKey, ops::kValue}) {
    const Node* reshape = MadeBy(node.inputs[operand], ops::kReshape);
    const Node* expand = reshape != nullptr ? MadeBy(reshape->inputs[0], ops::kExpand) : nullptr;
    if (expand == nullptr || expand->output()->rank() != 5 ||
        Decode<ops::AttentionAttrs>(node).HasRowsFirst(operand))
      continue;
    const Dims& wide = expand->output()->shape;
    if (expand->inputs[0]->shape != WithSize(wide, 2, 1) ||
        reshape->output()->shape != Dims{wide[0], wide[1] * wide[2], wide[3], wide[4]})
      continue;
    std::vector<Expr> inputs = InputsOf(b, node);
    inputs[operand] = Squeeze(b(expand->inputs[0]), 2);
    return Rebuild(b, node, inputs, node.output()->shape, AttributesOf(node));
  }
  return {};
}

// Whether it is 0, 1, 2, ... along its last dimension, and has no other.
bool IsKeyNumbers(const Value& value, const SymInt& keys) {
  if (!value.constant || value.type != DType::kInt64 || value.rank() == 0 ||
      value.shape.back() != keys || Count(value.shape) != keys)
    return false;
  const auto* numbers = reinterpret_cast<const int64_t*>(value.constant->bytes.data());
  for (int64_t i = 0; i < keys.constant(); ++i) {
    if (numbers[i] != i) return false;
  }
  return true;
}

// What a mask is made from by steps that keep the meaning of its last two dimensions.
const Node* MaskSource(const Value* mask) {
  const Node* node = mask->producer;
  if (node == nullptr) return nullptr;
  const Value* inner = node->inputs.empty() ? nullptr : node->inputs[0];
  if (node->op == &ops::kWhere && ScalarOf(node->inputs[1]) == 0.0F &&
      ScalarOf(node->inputs[2]) == -INFINITY)
    return MaskSource(inner);
  const bool keeps_rows =
      node->op == &ops::kReshape && inner->rank() > 0 && inner->shape.back() == mask->shape.back();
  return keeps_rows ? MaskSource(inner) : node;
}

// attention(q, k, v, key numbers <= positions) -> attention(q, k, v, positions)
// That is how a cache is masked. Attention then costs as much as the keys that it holds.
Expr FindLastKeys(Builder& b, const Node& node) {
  if (node.inputs.size() < 4 || node.inputs[3]->type == DType::kInt64) return {};
  auto attrs = Decode<ops::AttentionAttrs>(node);
  const auto rows_of = [&](int operand) {
    return node.inputs[operand]->shape[attrs.HasRowsFirst(operand) ? 1 : 2];
  };
  const Node* compare = MaskSource(node.inputs[3]);
  if (compare == nullptr || compare->op != &ops::kLessEqual ||
      node.inputs[3]->shape != Dims{1, 1, rows_of(ops::kQuery), rows_of(ops::kKey)})
    return {};
  const Expr positions = b(compare->inputs[1]);
  if (!IsKeyNumbers(*compare->inputs[0], rows_of(ops::kKey)) ||
      (positions.rank() > 0 && positions.size(-1) != 1))
    return {};
  if (node.inputs.size() > 4 && MaskSource(node.inputs[4]) != compare) return {};
  std::vector<Expr> inputs = InputsOf(b, node);
  inputs.resize(4);
  inputs[3] = Flatten(positions);
  if (node.inputs.size() == 4) attrs.flags |= ops::kHidesByAdding;
  return Rebuild(b, node, inputs, node.output()->shape, attrs);
}

}  // namespace

Rules AttentionPatternRules() {
  return {{"share_heads", &ops::kAttention, ShareHeads},
          {"find_last_keys", &ops::kAttention, FindLastKeys},
          {"find_attention", &ops::kMatmul, FindAttention},
          {"fold_attention_scale", &ops::kAttention, FoldScale}};
}

}  // namespace tallow::compiler
