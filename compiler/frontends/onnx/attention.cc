#include "compiler/frontends/onnx/attention.h"

#include <cmath>

#include "compiler/ir/builders/movement.h"
#include "compiler/ir/builders/products.h"

namespace tallow::compiler::onnx {
namespace {

Expr ForEachQueryHead(Expr x, Expr query) {
  return RepeatAxis(x, 1, query.size(1) / x.size(1), false);
}

Expr Mask(Expr bias, Expr keep) {
  return bias && keep ? Where(keep, bias, Like(bias, -HUGE_VAL)) : bias ? bias : keep;
}

}  // namespace

Expr SplitHeads(Expr x, const SymInt& heads) {
  return Transpose(Reshape(x, {x.size(0), x.size(1), heads, x.size(2) / heads}), 1, 2);
}

Expr MergeHeads(Expr x) {
  return Reshape(Transpose(x, 1, 2), {x.size(0), x.size(2), x.size(1) * x.size(3)});
}

// It works on [batch, rows, heads, width], where the heads have just come from.
Expr Rotate(Expr x, Expr cosines, Expr sines, bool is_interleaved) {
  const Expr rows = Transpose(x, 1, 2);
  const SymInt& half = cosines.size(2);
  const Expr cosine = Unsqueeze(cosines, 2);
  const Expr sine = Unsqueeze(sines, 2);
  const Expr a = Slice(rows, 3, 0, half, is_interleaved ? 2 : 1);
  const Expr b = is_interleaved ? Slice(rows, 3, 1, half, 2) : Slice(rows, 3, half, half);
  List<Expr> parts = {a * cosine - b * sine, a * sine + b * cosine};
  if (is_interleaved) parts = {Reshape(Stack(parts, 4), WithSize(rows.shape(), 3, half * 2))};
  if (x.size(3) != half * 2) parts.push_back(Slice(rows, 3, half * 2, x.size(3) - half * 2));
  return Transpose(Concat(parts, 3), 1, 2);
}

Expr AttentionOperands::Distances(Expr first) const {
  Builder& builder = query.builder();
  return builder.Iota(key.size(2)) - (Unsqueeze(builder.Iota(query.size(2)), 1) + first);
}

void AttentionOperands::MakeCausal(Expr first, KnownValues& known) {
  if (known.Sizes(first) == Dims{0}) {
    is_plainly_causal = true;
  } else {
    Allow(Distances(first) <= 0);
  }
}

Expr AttentionOperands::Scores(int64_t stage) const {
  Expr scores = Matmul(query, ForEachQueryHead(key, query), true);
  scores = scale ? scores * *scale : scores / Apply(ops::kSqrt, Like(scores, query.size(3)));
  if (stage >= 1 && cap > 0) scores = Apply(ops::kTanh, scores / cap) * cap;
  if (stage < 2) return scores;
  if (bias) scores = scores + bias;
  const Expr hidden = Like(scores, -HUGE_VAL);
  if (keep) scores = Where(keep, scores, hidden);
  if (is_plainly_causal) scores = Where(Distances(query.builder().Integer(0)) <= 0, scores, hidden);
  if (stage == 2) return scores;
  return Where(Reduce(ops::kMax, scores, {3}) == hidden, Like(scores, 0),
               Apply(ops::kSoftmax, scores, ops::AxisAttrs{3}));
}

Expr AttentionOperands::Attend() const {
  if (cap > 0) return Matmul(Scores(3), ForEachQueryHead(value, query));
  return Attention(query, key, value, Mask(bias, keep), {is_plainly_causal, 0, scale});
}

}  // namespace tallow::compiler::onnx
