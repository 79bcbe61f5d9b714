// They are computed in double precision.
#include "kernels/portable/special.h"

#include <cmath>

#include "kernels/operators.h"
#include "kernels/portable/unary.h"

namespace tallow::ops {
namespace {

constexpr double kPi = 3.141592653589793238463;

}  // namespace

// By its power series, whose terms are all positive.
double BesselI(int order, double x) {
  double total = 1;
  double term = 1;
  for (int k = 1; term > total * 1e-17; ++k) total += term *= x * x / (4.0 * k * (k + order));
  return order == 0 ? total : total * (x / 2);
}

// Moves x up to where the asymptotic series holds.
double Digamma(double x) {
  if (x == 0) return std::copysign(HUGE_VAL, -x);
  if (x < 0 && x == std::floor(x)) return NAN;
  double total = 0;
  if (x < 0) {
    total = -kPi / std::tan(kPi * (x - std::trunc(x)));
    x = 1 - x;
  }
  if (x < 1) total -= 1 / x++;
  while (x < 12) {
    total -= (2 * x + 1) / (x * (x + 1));
    x += 2;
  }
  const double z = 1 / (x * x);
  const double rest = 1.0 / 240 - z * (1.0 / 132 - z * 691 / 32760);
  return total + std::log(x) - 0.5 / x -
         z * (1.0 / 12 - z * (1.0 / 120 - z * (1.0 / 252 - z * rest)));
}

// Newton's method, from a start that has the right growth towards 1.
double InverseErf(double y) {
  const double magnitude = std::fabs(y);
  if (!(magnitude < 1)) return magnitude == 1 ? y * HUGE_VAL : NAN;
  double x = std::sqrt(-std::log1p(-y * y) * kPi / 4);
  for (int step = 0; step < 30; ++step) {
    const double excess = magnitude < 0.5 ? std::erf(x) - magnitude : 1 - magnitude - std::erfc(x);
    const double change = excess * std::exp(x * x) * std::sqrt(kPi) / 2;
    x -= change;
    if (std::fabs(change) <= x * 1e-15) break;
  }
  return std::copysign(x, y);
}

TALLOW_UNARY(BesselI0, "bessel_i0", kFloats, 0, BesselI(0, x));
TALLOW_UNARY(BesselI1, "bessel_i1", kFloats, 0, BesselI(1, x));
TALLOW_UNARY(Digamma, "digamma", kFloats, 0, Digamma(x));
TALLOW_UNARY(InverseErf, "inverse_erf", kFloats, 0, InverseErf(x));

}  // namespace tallow::ops
