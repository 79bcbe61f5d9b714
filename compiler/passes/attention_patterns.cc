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

// Whether the two shapes hold as many matrices, of one size.
bool DifferOnlyInTheBatch(const Dims& a, const Dims& b) {
  return a.size() >= 2 && b.size() >= 2 && std::equal(a.end() - 2, a.end(), b.end() - 2) &&
         Count(a) == Count(b);
}

// Exporters merge the batch with the heads round each product.
const Value* BeforeMergedBatch(const Value* value) {
  const Node* reshape = MadeOnlyBy(value, ops::kReshape);
  return reshape != nullptr && DifferOnlyInTheBatch(reshape->inputs[0]->shape, value->shape)
             ? reshape->inputs[0]
             : value;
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

  bool Trace(const Value* value, int depth = 0, int readers = 1) {
    const Node* node = value->producer;
    if (node == nullptr || value->uses > readers || depth > 10) return false;
    if (node->op == &ops::kMatmul) return (product = node) != nullptr;
    if (node->op == &ops::kReshape && DifferOnlyInTheBatch(node->inputs[0]->shape, value->shape)) {
      product = MadeOnlyBy(node->inputs[0], ops::kMatmul);
      if (product != nullptr) return true;
    }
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

const Value* Negated(const Value* value) {
  const Node* flip = MadeBy(value, ops::kBitwiseXor);
  if (flip == nullptr || value->type != DType::kBool) return nullptr;
  const Value& other = *flip->inputs[1];
  return other.constant && Count(other.shape) == 1 && other.constant->bytes[0] != 0
             ? flip->inputs[0]
             : nullptr;
}

// not any(not (scores == -inf)), over each row
bool SaysRowIsMasked(const Value* value, const Value* scores) {
  value = Negated(value);
  const Node* any = value != nullptr ? MadeBy(value, ops::kMax) : nullptr;
  if (any == nullptr || value->shape != WithSize(scores->shape, scores->rank() - 1, 1))
    return false;
  value = Negated(any->inputs[0]);
  const Node* equal = value != nullptr ? MadeBy(value, ops::kEqual) : nullptr;
  return equal != nullptr && equal->inputs[0] == scores && ScalarOf(equal->inputs[1]) == -INFINITY;
}

// A softmax, perhaps with one of the guards that exporters write for rows that are masked entirely.
struct Chances {
  enum Guard : uint8_t { kNone, kZerosMaskedRows, kZerosNan };

  explicit Chances(const Value* value) : softmax(MadeOnlyBy(value, ops::kSoftmax)) {
    const Node* where = MadeOnlyBy(value, ops::kWhere);
    const Node* guarded = where != nullptr ? MadeBy(where->inputs[2], ops::kSoftmax) : nullptr;
    if (guarded == nullptr || guarded->output()->shape != value->shape) return;
    const Node* expand = MadeBy(where->inputs[1], ops::kExpand);
    if (!IsZeros(expand != nullptr ? *expand->inputs[0] : *where->inputs[1])) return;
    const Value* result = guarded->output();
    const Node* test = MadeOnlyBy(where->inputs[0], ops::kNotEqual);
    if (test != nullptr && test->inputs[0] == result && test->inputs[1] == result &&
        result->uses == 3)
      guard = kZerosNan;
    if (result->uses == 1 && SaysRowIsMasked(where->inputs[0], guarded->inputs[0]))
      guard = kZerosMaskedRows;
    if (guard != kNone) softmax = guarded;
  }

  const Node* softmax;
  Guard guard = kNone;
};

// The operand of a product, with the softmax's batch. Empty if it can neither have nor broadcast
// it.
Expr WithBatchOf(const Dims& scores, const Node& product, Expr x, bool may_broadcast) {
  const int rank = static_cast<int>(scores.size());
  if (product.output()->rank() == rank &&
      std::equal(scores.begin(), scores.end() - 2, product.output()->shape.begin())) {
    const bool is_whole = std::equal(scores.begin(), scores.end() - 2, x.shape().begin());
    return is_whole || may_broadcast ? WithRank(x, 4) : Expr();
  }
  if (Count(x.shape(), 0, x.rank() - 2) != Count(scores, 0, rank - 2)) return {};
  return WithRank(
      Reshape(x, WithSize(WithSize(scores, rank - 2, x.size(-2)), rank - 1, x.size(-1))), 4);
}

// softmax(q k * scale, with masks added or filled in) v -> attention(q, k, v, mask, keep)
Expr FindAttention(Builder& b, const Node& node) {
  const Chances chances(BeforeMergedBatch(node.inputs[0]));
  if (chances.softmax == nullptr || node.output()->type != DType::kFloat32) return {};
  const Dims& shape = chances.softmax->output()->shape;
  const int rank = static_cast<int>(shape.size());
  if (chances.softmax->axis() != rank - 1 || rank > 4) return {};
  Scores scores;
  if (!scores.Trace(chances.softmax->inputs[0], 0,
                    chances.guard == Chances::kZerosMaskedRows ? 2 : 1) ||
      !DifferOnlyInTheBatch(scores.product->output()->shape, shape) ||
      Count(node.output()->shape, 0, node.output()->rank() - 2) != Count(shape, 0, rank - 2))
    return {};
  Expr query = b(scores.product->inputs[0]);
  if (scores.factor != nullptr) query = query * b(scores.factor);
  const auto by_rows = [&](const Node& matmul, bool transposed) {
    const Expr x = WithBatchOf(shape, matmul, b(matmul.inputs[1]), true);
    return !x || Decode<ops::MatmulAttrs>(matmul).b_is_transposed == transposed
               ? x
               : Transpose(x, 2, 3);
  };
  std::vector<Expr> inputs = {WithBatchOf(shape, *scores.product, query, false),
                              by_rows(*scores.product, true), by_rows(node, false)};
  if (!inputs[0] || !inputs[1] || !inputs[2]) return {};
  const auto [mask, keep] = scores.Masks(b);
  for (const Expr& x : {mask, keep}) inputs.push_back(x ? WithRank(x, 4) : x);
  const int flags = chances.guard == Chances::kZerosMaskedRows ? 0 : ops::kMaskedRowsAreNan;
  const Expr result = b.Emit(ops::kAttention, inputs, DType::kFloat32,
                             WithSize(inputs[0].shape(), 3, inputs[2].size(3)),
                             ops::AttentionAttrs{false, flags, scores.scale});
  if (chances.guard != Chances::kZerosNan) return result;
  // A row of zeros still gives NaN where a value is not finite.
  return Where(Compare(ops::kNotEqual, result, result), Reduce(ops::kSum, inputs[2] * 0, {2}),
               result);
}

// attention(q * s, k) -> attention(q, k) with another scale
Expr FoldScale(Builder& b, const Node& node) {
  const SymInt& width = node.inputs[0]->shape.back();
  auto attrs = Decode<ops::AttentionAttrs>(node);
  if (!attrs.scale && !width.is_constant()) return {};
  double scale = attrs.scale.value_or(1 / std::sqrt(width.constant()));
  for (const int operand : {ops::kQuery, ops::kKey}) {
    const Node* permute = MadeBy(node.inputs[operand], ops::kPermute);
    if (Value* x = Unscaled(permute != nullptr ? permute->inputs[0] : node.inputs[operand], &scale);
        x != nullptr) {
      std::vector<Expr> inputs = InputsOf(b, node);
      inputs[operand] = permute != nullptr ? Permute(b(x), OrderOf(*permute)) : b(x);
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
