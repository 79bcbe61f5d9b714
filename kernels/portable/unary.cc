#include "kernels/portable/unary.h"

#include <cmath>

#include "kernels/operators.h"
#include "kernels/portable/arithmetic.h"

namespace tallow::ops {
namespace {

template <typename T>
T Negated(T x) {
  return static_cast<T>(-Wrapping(x));
}

template <typename T>
T Magnitude(T x) {
  if constexpr (std::is_floating_point_v<T>) return std::fabs(x);
  return x < 0 ? Negated(x) : x;
}

}  // namespace

TALLOW_UNARY(Abs, "abs", kNumbers, kIsSmooth | kKeepsRange, Magnitude(x));
TALLOW_UNARY(Negate, "negate", kNumbers | SetOf(DType::kUInt8), kIsSmooth, Negated(x));

TALLOW_UNARY(Ceil, "ceil", kFloats, 0, std::ceil(x));
TALLOW_UNARY(Floor, "floor", kFloats, 0, std::floor(x));
TALLOW_UNARY(Round, "round", kFloats, 0, std::nearbyint(x));
TALLOW_UNARY(Truncate, "truncate", kFloats, 0, std::trunc(x));

TALLOW_UNARY(Acos, "acos", kFloats, 0, std::acos(x));
TALLOW_UNARY(Acosh, "acosh", kFloats, 0, std::acosh(x));
TALLOW_UNARY(Asin, "asin", kFloats, 0, std::asin(x));
TALLOW_UNARY(Asinh, "asinh", kFloats, 0, std::asinh(x));
TALLOW_UNARY(Atan, "atan", kFloats, 0, std::atan(x));
TALLOW_UNARY(Atanh, "atanh", kFloats, 0, std::atanh(x));
TALLOW_UNARY(Cos, "cos", kFloats, kIsSmooth, std::cos(x));
TALLOW_UNARY(Cosh, "cosh", kFloats, 0, std::cosh(x));
TALLOW_UNARY(Sin, "sin", kFloats, kIsSmooth, std::sin(x));
TALLOW_UNARY(Sinh, "sinh", kFloats, 0, std::sinh(x));
TALLOW_UNARY(Tan, "tan", kFloats, 0, std::tan(x));
TALLOW_UNARY(Tanh, "tanh", kFloats, kIsSmooth, std::tanh(x));

TALLOW_UNARY(Erf, "erf", kFloats, kIsSmooth, std::erf(x));
TALLOW_UNARY(Erfc, "erfc", kFloats, 0, std::erfc(x));
TALLOW_UNARY(Exp, "exp", kFloats, kIsSmooth, std::exp(x));
TALLOW_UNARY(Exp2, "exp2", kFloats, 0, std::exp2(x));
TALLOW_UNARY(Expm1, "expm1", kFloats, 0, std::expm1(x));
TALLOW_UNARY(Lgamma, "lgamma", kFloats, 0, std::lgamma(x));
TALLOW_UNARY(Log, "log", kFloats, kIsLogarithm, std::log(x));
TALLOW_UNARY(Log10, "log10", kFloats, kIsLogarithm, std::log10(x));
TALLOW_UNARY(Log1p, "log1p", kFloats, 0, std::log1p(x));
// The sum makes 0 of -0, for which the C library of Wine 8 gives +inf.
TALLOW_UNARY(Log2, "log2", kFloats, kIsLogarithm, std::log2(x + 0));
TALLOW_UNARY(Rsqrt, "rsqrt", kFloats, 0, 1 / std::sqrt(x));
TALLOW_UNARY(Sqrt, "sqrt", kFloats, kKeepsRange, std::sqrt(x));

TALLOW_UNARY(Gelu, "gelu", kFloats, kIsSmooth,
             x / 2 * (1 + std::erf(x * T(0.70710678118654752440))));
TALLOW_UNARY(GeluTanh, "gelu_tanh", kFloats, kIsSmooth,
             x / 2 * (1 + std::tanh(T(0.79788456080286535588) * (x + T(0.044715) * x * x * x))));
TALLOW_UNARY(HardSigmoid, "hard_sigmoid", kFloats, kIsSmooth, Clamped<T>(x + 3, 0, 6) / 6);
TALLOW_UNARY(HardSwish, "hard_swish", kFloats, kIsSmooth, Clamped<T>(x + 3, 0, 6) * x / 6);
TALLOW_UNARY(Sigmoid, "sigmoid", kFloats, kIsSmooth, Logistic(x));
TALLOW_UNARY(Silu, "silu", kFloats, kIsSmooth, x / (1 + std::exp(-x)));

TALLOW_UNARY_WITH(Bounds, Clamp, "clamp", kFloats, kIsSmooth | kKeepsRange,
                  Clamped(x, T(a.min), T(a.max)));
TALLOW_UNARY_WITH(EluAttrs, Elu, "elu", kFloats, kIsSmooth,
                  x > 0 ? T(a.scale) * x
                        : T(a.alpha) * T(a.scale) * std::expm1(x * T(a.input_scale)));
TALLOW_UNARY_WITH(LeakyReluAttrs, LeakyRelu, "leaky_relu", kFloats, kIsSmooth,
                  x > 0 ? x : x * T(a.negative_slope));
TALLOW_UNARY_WITH(SoftplusAttrs, Softplus, "softplus", kFloats, kIsSmooth,
                  T(a.beta) * x > T(a.threshold) ? x
                                                 : std::log1p(std::exp(T(a.beta) * x)) / T(a.beta));

}  // namespace tallow::ops
