// The losses and distances of torch.nn.functional, with which models also score their inputs.
#include <cmath>

#include "compiler/frontends/pt2/lowering.h"

namespace tallow::compiler {
namespace {

enum Reduction : uint8_t { kEach, kMean, kSum };

Expr Operand(AtenCall& call, size_t position = 0) {
  return call.promoted(call.argument_name(position));
}

Expr Total(Expr x) { return Reshape(Reduce(ops::kSum, Flatten(x), {0}), {}); }

Expr AboveZero(Expr x) { return Clamp(x, 0, HUGE_VAL); }

Expr LogSigmoid(Expr x) { return Apply(ops::kSoftplus, x, ops::SoftplusAttrs{-1, 40}); }

Expr Weighted(AtenCall& call, Expr x) {
  return call.has("weight") ? x * call.promoted("weight") : x;
}

// The mean is over the number of losses, unless there is a divisor.
Expr Reduced(AtenCall& call, Expr losses, Expr divisor = {}) {
  const int64_t reduction = call.integer("reduction", kMean);
  if (reduction == kEach) return call.Shaped(losses);
  if (reduction == kSum) return Total(losses);
  return Total(losses) / (divisor ? divisor : Like(losses, Count(losses.shape())));
}

template <Expr (*kLoss)(AtenCall&, Expr, Expr)>
Results Pointwise(AtenCall& call) {
  const Expr x = Operand(call);
  return Reduced(call, kLoss(call, x, Operand(call, 1)));
}

Expr DifferenceLoss(AtenCall& call, Expr x, Expr target) {
  const Expr error = x - target;
  if (call.name() == "mse_loss") return error * error;
  const Expr size = Apply(ops::kAbs, error);
  if (call.name() == "l1_loss") return size;
  const double knee = call.real("beta", call.real("delta", 1));
  if (knee == 0) return size;
  const Expr near = Clamp(size, 0, knee);
  const Expr huber = near * (size - near * 0.5);
  return call.name() == "huber_loss" || knee == 1 ? huber : huber / knee;
}

Expr BinaryEntropy(AtenCall& call, Expr x, Expr target) {
  AssertAll((x >= 0) & (x <= 1));
  const Expr against = (target - 1) * Clamp(Apply(ops::kLog1p, -x), -100, HUGE_VAL);
  return Weighted(call, against - target * Clamp(Apply(ops::kLog, x), -100, HUGE_VAL));
}

Expr BinaryEntropyOfLogits(AtenCall& call, Expr x, Expr target) {
  Expr log = LogSigmoid(x);
  if (call.has("pos_weight")) log = log * ((call.promoted("pos_weight") - 1) * target + 1);
  return Weighted(call, (1 - target) * x - log);
}

Expr Divergence(AtenCall& call, Expr x, Expr target) {
  if (call.flag("log_target")) return Apply(ops::kExp, target) * (target - x);
  return TimesLog(target, ops::kLog, target) - target * x;
}

Expr PoissonLoss(AtenCall& call, Expr x, Expr target) {
  const double epsilon = call.real("eps");
  const Expr loss = call.flag("log_input") ? Apply(ops::kExp, x) - target * x
                                           : x - target * Apply(ops::kLog, x + epsilon);
  if (!call.flag("full")) return loss;
  const Expr stirling =
      target * Apply(ops::kLog, target) - target + 0.5 * Apply(ops::kLog, target * (2 * M_PI));
  return loss + Where(target <= 1, Like(x, 0), stirling);
}

Expr SoftMargin(AtenCall& /*call*/, Expr x, Expr target) {
  return Apply(ops::kLog1p, Apply(ops::kExp, -x * target));
}

Expr RankingMargin(AtenCall& call, Expr a, Expr b) {
  return AboveZero(-call.promoted("target") * (a - b) + call.real("margin"));
}

Expr Hinge(AtenCall& call, Expr x, Expr target) {
  const Expr apart = Where(target != 1, AboveZero(call.real("margin", 1) - x), Like(x, 0));
  return apart + Where(target != -1, x, Like(x, 0));
}

Expr CosineLoss(AtenCall& call, Expr a, Expr b) {
  const Expr target = call.promoted("target");
  const auto dot = [&](Expr x, Expr y) {
    return Squeeze(Reduce(ops::kSum, x * y, {target.rank()}), target.rank());
  };
  const Expr first = dot(a, a) + 1e-12;
  const Expr lengths = Apply(ops::kSqrt, first * (dot(b, b) + 1e-12));
  const Expr cosine = dot(a, b) / lengths;
  const Expr apart = Where(target == -1, AboveZero(cosine - call.real("margin")), Like(a, 0));
  return Where(target == 1, 1 - cosine, apart);
}

Expr Distance(AtenCall& call, Expr a, Expr b) {
  const Expr difference = WithRank(a - b + call.real("eps", 1e-6), 1);
  return VectorNorm(difference, call.real("p", 2), {difference.rank() - 1});
}

Expr TripletLoss(AtenCall& call, Expr anchor, Expr positive) {
  const Expr negative = call.promoted("negative");
  Expr far = Distance(call, anchor, negative);
  if (call.flag("swap")) far = Apply(ops::kMinimum, far, Distance(call, positive, negative));
  return AboveZero(call.real("margin", 1) + Distance(call, anchor, positive) - far);
}

Results LowerClassLoss(AtenCall& call) {
  Expr x = Operand(call);
  const int axis = x.rank() == 1 ? 0 : 1;
  const SymInt classes = x.size(axis);
  if (call.name() == "cross_entropy_loss") x = Apply(ops::kLogSoftmax, x, ops::AxisAttrs{axis});
  const Expr weight = call.promoted("weight");
  const Expr weighted = weight ? x * AlongAxis(weight, axis, x.rank()) : x;
  const double smoothing = call.real("label_smoothing");
  const SymInt ignored = call.size("ignore_index", -100);
  if (IsFloat(call.tensor("target").type())) {
    Expr shares = call.promoted("target");
    if (smoothing > 0) shares = shares * (1 - smoothing) + Like(x, smoothing) / classes;
    return Reduced(call, -Reduce(ops::kSum, weighted * shares, {axis}));
  }
  const Expr target = Reshape(call.operand("target", DType::kInt64), WithSize(x.shape(), axis, 1));
  const Expr counts = target != ignored;
  const Expr picked = Where(counts, target, Like(target, 0));
  Expr losses = -Gather(weighted, picked, axis);
  if (smoothing > 0)
    losses = losses * (1 - smoothing) -
             Reduce(ops::kSum, weighted, {axis}) * (Like(x, smoothing) / classes);
  const Expr total =
      Total(Where(counts, weight ? Index(weight, {picked}, 0) : Like(x, 1), Like(x, 0)));
  return {Reduced(call, Where(counts, losses, Like(x, 0)), total), total};
}

Results LowerMultiMargin(AtenCall& call) {
  const Expr x = WithRank(Operand(call), 2);
  const Expr target = Reshape(call.tensor("target"), {x.size(0), 1});
  Expr excess = AboveZero(call.real("margin", 1) - Gather(x, target, 1) + x);
  if (call.real("p", 1) == 2) excess = excess * excess;
  if (call.has("weight")) excess = excess * Index(Flatten(call.promoted("weight")), {target}, 0);
  const Expr others = Where(call.builder().Iota(x.size(1)) == target, Like(x, 0), excess);
  return Reduced(call, Reduce(ops::kSum, others, {1}) / x.size(1));
}

// Each row of the target lists classes, up to its first -1.
Results LowerMultilabelMargin(AtenCall& call) {
  const Expr x = WithRank(Operand(call), 2);
  const Expr target = WithRank(call.tensor("target"), 2);
  const Expr is_listed = RunningExtreme(target, 1, false).first >= 0;
  const Expr listed = Where(is_listed, target, Like(target, 0));
  const Expr zeros = Full(call.builder(), x.shape(), 0, x.type());
  const Expr is_target = Scatter(zeros, listed, Cast(is_listed, x.type()), 1, ops::kCombineMax);
  const Expr excess = AboveZero(1 - Unsqueeze(Gather(x, listed, 1), 2) + Unsqueeze(x, 1));
  const Expr counted =
      Where(Unsqueeze(is_listed, 2) & Unsqueeze(is_target == 0, 1), excess, Like(x, 0));
  return {Reduced(call, Reduce(ops::kSum, counted, {1, 2}) / x.size(1)),
          Reshape(is_target, call.tensor("target").shape())};
}

Results LowerCosineSimilarity(AtenCall& call) {
  const Dims shape = BroadcastShape(Operand(call).shape(), Operand(call, 1).shape());
  const int rank = std::max<int>(static_cast<int>(shape.size()), 1);
  const int axis = call.axis("dim", rank, 1);
  const auto unit = [&](size_t position) {
    Expr x = WithRank(Operand(call, position), rank);
    if (!shape.empty()) x = Expand(x, WithSize(x.shape(), axis, shape[axis]));
    return x / Clamp(VectorNorm(x, 2, {axis}), call.real("eps", 1e-8), HUGE_VAL);
  };
  const Expr first = unit(0);
  return call.Shaped(Reduce(ops::kSum, first * unit(1), {axis}));
}

}  // namespace

Lowerings LossLowerings() {
  return {
      {"mse_loss l1_loss smooth_l1_loss huber_loss", Pointwise<DifferenceLoss>},
      {"binary_cross_entropy", Pointwise<BinaryEntropy>},
      {"binary_cross_entropy_with_logits", Pointwise<BinaryEntropyOfLogits>},
      {"kl_div", Pointwise<Divergence>},
      {"poisson_nll_loss", Pointwise<PoissonLoss>},
      {"soft_margin_loss", Pointwise<SoftMargin>},
      {"margin_ranking_loss", Pointwise<RankingMargin>},
      {"hinge_embedding_loss", Pointwise<Hinge>},
      {"cosine_embedding_loss", Pointwise<CosineLoss>},
      {"triplet_margin_loss", Pointwise<TripletLoss>},
      {"cross_entropy_loss nll_loss nll_loss2d nll_loss_nd nll_loss_forward nll_loss2d_forward",
       LowerClassLoss},
      {"multi_margin_loss", LowerMultiMargin},
      {"multilabel_margin_loss multilabel_margin_loss_forward", LowerMultilabelMargin},
      {"cosine_similarity", LowerCosineSimilarity},
      {"pairwise_distance",
       [](AtenCall& c) -> Results {
         const Expr a = Operand(c);
         return c.Shaped(Distance(c, a, Operand(c, 1)));
       }},
  };
}

}  // namespace tallow::compiler
