#include "compiler/ir/builders/normalization.h"

#include "compiler/ir/builders/convolution.h"
#include "compiler/ir/builders/movement.h"

namespace tallow::compiler {

namespace {

Expr InverseDeviation(Expr variance, double epsilon) {
  return Apply(ops::kRsqrt, variance + epsilon);
}

}  // namespace

std::pair<Expr, Expr> Statistics(Expr x, const List<int>& axes, double epsilon) {
  const Expr mean = Reduce(ops::kMean, x, axes);
  const Expr distance = x - mean;
  return {mean, InverseDeviation(Reduce(ops::kMean, distance * distance, axes), epsilon)};
}

Expr ScaleChannels(Expr x, Expr scale, Expr shift) {
  if (scale) x = x * AlongAxis(scale, 1, x.rank());
  return shift ? x + AlongAxis(shift, 1, x.rank()) : x;
}

Expr MergeLastAxes(Expr x, int count) {
  Dims shape(x.shape().begin(), x.shape().end() - std::min(count, x.rank()));
  shape.push_back(Count(x.shape(), shape.size()));
  return Reshape(x, shape);
}

Expr NormalizeLastAxes(const Operator& op, Expr x, int count, Expr weight, Expr bias,
                       double epsilon) {
  const Expr rows = MergeLastAxes(x, count);
  if (bias && !weight) weight = Full(x.builder(), bias.shape(), 1, x.type());
  const List<Expr> inputs = {rows, weight ? Flatten(weight) : weight, bias ? Flatten(bias) : bias};
  return Reshape(x.builder().Emit(op, inputs, x.type(), rows.shape(), ops::NormAttrs{epsilon}),
                 x.shape());
}

Expr SplitIntoGroups(Expr x, const SymInt& groups) {
  return Reshape(x, {x.size(0), groups, x.size(1) / Max(groups, 1) * Count(x.shape(), 2)});
}

Expr GroupNorm(Expr x, const SymInt& groups, Expr weight, Expr bias, double epsilon) {
  const Expr normal = Apply(ops::kLayerNorm, SplitIntoGroups(x, groups), ops::NormAttrs{epsilon});
  return ScaleChannels(Reshape(normal, x.shape()), weight, bias);
}

// One scale and one shift, which fold into a convolution before them.
Expr BatchNorm(Expr x, Expr mean, Expr variance, Expr weight, Expr bias, double epsilon) {
  Expr scale = InverseDeviation(variance, epsilon);
  if (weight) scale = scale * weight;
  const Expr offset = mean * scale;
  return ScaleChannels(x, scale, bias ? bias - offset : -offset);
}

Expr LocalResponseNorm(Expr x, int axis, const ops::Padding<SymInt>& reach, double bias,
                       double scale, double power) {
  const Expr squares = MoveAxis(x * x, axis, x.rank() - 1);
  const Expr rows = Reshape(squares, {1, Count(squares.shape(), 0, x.rank() - 1), x.size(axis), 1});
  const Window window = {{reach.before + reach.after + 1, 1, 1, reach.before, reach.after}};
  const Expr sums = Reshape(Pool(rows, {ops::kAveragePool, 1}, window)[0], squares.shape());
  return x * Apply(ops::kPower, MoveAxis(sums, x.rank() - 1, axis) * scale + bias, Like(x, -power));
}

}  // namespace tallow::compiler
