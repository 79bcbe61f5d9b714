// torch.special, and the functions of a float's bits.
#include <cmath>

#include "compiler/frontends/pt2/lowering.h"

namespace tallow::compiler {
namespace {

Expr Operand(AtenCall& call, size_t position = 0) {
  return call.promoted(call.argument_name(position));
}

template <const Operator& kOp>
Results Unary(AtenCall& call) {
  return Apply(kOp, Operand(call));
}

template <const Operator& kOp>
Results Binary(AtenCall& call) {
  const Expr a = Operand(call);
  return Apply(kOp, a, Operand(call, 1));
}

template <const Operator& kScaled>
Results BesselK(AtenCall& call) {
  const Expr x = Operand(call);
  return Apply(kScaled, x) * Apply(ops::kExp, -x);
}

template <ops::PolynomialKind kKind>
Results Polynomial(AtenCall& call) {
  Expr x = Operand(call);
  if (call.name_has("shifted")) x = x + x - 1;
  const Expr degree = Operand(call, 1);
  return call.builder().Emit(ops::kPolynomial, {x, degree}, x.type(),
                             BroadcastShape(x.shape(), degree.shape()),
                             ops::PolynomialAttrs{kKind});
}

Results LowerPolygamma(AtenCall& call) {
  const int64_t order = call.integer("n");
  const Expr x = call.promoted("self");
  if (order == 0) return Apply(ops::kDigamma, x);
  const Expr wide = Cast(x, DType::kFloat64);
  const double factor = (order % 2 == 1 ? 1 : -1) * std::tgamma(static_cast<double>(order) + 1);
  if (order > 1)
    return Apply(ops::kZeta, Like(wide, static_cast<double>(order) + 1), wide) * factor;
  // PyTorch reflects the trigamma function, with the sine in the tensor's own precision.
  const Expr series = Apply(ops::kZeta, Like(wide, 2), Where(x < 0.5, 1 - wide, wide));
  const Expr sine = Cast(Apply(ops::kSin, x * M_PI), wide.type());
  return Where(x < 0.5, M_PI * M_PI / (sine * sine) - series, series);
}

Results LowerLogNormalShare(AtenCall& call) {
  const Expr x = Operand(call);
  const Expr t = x * M_SQRT1_2;
  const Expr left = Apply(ops::kLog, Apply(ops::kScaledErfc, -t) / 2) - t * t;
  return Where(x < -1, left, Apply(ops::kLog1p, -Apply(ops::kErfc, t) / 2));
}

Results LowerLogAddExp(AtenCall& call) {
  const Expr a = Operand(call);
  const Expr b = Operand(call, 1);
  const bool is_binary = call.name() == "logaddexp2";
  Expr rest =
      Apply(ops::kLog1p, Apply(is_binary ? ops::kExp2 : ops::kExp, -Apply(ops::kAbs, a - b)));
  if (is_binary) rest = rest * M_LOG2E;
  return Where((a == b) & (Apply(ops::kAbs, a) == HUGE_VAL), a, Apply(ops::kMaximum, a, b) + rest);
}

Expr BitsAs(Expr x, DType type) { return x.builder().Emit(ops::kBitcast, {x}, type, x.shape()); }

Results LowerNextAfter(AtenCall& call) {
  const Expr from = call.operand("self", call.type());
  return Apply(ops::kNextAfter, from, call.operand("other", call.type()));
}

// Denormals count as 0.
Results LowerFrexp(AtenCall& call) {
  const Expr x = call.wide("self");
  const bool is_double = x.type() == DType::kFloat64;
  const int digits = is_double ? 52 : 23;
  const int64_t largest = is_double ? 0x7FF : 0xFF;
  const SymInt bias = largest / 2 - 1;
  const Expr bits = BitsAs(x, is_double ? DType::kInt64 : DType::kInt32);
  const Expr stored = Apply(ops::kShiftRight, bits, Like(bits, digits)) & SymInt(largest);
  const Expr exponent =
      Where((stored == 0) | (stored == SymInt(largest)), Like(bits, 0), stored - bias);
  return {BitsAs(bits - Apply(ops::kShiftLeft, exponent, Like(bits, digits)), x.type()), exponent};
}

}  // namespace

Expr TimesLog(Expr x, const Operator& log, Expr y) {
  const Expr product = x * Apply(log, y);
  return Where((x == 0) & (y == y), Like(x, 0), product);
}

Lowerings SpecialLowerings() {
  using C = AtenCall&;
  return {
      {"erfinv special_erfinv", Unary<ops::kInverseErf>},
      {"special_erfcx", Unary<ops::kScaledErfc>},
      {"special_ndtr",
       [](C c) -> Results { return Apply(ops::kErfc, Operand(c) * -M_SQRT1_2) / 2; }},
      {"special_ndtri", Unary<ops::kNormalQuantile>},
      {"special_log_ndtr", LowerLogNormalShare},
      {"digamma special_digamma special_psi", Unary<ops::kDigamma>},
      {"polygamma special_polygamma", LowerPolygamma},
      {"igamma special_gammainc", Binary<ops::kLowerGamma>},
      {"igammac special_gammaincc", Binary<ops::kUpperGamma>},
      {"special_zeta", Binary<ops::kZeta>},
      {"i0 special_i0 special_modified_bessel_i0 prims.bessel_i0", Unary<ops::kBesselI0>},
      {"special_i1 special_modified_bessel_i1 prims.bessel_i1", Unary<ops::kBesselI1>},
      {"special_i0e", Unary<ops::kScaledBesselI0>},
      {"special_i1e", Unary<ops::kScaledBesselI1>},
      {"special_bessel_j0", Unary<ops::kBesselJ0>},
      {"special_bessel_j1", Unary<ops::kBesselJ1>},
      {"special_bessel_y0", Unary<ops::kBesselY0>},
      {"special_bessel_y1", Unary<ops::kBesselY1>},
      {"special_modified_bessel_k0", BesselK<ops::kScaledBesselK0>},
      {"special_modified_bessel_k1", BesselK<ops::kScaledBesselK1>},
      {"special_scaled_modified_bessel_k0", Unary<ops::kScaledBesselK0>},
      {"special_scaled_modified_bessel_k1", Unary<ops::kScaledBesselK1>},
      {"special_spherical_bessel_j0",
       [](C c) -> Results {
         const Expr x = Operand(c);
         const Expr ratio = Where(x == 0, Like(x, 1), Apply(ops::kSin, x) / x);
         return Where(Apply(ops::kAbs, x) == HUGE_VAL, Like(x, 0), ratio);
       }},
      {"special_chebyshev_polynomial_t special_shifted_chebyshev_polynomial_t",
       Polynomial<ops::kChebyshevT>},
      {"special_chebyshev_polynomial_u special_shifted_chebyshev_polynomial_u",
       Polynomial<ops::kChebyshevU>},
      {"special_chebyshev_polynomial_v special_shifted_chebyshev_polynomial_v",
       Polynomial<ops::kChebyshevV>},
      {"special_chebyshev_polynomial_w special_shifted_chebyshev_polynomial_w",
       Polynomial<ops::kChebyshevW>},
      {"special_hermite_polynomial_h", Polynomial<ops::kHermiteH>},
      {"special_hermite_polynomial_he", Polynomial<ops::kHermiteHe>},
      {"special_laguerre_polynomial_l", Polynomial<ops::kLaguerre>},
      {"special_legendre_polynomial_p", Polynomial<ops::kLegendre>},
      {"xlogy special_xlogy special_xlog1py",
       [](C c) -> Results {
         const Expr x = Operand(c);
         return TimesLog(x, c.name_has("1p") ? ops::kLog1p : ops::kLog, Operand(c, 1));
       }},
      {"logaddexp logaddexp2", LowerLogAddExp},
      {"nextafter", LowerNextAfter},
      {"frexp", LowerFrexp},
  };
}

}  // namespace tallow::compiler
