#include "compiler/import/lowering.h"

namespace tallow::compiler {
namespace {

Expr InverseDeviation(Expr variance, double epsilon) {
  return Apply(ops::kRsqrt, variance + epsilon);
}

// The mean and the inverse deviation, which the native forms give too.
std::pair<Expr, Expr> Statistics(Expr x, const List<int>& axes, double epsilon) {
  const Expr mean = Reduce(ops::kMean, x, axes);
  const Expr distance = x - mean;
  return {mean, InverseDeviation(Reduce(ops::kMean, distance * distance, axes), epsilon)};
}

Results WithStatistics(AtenCall& call, Expr result, Expr x, const List<int>& axes, double epsilon) {
  if (!call.is_read(1) && !call.is_read(2)) return result;
  const auto [mean, inverse] = Statistics(x, axes, epsilon);
  return {result, call.Shaped(mean, 1), call.Shaped(inverse, 2)};
}

Expr ScaleChannels(Expr x, Expr scale, Expr shift) {
  if (scale) x = x * AlongAxis(scale, 1, x.rank());
  return shift ? x + AlongAxis(shift, 1, x.rank()) : x;
}

Results LowerLayerNorm(AtenCall& call) {
  const Expr x = call.wide("input");
  Dims shape(
      x.shape().begin(),
      x.shape().end() - std::min<ptrdiff_t>(call.sizes("normalized_shape").size(), x.rank()));
  shape.push_back(Count(x.shape(), shape.size()));
  const Expr rows = Reshape(x, shape);
  const bool is_rms = call.name_has("rms");
  const double machine_epsilon = x.type() == DType::kFloat64 ? 0x1p-52 : 0x1p-23;
  const double epsilon = call.real("eps", is_rms ? machine_epsilon : 1e-5);
  Expr weight = call.wide("weight");
  const Expr bias = call.wide("bias");
  if (bias && !weight) weight = Full(call.builder(), bias.shape(), 1, x.type());
  const Expr result =
      call.builder().Emit(is_rms ? ops::kRmsNorm : ops::kLayerNorm,
                          {rows, weight ? Flatten(weight) : weight, bias ? Flatten(bias) : bias},
                          x.type(), shape, {{}, {epsilon}});
  if (is_rms) return call.Shaped(result);
  return WithStatistics(call, call.Shaped(result), rows, {rows.rank() - 1}, epsilon);
}

Results NormalizeGroups(AtenCall& call, Expr x, const Size& groups) {
  const double epsilon = call.real("eps", 1e-5);
  const Expr rows =
      Reshape(x, {x.size(0), groups, x.size(1) / Max(groups, 1) * Count(x.shape(), 2)});
  const Expr normal = Reshape(Apply(ops::kLayerNorm, rows, {{}, {epsilon}}), x.shape());
  return WithStatistics(call, ScaleChannels(normal, call.wide("weight"), call.wide("bias")), rows,
                        {2}, epsilon);
}

Results LowerGroupNorm(AtenCall& call) {
  call.ignore({"N", "C", "HxW"});
  return NormalizeGroups(call, call.wide("input"), call.size("num_groups", call.size("group")));
}

Results LowerBatchNorm(AtenCall& call) {
  const Expr x = call.wide("input");
  const double epsilon = call.real("eps");
  const bool own_statistics = call.flag("training") || call.flag("use_input_stats");
  if (own_statistics && call.has("running_mean"))
    throw TrainingMode("it updates its running statistics");
  if (own_statistics && call.name() == "instance_norm") return NormalizeGroups(call, x, x.size(1));
  if (own_statistics) {
    List<int> axes = {0};
    for (int axis = 2; axis < x.rank(); ++axis) axes.push_back(axis);
    const auto [mean, inverse] = Statistics(x, axes, epsilon);
    return {ScaleChannels((x - mean) * inverse, call.wide("weight"), call.wide("bias")),
            Flatten(mean), Flatten(inverse)};
  }
  // One scale and one shift, which fold into a convolution before them.
  Expr scale = InverseDeviation(call.wide("running_var"), epsilon);
  if (call.has("weight")) scale = scale * call.wide("weight");
  const Expr offset = call.wide("running_mean") * scale;
  Results results =
      ScaleChannels(x, scale, call.has("bias") ? call.wide("bias") - offset : -offset);
  // At inference, the saved statistics are empty.
  for (size_t i = 1; i < call.results().size(); ++i) {
    results.push_back(
        Count(call.shape(i)) == 0 ? Full(call.builder(), call.shape(i), 0, call.type(i)) : Expr());
  }
  return results;
}

}  // namespace

Lowerings NormalizationLowerings() {
  return {
      {"layer_norm native_layer_norm rms_norm _fused_rms_norm", LowerLayerNorm},
      {"group_norm native_group_norm", LowerGroupNorm},
      {"batch_norm native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_no_training "
       "_native_batch_norm_legit_functional _batch_norm_no_update instance_norm",
       LowerBatchNorm},
  };
}

}  // namespace tallow::compiler
