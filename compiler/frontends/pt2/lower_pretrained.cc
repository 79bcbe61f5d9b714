// The operators that the Python package puts into a pretrained model.
#include "compiler/frontends/pt2/lowering.h"

namespace tallow::compiler {
namespace {

Results LowerCachedAttention(AtenCall& call) {
  Builder& b = call.builder();
  const auto or_empty = [&](const char* name) {
    return call.has(name) ? call.tensor(name) : Full(b, {1, 0, 0, 0}, 0, DType::kFloat32);
  };
  return b.Emit(
      ops::kCachedAttention,
      {call.tensor("query"), call.tensor("keys"), call.tensor("values"), call.tensor("last_keys"),
       or_empty("bias"), or_empty("key_scales"), or_empty("value_scales")},
      DType::kFloat32, call.shape(),
      ops::CachedAttentionAttrs{call.integer("window"), call.flag("may_round"), call.real("scale"),
                                call.real("soft_cap")});
}

// The weights are rounded already, and lie as ops::DynamicLinear has them.
Results LowerIntegerLinear(AtenCall& call) {
  return call.builder().Emit(
      ops::kDynamicLinear,
      {call.tensor("input"), call.tensor("weight"), call.tensor("scales"), call.tensor("bias")},
      DType::kFloat32, call.shape(), ops::DynamicLinearAttrs());
}

}  // namespace

Lowerings PretrainedLowerings() {
  return {{"tallow.cached_attention", LowerCachedAttention},
          {"tallow.integer_linear", LowerIntegerLinear}};
}

}  // namespace tallow::compiler
