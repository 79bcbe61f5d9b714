// Builders for the norms. Channels are dimension 1, and each weight and bias is optional.
#pragma once

#include "compiler/ir/builder.h"

namespace tallow::compiler {

// The mean and the inverse deviation.
std::pair<Expr, Expr> Statistics(Expr x, const List<int>& axes, double epsilon);
Expr ScaleChannels(Expr x, Expr scale, Expr shift);

// As [..., the product of the last `count` sizes].
Expr MergeLastAxes(Expr x, int count);
// kLayerNorm or kRmsNorm, over the last `count` dimensions.
Expr NormalizeLastAxes(const Operator& op, Expr x, int count, Expr weight, Expr bias,
                       double epsilon);
// As [batch, groups, the rest].
Expr SplitIntoGroups(Expr x, const SymInt& groups);
Expr GroupNorm(Expr x, const SymInt& groups, Expr weight, Expr bias, double epsilon);
// With given statistics.
Expr BatchNorm(Expr x, Expr mean, Expr variance, Expr weight, Expr bias, double epsilon);

// x / (bias + scale * the sum of the squares in a window along the axis) ** power
Expr LocalResponseNorm(Expr x, int axis, const ops::Padding<SymInt>& reach, double bias,
                       double scale, double power);

}  // namespace tallow::compiler
