// torch.special, and the functions of a float's bits.
#include <cmath>
#include <limits>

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
  const Expr to = call.operand("other", call.type());
  const int64_t bytes = ElementBytes(call.type());
  const DType whole = bytes == 8 ? DType::kInt64 : bytes == 4 ? DType::kInt32 : DType::kInt16;
  // Kernels may take denormals for 0, so only bits are compared. These ranks have the order of the
  // numbers.
  const SymInt magnitude = static_cast<int64_t>(~uint64_t{0} >> (65 - 8 * bytes));
  const auto rank_of = [&](Expr x) {
    const Expr bits = BitsAs(x, whole);
    return Where(bits < 0, -(bits & magnitude), bits);
  };
  const Expr rank = rank_of(from);
  const Expr goal = rank_of(to);
  const Expr next = rank + Where(rank < goal, Like(rank, 1), Like(rank, -1));
  const Expr bits = Where((next < 0) | (rank < 0), -next | (-magnitude - 1), next);
  return Where((from != from) | (to != to), Like(from, NAN),
               Where(rank == goal, to, BitsAs(bits, call.type())));
}

Results LowerFrexp(AtenCall& call) {
  constexpr int64_t kExponent = int64_t{0x7FF} << 52;
  const Expr x = call.operand("self", DType::kFloat64);
  const Expr bits = BitsAs(x, DType::kInt64);
  const Expr stored = Apply(ops::kShiftRight, bits & SymInt(kExponent), Like(bits, 52));
  const Expr stays = (stored == 0) | (stored == 0x7FF);
  const Expr mantissa = BitsAs((bits & SymInt(~kExponent)) | SymInt(int64_t{1022} << 52), x.type());
  return {Where(stays, x, mantissa), Where(stays, Like(bits, 0), stored - 1022)};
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
