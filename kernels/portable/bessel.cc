// Bessel functions of order 0 and 1, computed in double precision.
#include "kernels/portable/bessel.h"

#include <cmath>
#include <utility>

#include "kernels/operators.h"
#include "kernels/portable/unary.h"

#ifdef __NEWLIB__
// It hides them from strict C++.
extern "C" double j0(double), j1(double), y0(double), y1(double);
#endif

namespace tallow::ops {

// By its power series, whose terms are all positive.
double BesselI(int order, double x) {
  double total = 1;
  double term = 1;
  for (int k = 1; term > total * 1e-17; ++k) total += term *= x * x / (4.0 * k * (k + order));
  return order == 0 ? total : total * (x / 2);
}

namespace {

// Chebyshev coefficients of the scaled function times the root of x: for I in 16 / x - 1, and for
// K in 4 / x - 1. They interpolate it at 48 Chebyshev points.
constexpr double kLargeI0[] = {4.0224520550705442e-1,
                               3.36911647825569e-3,
                               6.889758346917e-5,
                               2.89137052083e-6,
                               2.0489185895e-7,
                               2.26666899e-8,
                               3.39623203e-9,
                               4.9406024e-10,
                               1.188915e-11,
                               -3.149917e-11,
                               -1.321581e-11,
                               -1.79418e-12,
                               7.1801e-13,
                               3.8528e-13,
                               1.54e-14,
                               -4.151e-14,
                               -9.55e-15,
                               3.81e-15,
                               1.77e-15,
                               -3.4e-16,
                               -2.8e-16};
constexpr double kLargeI1[] = {3.8928811750914006e-1,
                               -9.76109749136147e-3,
                               -1.1058893876262e-4,
                               -3.88256480888e-6,
                               -2.5122362379e-7,
                               -2.631468847e-8,
                               -3.83538039e-9,
                               -5.5897435e-10,
                               -1.897496e-11,
                               3.252604e-11,
                               1.412581e-11,
                               2.03563e-12,
                               -7.1986e-13,
                               -4.0836e-13,
                               -2.102e-14,
                               4.272e-14,
                               1.042e-14,
                               -3.81e-15,
                               -1.88e-15,
                               3.3e-16,
                               3.0e-16};
constexpr double kLargeK0[] = {1.2201515410329777,
                               -3.14481013119645e-2,
                               1.56988388573005e-3,
                               -1.2849549581628e-4,
                               1.394981371888e-5,
                               -1.83175552272e-6,
                               2.7668136394e-7,
                               -4.660489898e-8,
                               8.57403402e-9,
                               -1.69753451e-9,
                               3.5773973e-10,
                               -7.957489e-11,
                               1.855949e-11,
                               -4.5146e-12,
                               1.14034e-12,
                               -2.9801e-13,
                               8.033e-14,
                               -2.228e-14,
                               6.34e-15,
                               -1.85e-15,
                               5.5e-16};
constexpr double kLargeK1[] = {1.3603130952422213,
                               1.0392373657681724e-1,
                               -2.85781685962278e-3,
                               1.9521551847135e-4,
                               -1.936197974166e-5,
                               2.40648494784e-6,
                               -3.5019606031e-7,
                               5.741084125e-8,
                               -1.034576247e-8,
                               2.01504976e-9,
                               -4.1903548e-10,
                               9.218315e-11,
                               -2.129968e-11,
                               5.13964e-12,
                               -1.28917e-12,
                               3.3484e-13,
                               -8.977e-14,
                               2.477e-14,
                               -7.02e-15,
                               2.04e-15,
                               -6.1e-16};

double SumChebyshev(Span<const double> coefficients, double t) {
  double next = 0;
  double after = 0;
  for (size_t i = coefficients.size() - 1; i > 0; --i)
    after = std::exchange(next, (coefficients[i] - after) + 2 * t * next);
  return coefficients[0] + t * next - after;
}

// Times e to the -|x|.
double ScaledBesselI(int order, double x) {
  const double size = std::fabs(x);
  if (!(size > 8)) return BesselI(order, x) * std::exp(-size);
  const double t = 16 / size - 1;
  return (order == 0 ? SumChebyshev(kLargeI0, t) : std::copysign(SumChebyshev(kLargeI1, t), x)) /
         std::sqrt(size);
}

// Times e to the x. Up to 2, by the series 9.6.11 of Abramowitz and Stegun.
double ScaledBesselK(int order, double x) {
  constexpr double kEuler = 0.57721566490153286061;
  if (!(x > 0)) return x == 0 ? HUGE_VAL : NAN;
  if (x > 2)
    return (order == 0 ? SumChebyshev(kLargeK0, 4 / x - 1) : SumChebyshev(kLargeK1, 4 / x - 1)) /
           std::sqrt(x);
  double weight = std::log(x / 2) + kEuler - 0.5 * order;
  double total = weight;
  double term = 1;
  for (int k = 1; term > 1e-18; ++k) {
    const double share = 1.0 / (k * (k + order));
    term *= x * x / 4 * share;
    weight -= (k + 0.5 * order) * share;
    total += term * weight;
  }
  return (order == 0 ? -total : 1 / x + total * x / 2) * std::exp(x);
}

// PyTorch's have no limit at infinity.
double UnlessInfinite(double x, double value) { return std::isinf(x) ? NAN : value; }

}  // namespace

TALLOW_UNARY(BesselI0, "bessel_i0", kFloats, 0, BesselI(0, x));
TALLOW_UNARY(BesselI1, "bessel_i1", kFloats, 0, BesselI(1, x));
TALLOW_UNARY(BesselJ0, "bessel_j0", kFloats, 0, UnlessInfinite(x, j0(x)));
TALLOW_UNARY(BesselJ1, "bessel_j1", kFloats, 0, UnlessInfinite(x, j1(x)));
TALLOW_UNARY(BesselY0, "bessel_y0", kFloats, 0, UnlessInfinite(x, y0(x)));
TALLOW_UNARY(BesselY1, "bessel_y1", kFloats, 0, UnlessInfinite(x, y1(x)));
TALLOW_UNARY(ScaledBesselI0, "scaled_bessel_i0", kFloats, 0, ScaledBesselI(0, x));
TALLOW_UNARY(ScaledBesselI1, "scaled_bessel_i1", kFloats, 0, ScaledBesselI(1, x));
TALLOW_UNARY(ScaledBesselK0, "scaled_bessel_k0", kFloats, 0, ScaledBesselK(0, x));
TALLOW_UNARY(ScaledBesselK1, "scaled_bessel_k1", kFloats, 0, ScaledBesselK(1, x));

}  // namespace tallow::ops
