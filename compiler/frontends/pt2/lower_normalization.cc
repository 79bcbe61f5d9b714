#include "compiler/frontends/pt2/lowering.h"

namespace tallow::compiler {
namespace {

Results WithStatistics(AtenCall& call, Expr result, Expr x, const List<int>& axes, double epsilon) {
  if (!call.is_read(1) && !call.is_read(2)) return result;
  const auto [mean, inverse] = Statistics(x, axes, epsilon);
  return {result, call.Shaped(mean, 1), call.Shaped(inverse, 2)};
}

Results LowerLayerNorm(AtenCall& call) {
  const Expr x = call.wide("input");
  const auto count = static_cast<int>(call.sizes("normalized_shape").size());
  const bool is_rms = call.name_has("rms");
  const double machine_epsilon = x.type() == DType::kFloat64 ? 0x1p-52 : 0x1p-23;
  const double epsilon = call.real("eps", is_rms ? machine_epsilon : 1e-5);
  const Expr result = NormalizeLastAxes(is_rms ? ops::kRmsNorm : ops::kLayerNorm, x, count,
                                        call.wide("weight"), call.wide("bias"), epsilon);
  if (is_rms) return result;
  const Expr rows = MergeLastAxes(x, count);
  return WithStatistics(call, result, rows, {rows.rank() - 1}, epsilon);
}

Results NormalizeGroups(AtenCall& call, Expr x, const SymInt& groups) {
  const double epsilon = call.real("eps", 1e-5);
  const Expr result = GroupNorm(x, groups, call.wide("weight"), call.wide("bias"), epsilon);
  return WithStatistics(call, result, SplitIntoGroups(x, groups), {2}, epsilon);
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
  Results results = BatchNorm(x, call.wide("running_mean"), call.wide("running_var"),
                              call.wide("weight"), call.wide("bias"), epsilon);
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
