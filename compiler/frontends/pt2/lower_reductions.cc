// Operators that fold, scan or order the elements along axes.
#include <cmath>

#include "compiler/frontends/pt2/lowering.h"

namespace tallow::compiler {
namespace {

Expr Input(AtenCall& call) { return WithRank(call.promoted(call.argument_name(0)), 1); }

SymInt CountAlong(Expr x, const List<int>& axes) {
  SymInt count = 1;
  for (const int axis : axes) count = count * x.size(axis);
  return count;
}

template <const Operator& kOp>
Results Reduction(AtenCall& call) {
  const Expr x = Input(call);
  return call.Shaped(Reduce(kOp, x, call.axes_or_all("dim", x.rank())));
}

Results LowerAnyAll(AtenCall& call) {
  const bool any = call.name() == "any";
  const Expr truth = Cast(call.vector(), DType::kBool);
  // Unlike the others, these reduce nothing when given an empty list.
  const List<int> axes =
      call.has("dim") ? call.axes("dim", truth.rank()) : call.axes_or_all("dim", truth.rank());
  if (CountAlong(truth, axes).bounds().min > 0)
    return call.Shaped(Reduce(any ? ops::kMax : ops::kMin, truth, axes));
  const Expr count = Reduce(ops::kSum, Cast(any ? truth : Not(truth), DType::kInt64), axes);
  return call.Shaped(any ? count != 0 : count == 0);
}

Results LowerArgExtreme(AtenCall& call) {
  const Expr x = call.has("dim") ? call.vector() : Flatten(call.self());
  return call.Shaped(ArgExtreme(x, call.axis("dim", x.rank()), call.name() == "argmax"));
}

Results Picked(AtenCall& call, Expr x, Expr positions, int axis) {
  return {call.Shaped(Gather(x, positions, axis)), call.Shaped(positions)};
}

Results LowerExtremeAlong(AtenCall& call) {
  const Expr x = call.vector();
  const int axis = call.axis("dim", x.rank());
  return Picked(call, x, ArgExtreme(x, axis, call.name() == "max"), axis);
}

Results LowerVariance(AtenCall& call) {
  const Expr x = Input(call);
  const List<int> axes = call.axes_or_all("dim", x.rank());
  const double correction = call.real("correction", call.flag("unbiased", true) ? 1 : 0);
  const Expr mean = Reduce(ops::kMean, x, axes);
  // The second mean takes out the rounding of the first, so that equal elements give exactly 0.
  Expr distance = x - mean;
  distance = distance - Reduce(ops::kMean, distance, axes);
  const Expr freedom = Clamp(Like(x, CountAlong(x, axes)) - correction, 0, HUGE_VAL);
  // PyTorch squares in float64, so a deviation whose square is no float32 is scaled first.
  Expr scale;
  if (call.name_has("std")) {
    scale = Clamp(Reduce(ops::kMean, Apply(ops::kAbs, distance), axes), 0x1p-126, HUGE_VAL);
    distance = distance / scale;
  }
  const Expr variance = Reduce(ops::kSum, distance * distance, axes) / freedom;
  return {call.Shaped(scale ? Apply(ops::kSqrt, variance) * scale : variance), call.Shaped(mean)};
}

Results LowerNorm(AtenCall& call) {
  const Expr x = Input(call);
  const List<int> axes = call.axes_or_all("dim", x.rank());
  if (call.name() == "linalg_norm" && call.has("ord") && axes.size() > 1)
    return call.Shaped(MatrixNorm(call, x, axes));
  return call.Shaped(VectorNorm(x, call.real("ord", call.real("p", 2)), axes));
}

Results LowerWeightNorm(AtenCall& call) {
  const Expr v = call.promoted("v");
  List<int> axes;
  const int kept = call.integer("dim") == -1 ? -1 : call.axis("dim", v.rank());
  for (int axis = 0; axis < v.rank(); ++axis) {
    if (axis != kept) axes.push_back(axis);
  }
  const Expr norm = VectorNorm(v, call.real("pow", 2), axes);
  return call.has("g") ? v * (call.promoted("g") / norm) : call.Shaped(norm);
}

Results LowerRenorm(AtenCall& call) {
  const Expr x = Input(call);
  const bool of_rows = call.name() == "embedding_renorm";
  List<int> axes = call.axes_or_all("", x.rank());
  axes.erase_at(call.axis("dim", x.rank()));
  const Expr indices = of_rows ? Flatten(call.tensor("indices")) : Expr();
  const Expr part = of_rows ? Index(x, {indices}, 0, true) : x;
  const Expr norm = VectorNorm(part, call.real(of_rows ? "norm_type" : "p"), axes);
  const Expr most = call.wide(of_rows ? "max_norm" : "maxnorm");
  const Expr scaled = Where(norm > most, part * (most / (norm + 1e-7)), part);
  return of_rows ? IndexPut(x, {indices}, scaled, 0, ops::kReplace, true) : scaled;
}

Results LowerDistances(AtenCall& call) {
  call.ignore({"compute_mode"});
  const Expr a = call.promoted(call.argument_name(0));
  const Expr b = call.has("x2") ? call.promoted("x2") : a;
  const Expr all = Distances(a, b, call.real("p", 2));
  if (call.has("x2")) return call.Shaped(all);
  const Expr range = call.builder().Iota(a.size(0));
  const Expr above = FirstTruePositions(Unsqueeze(range, 1) < range, call.shape().at(0));
  return Index(Flatten(all), {above}, 0);
}

Results LowerLogSumExp(AtenCall& call) {
  const Expr x = Input(call);
  const List<int> axes = call.axes_or_all("dim", x.rank());
  Expr shift = CountAlong(x, axes) == 0 ? Like(x, 0) : Reduce(ops::kMax, x, axes);
  shift = Where(Apply(ops::kAbs, shift) == HUGE_VAL, Like(x, 0), shift);
  return call.Shaped(Apply(ops::kLog, Reduce(ops::kSum, Apply(ops::kExp, x - shift), axes)) +
                     shift);
}

template <const Operator& kOp>
Results Scan(AtenCall& call) {
  const Expr x = Input(call);
  return call.Shaped(Apply(kOp, x, ops::AxisAttrs{call.axis("dim", x.rank())}));
}

Results LowerRunningExtreme(AtenCall& call) {
  const Expr x = call.vector();
  const auto [values, positions] =
      RunningExtreme(x, call.axis("dim", x.rank()), call.name() == "cummax");
  return {call.Shaped(values), call.Shaped(positions)};
}

Results LowerDiff(AtenCall& call) {
  const int axis = call.axis("dim", call.self().rank(), -1);
  const int64_t order = call.integer("n", 1);
  List<Expr> parts;
  for (const char* name : {"prepend", "self", "append"}) {
    if (call.has(name) && (order > 0 || name[0] == 's'))
      parts.push_back(call.operand(name, call.type()));
  }
  Expr x = Concat(parts, axis);
  for (int64_t i = 0; i < order && x.size(axis) != 0; ++i) {
    const SymInt length = x.size(axis) - 1;
    x = Slice(x, axis, 1, length) - Slice(x, axis, 0, length);
  }
  return x;
}

Results LowerSort(AtenCall& call) {
  call.ignore({"stable", "sorted"});
  const Expr x = call.vector();
  const int axis = call.axis("dim", x.rank(), -1);
  const bool descending =
      call.name() == "topk" ? call.flag("largest", true) : call.flag("descending");
  const Expr order = ArgSort(x, axis, descending, call.size("k", x.size(axis)));
  return call.name() == "argsort" ? call.Shaped(order) : Picked(call, x, order, axis);
}

Results LowerKthValue(AtenCall& call) {
  const Expr x = call.vector();
  const int axis = call.axis("dim", x.rank(), -1);
  const SymInt k = call.size("k");
  return Picked(call, x, Slice(ArgSort(x, axis, false, k), axis, k - 1, 1), axis);
}

Results LowerMedian(AtenCall& call) {
  const Expr x = call.has("dim") ? call.vector() : Flatten(call.self());
  const int axis = call.axis("dim", x.rank());
  if (x.size(axis) == 0) return Full(call.builder(), call.shape(), NAN, call.type());
  const Expr numbers = Reduce(ops::kSum, Cast(x == x, DType::kInt64), {axis});
  Expr rank = Apply(ops::kMaximum, numbers - 1, Like(numbers, 0)) / 2;
  // NaN sorts last, so the first one comes right after the numbers.
  if (call.name() == "median") rank = Where(numbers < x.size(axis), numbers, rank);
  return Picked(call, x, Gather(ArgSort(x, axis, false, x.size(axis)), rank, axis), axis);
}

}  // namespace

Expr VectorNorm(Expr x, double order, const List<int>& axes) {
  if (order == 2) return Apply(ops::kSqrt, Reduce(ops::kSum, x * x, axes));
  if (order == 0) return Reduce(ops::kSum, Cast(x != 0, x.type()), axes);
  const Expr magnitude = Apply(ops::kAbs, x);
  if (order == 1) return Reduce(ops::kSum, magnitude, axes);
  if (std::isinf(order)) return Reduce(order > 0 ? ops::kMax : ops::kMin, magnitude, axes);
  return Apply(ops::kPower, Reduce(ops::kSum, Apply(ops::kPower, magnitude, Like(x, order)), axes),
               Like(x, 1 / order));
}

Lowerings ReductionLowerings() {
  return {
      {"sum", Reduction<ops::kSum>},
      {"mean", Reduction<ops::kMean>},
      {"prod", Reduction<ops::kProduct>},
      {"amax max.default", Reduction<ops::kMax>},
      {"amin min.default", Reduction<ops::kMin>},
      {"aminmax",
       [](AtenCall& c) -> Results {
         return {Reduction<ops::kMin>(c)[0], Reduction<ops::kMax>(c)[0]};
       }},
      {"max.dim min.dim", LowerExtremeAlong},
      {"argmax argmin", LowerArgExtreme},
      {"any all", LowerAnyAll},
      {"var std var_mean std_mean", LowerVariance},
      {"linalg_vector_norm linalg_norm.default frobenius_norm norm", LowerNorm},
      {"_weight_norm norm_except_dim", LowerWeightNorm},
      {"renorm embedding_renorm", LowerRenorm},
      {"cdist _cdist_forward pdist _pdist_forward", LowerDistances},
      {"logsumexp special_logsumexp", LowerLogSumExp},
      {"cumsum", Scan<ops::kCumSum>},
      {"cumprod", Scan<ops::kCumProd>},
      {"logcumsumexp _logcumsumexp", Scan<ops::kCumLogSumExp>},
      {"cummax cummin", LowerRunningExtreme},
      {"softmax _softmax special_softmax", Scan<ops::kSoftmax>},
      {"log_softmax _log_softmax special_log_softmax", Scan<ops::kLogSoftmax>},
      {"diff", LowerDiff},
      {"sort argsort topk", LowerSort},
      {"kthvalue", LowerKthValue},
      {"median nanmedian", LowerMedian},
  };
}

}  // namespace tallow::compiler
