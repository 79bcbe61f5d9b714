// ONNX's own operators for attention.
#include "compiler/frontends/onnx/attention.h"
#include "compiler/frontends/onnx/lowering.h"

namespace tallow::compiler::onnx {
namespace {

AttentionOperands OperandsOf(Call& call) {
  const auto operand = [&](size_t index, const char* heads) {
    call.ignore({heads});
    return call.input(index).rank() == 3 ? SplitHeads(call.input(index), call.integer(heads))
                                         : call.input(index);
  };
  AttentionOperands operands = {operand(0, "q_num_heads"), operand(1, "kv_num_heads"),
                                operand(2, "kv_num_heads")};
  if (call.has("scale")) operands.scale = call.real("scale");
  return operands;
}

Results LowerAttention(Call& call) {
  AttentionOperands operands = OperandsOf(call);
  operands.cap = call.real("softcap");
  Builder& builder = call.builder();
  Expr first = builder.Integer(call.has(4) ? call.input(4).size(2) : 0);
  if (call.has(4)) operands.key = Concat({call.input(4), operands.key}, 2);
  if (call.has(5)) operands.value = Concat({call.input(5), operands.value}, 2);
  const SymInt keys = operands.key.size(2);
  if (Expr mask = call.input(3)) {
    const bool selects = mask.type() == DType::kBool;
    if (!selects) mask = Cast(mask, operands.query.type());
    const Dims missing =
        WithSize(Dims(2 * mask.shape().size(), 0), 2 * mask.rank() - 1, keys - mask.size(-1));
    mask = Pad(mask, missing, Like(mask, selects ? 0 : -HUGE_VAL));
    selects ? operands.Allow(mask) : operands.Add(mask);
  }
  if (call.has(6)) {
    const Expr lengths = AlongAxis(call.input(6), 0, 4);
    operands.Allow(builder.Iota(keys) < lengths);
    if (!call.has(4)) first = lengths - operands.query.size(2);
  }
  if (call.flag("is_causal")) operands.MakeCausal(first, call.known());
  if (const int64_t left = call.integer("left_window_size", -1); left >= 0)
    operands.Allow(operands.Distances(first) >= -SymInt(left));
  if (const int64_t right = call.integer("right_window_size", -1); right >= 0)
    operands.Allow(operands.Distances(first) <= SymInt(right));
  const int64_t stage = call.integer("qk_matmul_output_mode");
  const Expr result = operands.Attend();
  return {call.input().rank() == 3 ? MergeHeads(result) : result, operands.key, operands.value,
          call.wants(3) ? operands.Scores(stage) : Expr()};
}

Results LowerFlexAttention(Call& call) {
  const AttentionOperands operands = OperandsOf(call);
  const auto modified = [&](const char* name, Expr x) {
    if (!call.has(name)) return x;
    Scope inner = call.scope().Inner(call.region());
    return call.builder()(call.importer().Run(call.graph(name), inner, {x})[0].tensor);
  };
  const Expr scores = modified("score_mod", operands.Scores(0));
  const Expr weights = modified("prob_mod", Apply(ops::kSoftmax, scores, ops::AxisAttrs{3}));
  const Expr value = operands.value;
  return Matmul(Cast(weights, value.type()),
                RepeatAxis(value, 1, operands.query.size(1) / value.size(1), false));
}

Results LowerRotaryEmbedding(Call& call) {
  const Expr x = call.input();
  call.ignore({"num_heads"});
  const Expr heads = x.rank() == 3 ? SplitHeads(x, call.integer("num_heads")) : x;
  const SymInt turning = call.integer("rotary_embedding_dim") != 0
                             ? call.integer("rotary_embedding_dim")
                             : heads.size(3);
  const auto table = [&](size_t index) {
    const Expr rows =
        call.has(3) ? Index(call.input(index), {call.input(3)}, 0) : call.input(index);
    return Slice(rows, 2, 0, turning / 2);
  };
  const Expr result = Rotate(heads, table(1), table(2), call.flag("interleaved"));
  return x.rank() == 3 ? MergeHeads(result) : result;
}

}  // namespace

Lowerings AttentionLowerings() {
  return {
      {"Attention", LowerAttention},
      {"ai.onnx.preview.FlexAttention", LowerFlexAttention},
      {"RotaryEmbedding", LowerRotaryEmbedding},
  };
}

}  // namespace tallow::compiler::onnx
