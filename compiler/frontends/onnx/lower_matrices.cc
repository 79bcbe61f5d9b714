#include "compiler/frontends/onnx/lowering.h"
#include "compiler/ir/builders/algebra.h"

namespace tallow::compiler::onnx {
namespace {

Expr Wide(Expr x) { return Cast(x, ComputeType(x.type())); }

Results LowerGemm(Call& call) {
  Expr result = ScaledProduct(call, Wide(call.input()), Wide(call.input(1)));
  const double beta = call.real("beta", 1);
  if (call.has(2) && beta != 0) {
    const Expr addend =
        call.input(2, beta == 1 || IsFloat(result.type()) ? result.type() : DType::kFloat64);
    result = Cast(result, addend.type()) + (beta == 1 ? addend : addend * beta);
  }
  if (call.has("activation")) {
    const auto parameter = [&](const char* name) {
      return call.has(name) ? std::optional(call.real(name)) : std::nullopt;
    };
    result = Activate(call.text("activation"), result, parameter("activation_alpha"),
                      parameter("activation_beta"));
  }
  return Cast(result, call.input().type());
}

Results LowerFusedMatmul(Call& call) {
  const auto operand = [&](size_t index, const char* name) {
    const Expr x = call.input(index);
    return call.flag(name) ? MoveAxis(x, 0, x.rank() - 2) : x;
  };
  return ScaledProduct(call, operand(0, "transBatchA"), operand(1, "transBatchB"));
}

Results LowerGroupedMatmul(Call& call) {
  const Expr groups = call.input(2);
  const Expr rows = Reshape(call.input(), {groups.size(0), 1, 1, call.input().size(1)});
  const Expr products =
      Squeeze(Matmul(rows, Index(call.input(1), {groups}, 0), call.flag("transB")), 2);
  return call.has(3) ? products + Index(call.input(3), {groups}, 0) : products;
}

Results LowerEinsum(Call& call) {
  List<Expr> operands = call.inputs();
  for (Expr& x : operands) x = Wide(x);
  return Cast(Einsum(std::string(call.text("equation")), operands), call.input().type());
}

Results LowerDeterminant(Call& call) {
  const Expr factors = LuFactors::Of(call.input()).SignedDiagonal();
  const int last = factors.rank() - 1;
  return Cast(Squeeze(Reduce(ops::kProduct, factors, {last}), last), call.input().type());
}

}  // namespace

Expr ScaledProduct(Call& call, Expr a, Expr b) {
  if (call.flag("transA") && a.rank() > 1) a = MatrixTranspose(a);
  const Expr product =
      call.flag("transB") && b.rank() > 1 && a.rank() > 1
          ? Matmul(a, b, true)
          : GeneralMatmul(a, call.flag("transB") && b.rank() > 1 ? MatrixTranspose(b) : b);
  const double alpha = call.real("alpha", 1);
  if (alpha == 1) return product;
  return Cast(product, IsFloat(a.type()) ? a.type() : DType::kFloat64) * alpha;
}

Lowerings MatrixLowerings() {
  using C = Call&;
  return {
      {"MatMul",
       [](C c) -> Results {
         return Cast(GeneralMatmul(Wide(c.input()), Wide(c.input(1))), c.input().type());
       }},
      {"Gemm com.microsoft.FusedGemm", LowerGemm},
      {"com.microsoft.FusedMatMul", LowerFusedMatmul},
      {"GroupedMatMul", LowerGroupedMatmul},
      {"Einsum", LowerEinsum},
      {"Det", LowerDeterminant},
  };
}

}  // namespace tallow::compiler::onnx
