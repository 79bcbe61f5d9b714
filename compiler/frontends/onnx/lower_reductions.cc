// Operators that fold elements along axes.
#include "compiler/frontends/onnx/lowering.h"
#include "kernels/portable/types.h"

namespace tallow::compiler::onnx {
namespace {

Expr Extreme(const Operator& op, Expr x, const List<int>& axes) {
  // That of no elements is the type's other end.
  Dims padding(2 * x.shape().size(), 0);
  for (const int axis : axes)
    padding[2 * axis] =
        x.size(axis).depends_on_data() || x.size(axis) == 0 ? IsEqual(x.size(axis), 0) : 0;
  const bool is_max = &op == &ops::kMax;
  const int bits = 8 * ElementBytes(x.type());
  const int64_t most = x.type() == DType::kBool    ? 1
                       : x.type() == DType::kUInt8 ? UINT8_MAX
                                                   : INT64_MAX >> (64 - bits);
  const int64_t least = Contains(ops::kUnsigned, x.type()) ? 0 : -most - 1;
  const Expr fill = IsFloat(x.type()) ? Like(x, is_max ? -HUGE_VAL : HUGE_VAL)
                                      : Like(x, SymInt(is_max ? least : most));
  return Reduce(op, Pad(x, padding, fill), axes);
}

Expr Reduced(Name kind, Expr x, const List<int>& axes) {
  const auto sum = [&](Expr y) { return Reduce(ops::kSum, y, axes); };
  if (kind == "Sum") return sum(x);
  if (kind == "Prod") return Reduce(ops::kProduct, x, axes);
  if (kind == "Max" || kind == "Min")
    return Extreme(kind == "Max" ? ops::kMax : ops::kMin, x, axes);
  if (kind == "L1") return sum(Apply(ops::kAbs, x));
  if (kind == "SumSquare") return sum(x * x);
  if (!IsFloat(x.type())) return Cast(Reduced(kind, Cast(x, DType::kFloat64), axes), x.type());
  if (kind == "Mean") return Reduce(ops::kMean, x, axes);
  if (kind == "L2") return Apply(ops::kSqrt, sum(x * x));
  if (kind == "LogSum") return Apply(ops::kLog, sum(x));
  const Expr largest = Extreme(ops::kMax, x, axes);
  const Expr shift = Where(Apply(ops::kAbs, largest) == HUGE_VAL, Like(x, 0), largest);
  return Apply(ops::kLog, sum(Apply(ops::kExp, x - shift))) + shift;
}

Results LowerReduction(Call& call) {
  const Expr x = call.input();
  List<int> axes = call.axes(1, x.rank());
  if (!call.flag("noop_with_empty_axes") && axes.empty()) {
    for (int axis = 0; axis < x.rank(); ++axis) axes.push_back(axis);
  }
  const Expr result = Reduced(call.name().substr(Name("Reduce").size()), x, axes);
  return call.flag("keepdims", true) ? result : DropAxes(result, axes);
}

Results LowerArgExtreme(Call& call) {
  const Expr x = call.input();
  const int axis = call.axis(x.rank());
  const bool largest = call.name() == "ArgMax";
  const Expr position = call.flag("select_last_index")
                            ? (x.size(axis) - 1) - ArgExtreme(Flip(x, axis), axis, largest)
                            : ArgExtreme(x, axis, largest);
  return call.flag("keepdims", true) ? position : Squeeze(position, axis);
}

template <const Operator& kOp>
Results LowerCumulative(Call& call) {
  return Cumulative(kOp, call.input(), WrapAxis(FixedValue(call.size(1)), call.input().rank()),
                    call.flag("exclusive"), call.flag("reverse"));
}

Results LowerLoss(Call& call) {
  const bool has_scores = call.name_has("Softmax");
  const Expr logs = has_scores ? LogSoftmax(call.input(), 1) : call.input();
  const Expr labels = call.input(1, DType::kInt64);
  const Expr counts =
      call.has("ignore_index") ? labels != SymInt(call.integer("ignore_index")) : labels == labels;
  const Expr classes = Where(counts, labels, Like(labels, 0));
  const Expr weights = Where(
      counts, call.has(2) ? Index(call.input(2), {classes}, 0) : Like(logs, 1), Like(logs, 0));
  Expr loss =
      Where(counts, -Squeeze(Gather(logs, Unsqueeze(classes, 1), 1), 1) * weights, Like(logs, 0));
  const auto total = [](Expr x) { return Reshape(Reduce(ops::kSum, Flatten(x), {0}), {}); };
  const int reduction = call.choice("reduction", {"mean", "sum", "none"});
  if (reduction < 2) loss = total(loss);
  return {reduction == 0 ? loss / total(weights) : loss, logs};
}

}  // namespace

Lowerings ReductionLowerings() {
  using C = Call&;
  return {
      {"ReduceSum ReduceProd ReduceMax ReduceMin ReduceMean ReduceL1 ReduceL2 ReduceSumSquare "
       "ReduceLogSum ReduceLogSumExp",
       LowerReduction},
      {"ArgMax ArgMin", LowerArgExtreme},
      {"CumSum", LowerCumulative<ops::kCumSum>},
      {"CumProd", LowerCumulative<ops::kCumProd>},
      {"LogCumSumExp",
       [](C c) -> Results {
         return Apply(ops::kCumLogSumExp, c.input(), ops::AxisAttrs{c.axis(c.input().rank())});
       }},
      {"NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", LowerLoss},
  };
}

}  // namespace tallow::compiler::onnx
