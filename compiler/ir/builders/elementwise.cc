#include "compiler/ir/builders/elementwise.h"

#include <cmath>

namespace tallow::compiler {

Expr SimplePower(Expr x, double exponent) {
  if (exponent == 2) return x * x;
  if (exponent == 3) return x * x * x;
  if (!IsFloat(x.type())) return {};
  if (exponent == 0.5) return Apply(ops::kSqrt, x);
  if (exponent == -0.5) return Apply(ops::kRsqrt, x);
  return exponent == -1 ? 1 / x : Expr();
}

Expr ClampTo(Expr x, Expr min, Expr max) {
  if (min) x = Apply(ops::kMaximum, x, min);
  return max ? Apply(ops::kMinimum, x, max) : x;
}

Expr ClampTo(Expr x, double min, double max) {
  if (IsFloat(x.type())) return Clamp(x, min, max);
  return ClampTo(x, std::isinf(min) ? Expr() : Like(x, min),
                 std::isinf(max) ? Expr() : Like(x, max));
}

Expr Sign(Expr x) {
  if (!IsFloat(x.type())) return ClampTo(x, x.type() == DType::kUInt8 ? -HUGE_VAL : -1, 1);
  return Cast(x > 0, x.type()) - Cast(x < 0, x.type());
}

Expr Prelu(Expr x, Expr slope) {
  return IsFloat(x.type()) ? Apply(ops::kPrelu, x, slope) : Where(x > 0, x, x * slope);
}

Expr Softplus(Expr x, double beta, double threshold) {
  return Apply(ops::kSoftplus, x, ops::SoftplusAttrs{beta, threshold});
}

}  // namespace tallow::compiler
