// Matrix products, einsum and attention.
#include <cmath>

#include "compiler/frontends/pt2/lowering.h"
#include "kernels/portable/attention.h"

namespace tallow::compiler {
namespace {

Results LowerProduct(AtenCall& call) {
  const Expr x = call.promoted(call.argument_name(0));
  const Expr matrix = call.promoted(call.argument_name(1));
  if (matrix.rank() == 2 && !call.scope().integer_weights.empty()) {
    if (const Expr layer = IntegerLinear(call, x, Transpose(matrix, 0, 1))) return layer;
  }
  return GeneralMatmul(x, matrix);
}

Expr PlainLinear(AtenCall& call, Expr x, Expr weight, Expr bias) {
  const Expr layer = IntegerLinear(call, x, weight, bias);
  return layer ? layer : Linear(x, weight, bias);
}

// Core ATen's form of a linear layer: addmm(bias, x, weight.t())
Expr AsLinear(AtenCall& call) {
  if (call.name() != "addmm" || !IsFloat(call.type())) return {};
  if (call.real("alpha", 1) != 1 || call.real("beta", 1) != 1) return {};
  const Expr matrix = call.tensor("mat2");
  if (!matrix.value()->constant && MadeBy(matrix.value(), ops::kPermute) == nullptr) return {};
  if (call.tensor("self").shape() != Dims{matrix.size(1)}) return {};
  return PlainLinear(call, call.promoted("mat1"), Transpose(call.promoted("mat2"), 0, 1),
                     call.promoted("self"));
}

Results LowerAddProduct(AtenCall& call) {
  if (const Expr linear = AsLinear(call)) return linear;
  Expr product =
      GeneralMatmul(call.promoted(call.argument_name(1)), call.promoted(call.argument_name(2)));
  if (call.name() == "addbmm") product = Squeeze(Reduce(ops::kSum, product, {0}), 0);
  if (call.real("alpha", 1) != 1) product = product * call.operand("alpha", product.type());
  const Expr addend = call.promoted("self");
  const double beta = call.real("beta", 1);
  if (beta == 0) return product;  // even if the addend is NaN
  return product + (beta == 1 ? addend : addend * call.operand("beta", addend.type()));
}

Results LowerLinear(AtenCall& call) {
  const Expr x = call.promoted("input");
  const Expr weight = call.promoted("weight");
  const Expr bias = call.promoted("bias");
  const bool is_plain = weight.rank() == 2 && IsFloat(x.type());
  if (is_plain && (!bias || bias.shape() == Dims{weight.size(0)}))
    return PlainLinear(call, x, weight, bias);
  const Expr product = GeneralMatmul(x, weight.rank() == 2 ? Transpose(weight, 0, 1) : weight);
  return bias ? product + bias : product;
}

Results LowerBilinear(AtenCall& call) {
  const Expr weight = call.promoted("weight");
  const Expr first = call.promoted("input1");
  const Expr second = call.promoted("input2");
  const SymInt rows = Count(first.shape(), 0, first.rank() - 1);
  const Expr partial = Linear(Reshape(second, {rows, weight.size(2)}),
                              Reshape(weight, {Count(weight.shape(), 0, 2), weight.size(2)}));
  const Expr result = call.Shaped(Matmul(Reshape(partial, {rows, weight.size(0), weight.size(1)}),
                                         Reshape(first, {rows, weight.size(1), 1})));
  return call.has("bias") ? result + call.promoted("bias") : result;
}

Results LowerEinsum(AtenCall& call) {
  call.ignore({"path"});
  List<Expr> tensors = call.tensors("tensors");
  for (Expr& tensor : tensors) tensor = Cast(Cast(tensor, call.type()), ComputeType(call.type()));
  return Einsum(call.text("equation"), tensors);
}

// Whether PyTorch's fused kernel takes these operands. Otherwise it makes a causal mask, and adds
// it.
bool SuitsFlashAttention(AtenCall& call) {
  const Expr query = call.tensor("query");
  for (const char* name : {"query", "key", "value"}) {
    const Expr x = call.tensor(name);
    const TensorMeta& meta = call.scope().Meta(call.get(name));
    if (x.rank() != 4 || x.size(0) != query.size(0) || x.size(3) != query.size(3) ||
        (x.size(1) != query.size(1) && !call.flag("enable_gqa")) ||
        call.scope().symbols.Evaluate(meta.strides.back()).value != 1)
      return false;
  }
  return true;
}

Results LowerAttention(AtenCall& call) {
  call.ignore({"enable_gqa"});  // the number of heads shows it
  if (call.real("dropout_p") != 0) throw TrainingMode("it drops attention weights at random");
  Expr query = call.promoted("query");
  Expr mask = call.tensor("attn_mask");
  if (mask && mask.type() != DType::kBool) {
    // Autocast rounds the mask too, which may make it infinite.
    if (call.scope().is_under_autocast || call.tensor("query").type() != call.type())
      mask = Cast(mask, call.type());
    mask = Cast(mask, query.type());
  }

  const bool causal = call.flag("is_causal");
  const bool adds = causal && !call.name_has("flash") && !SuitsFlashAttention(call);
  ops::AttentionAttrs attrs = {causal, adds ? ops::kHidesByAdding : 0};
  if (call.is_literal("scale")) {
    attrs.scale = call.real("scale");
  } else if (call.has("scale")) {
    attrs.scale = 1;
    query = query * call.wide("scale");
  }
  const Expr key = call.promoted("key");
  return Attention(query, key, call.promoted("value"), mask, attrs);
}

Results LowerSafeSoftmax(AtenCall& call) {
  const Expr x = WithRank(call.promoted("self"), 1);
  const int axis = call.axis("dim", x.rank());
  if (x.size(axis) == 0) return x;
  return call.Shaped(Where(Reduce(ops::kMax, x, {axis}) == -HUGE_VAL, Like(x, 0),
                           Apply(ops::kSoftmax, x, ops::AxisAttrs{axis})));
}

}  // namespace

Lowerings MatrixLowerings() {
  return {
      {"matmul linalg_matmul mm bmm mv dot vdot", LowerProduct},
      {"addmm addmv addbmm baddbmm", LowerAddProduct},
      {"linear", LowerLinear},
      {"outer ger",
       [](AtenCall& c) -> Results {
         return Unsqueeze(c.promoted("self"), 1) * c.promoted("vec2");
       }},
      {"bilinear", LowerBilinear},
      {"einsum", LowerEinsum},
      {"scaled_dot_product_attention _scaled_dot_product_flash_attention_for_cpu", LowerAttention},
      {"_safe_softmax", LowerSafeSoftmax},
  };
}

}  // namespace tallow::compiler
