#include "compiler/frontends/onnx/lowering.h"

namespace tallow::compiler::onnx {
namespace {

List<int> AxesFrom(int first, int rank) {
  List<int> axes;
  for (int axis = first; axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

// Empty if the input is a constant that is this number throughout.
Expr Unless(Call& call, size_t index, double number) {
  const auto all = call.has(index) ? call.known().Reals(call.input(index)) : std::nullopt;
  const bool is_idle =
      all && std::all_of(all->begin(), all->end(), [&](double x) { return x == number; });
  return is_idle ? Expr() : call.input(index);
}

Results LowerBatchNorm(Call& call) {
  const Expr x = call.input();
  const double epsilon = call.real("epsilon", 1e-5);
  const double momentum = call.real("momentum", 0.9);
  if (!call.flag("spatial", true)) Unsupported("it has statistics for each position");
  const auto operand = [&](size_t index) { return call.input(index, x.type()); };
  if (!call.flag("training_mode"))
    return BatchNorm(x, operand(3), operand(4), operand(1), operand(2), epsilon);
  List<int> axes = AxesFrom(2, x.rank());
  axes.push_back(0);
  const Expr mean = Reduce(ops::kMean, x, axes);
  const Expr variance = Flatten(Reduce(ops::kMean, (x - mean) * (x - mean), axes));
  return {BatchNorm(x, Flatten(mean), variance, operand(1), operand(2), epsilon),
          operand(3) * momentum + Flatten(mean) * (1 - momentum),
          operand(4) * momentum + variance * (1 - momentum)};
}

// Exporters write a group norm as an instance norm with ones and zeros.
Results LowerInstanceNorm(Call& call) {
  const Expr x = call.input();
  return GroupNorm(x, x.size(1), Unless(call, 1, 1), Unless(call, 2, 0),
                   call.real("epsilon", 1e-5));
}

Results LowerGroupNorm(Call& call) {
  const Expr x = call.input();
  const SymInt groups = call.integer("num_groups");
  const auto by_channel = [&](Expr y) {
    return RepeatAxis(y, 0, call.version() < 21 ? x.size(1) / groups : 1, false);
  };
  return GroupNorm(x, groups, by_channel(call.input(1)), by_channel(call.input(2)),
                   call.real("epsilon", 1e-5));
}

Expr Normalized(const Operator& op, Expr x, int axis, Expr scale, Expr shift, double epsilon) {
  x = NormalizeLastAxes(op, x, x.rank() - axis, {}, {}, epsilon) * Cast(scale, x.type());
  return shift ? x + Cast(shift, x.type()) : x;
}

Results LowerLayerNorm(Call& call) {
  const Expr x = call.input();
  const int axis = call.axis(x.rank(), -1);
  const double epsilon = call.real("epsilon", 1e-5);
  if (call.name() != "LayerNormalization")
    return Normalized(ops::kRmsNorm, x, axis, call.input(1), {}, epsilon);
  const auto [mean, inverse] = Statistics(x, AxesFrom(axis, x.rank()), epsilon);
  return {Normalized(ops::kLayerNorm, x, axis, call.input(1), call.input(2), epsilon), mean,
          inverse};
}

Results LowerSkipNorm(Call& call) {
  const bool is_rms = call.name_has("Simplified");
  const Expr bias = call.input(is_rms ? 3 : 4);
  const Expr sum = (bias ? call.input() + bias : call.input()) + call.input(1);
  const double epsilon = call.real("epsilon", 1e-12);
  const int last = sum.rank() - 1;
  const auto [mean, inverse] = Statistics(sum, {last}, epsilon);
  return {Normalized(is_rms ? ops::kRmsNorm : ops::kLayerNorm, sum, last, call.input(2),
                     is_rms ? Expr() : call.input(3), epsilon),
          is_rms ? Expr() : mean, is_rms ? Expr() : inverse, sum};
}

Results LowerEmbedNorm(Call& call) {
  const Expr ids = call.input();
  Expr sum =
      Embedding(call.input(2), ids) +
      Embedding(call.input(3), call.has(8) ? call.input(8) : call.builder().Iota(ids.size(1)));
  if (call.has(1)) sum = sum + Embedding(call.input(4), call.input(1));
  call.ignore({"mask_index_type"});
  const Expr lengths =
      call.has(7) ? Flatten(Reduce(ops::kSum, Cast(call.input(7) == 1, DType::kInt32), {1}))
                  : Full(call.builder(), {ids.size(0)}, 0, DType::kInt32);
  return {Normalized(ops::kLayerNorm, sum, 2, call.input(5), call.input(6),
                     call.real("epsilon", 1e-12)),
          lengths, sum};
}

Results LowerLpNorm(Call& call) {
  const Expr x = call.input();
  const List<int> axes = {call.axis(x.rank(), -1)};
  const Expr norm = call.integer("p", 2) == 1 ? Reduce(ops::kSum, Apply(ops::kAbs, x), axes)
                                              : Apply(ops::kSqrt, Reduce(ops::kSum, x * x, axes));
  return x / Where(norm == 0, Like(x, 1), norm);
}

Results LowerMeanVarianceNorm(Call& call) {
  const Expr x = call.input();
  List<int> axes = call.has("axes") ? call.axes(1, x.rank()) : List<int>{0, 2, 3};
  if (axes.empty()) axes = AxesFrom(0, x.rank());
  const Expr centred = x - Reduce(ops::kMean, x, axes);
  return centred / (Apply(ops::kSqrt, Reduce(ops::kMean, centred * centred, axes)) +
                    call.real("epsilon", 1e-9));
}

Results LowerLocalResponseNorm(Call& call) {
  const SymInt size = call.integer("size");
  return LocalResponseNorm(call.input(), 1, {(size - 1) / 2, size / 2}, call.real("bias", 1),
                           call.real("alpha", 1e-4) / static_cast<double>(size.constant()),
                           call.real("beta", 0.75));
}

}  // namespace

// ONNX asks for the digits of a result near 0 too, which a sum that holds the largest term loses.
Expr LogSoftmax(Expr x, int axis) {
  const Expr shifted = x - Reduce(ops::kMax, x, {axis});
  const Expr others =
      Reduce(ops::kSum, Where(shifted == 0, Like(x, 0), Apply(ops::kExp, shifted)), {axis});
  const Expr ties = Reduce(ops::kSum, Cast(shifted == 0, x.type()), {axis}) - 1;
  return shifted - Apply(ops::kLog1p, others + ties);
}

// Before opset 13, it takes all dimensions from the axis on as one.
Expr Softmax(Call& call, const Operator& op, Expr x, int64_t version) {
  const int axis = call.axis(x.rank(), version < 13 ? 1 : -1);
  const Expr rows = version < 13 ? MergeLastAxes(x, x.rank() - axis) : x;
  if (&op == &ops::kLogSoftmax) return Reshape(LogSoftmax(rows, axis), x.shape());
  if (&op == &ops::kSoftmax) return Reshape(Apply(op, rows, ops::AxisAttrs{axis}), x.shape());
  const Expr largest = Squeeze(ArgExtreme(rows, axis, true), axis);
  return Reshape(OneHot(largest, rows.size(axis), axis, Like(x, 1), Like(x, 0)), x.shape());
}

Lowerings NormalizationLowerings() {
  using C = Call&;
  return {
      {"Softmax", [](C c) -> Results { return Softmax(c, ops::kSoftmax, c.input(), c.version()); }},
      {"LogSoftmax",
       [](C c) -> Results { return Softmax(c, ops::kLogSoftmax, c.input(), c.version()); }},
      {"Hardmax", [](C c) -> Results { return Softmax(c, ops::kArgMax, c.input(), c.version()); }},
      {"BatchNormalization", LowerBatchNorm},
      {"InstanceNormalization", LowerInstanceNorm},
      {"GroupNormalization", LowerGroupNorm},
      {"LayerNormalization RMSNormalization SimplifiedLayerNormalization", LowerLayerNorm},
      {"com.microsoft.SkipLayerNormalization com.microsoft.SkipSimplifiedLayerNormalization",
       LowerSkipNorm},
      {"com.microsoft.EmbedLayerNormalization", LowerEmbedNorm},
      {"LpNormalization", LowerLpNorm},
      {"MeanVarianceNormalization", LowerMeanVarianceNorm},
      {"LRN", LowerLocalResponseNorm},
  };
}

}  // namespace tallow::compiler::onnx
