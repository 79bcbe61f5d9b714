// They are computed in double precision.
#include "kernels/portable/special.h"

#include <cmath>
#include <limits>

#include "kernels/operators.h"
#include "kernels/portable/arithmetic.h"
#include "kernels/portable/binary.h"
#include "kernels/portable/unary.h"

namespace tallow::ops {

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

namespace {

double ScaledErfc(double x) {
  if (x < 25) return std::exp(x * x) * std::erfc(x);
  const double z = 0.5 / (x * x);
  return (1 - z * (1 - 3 * z * (1 - 5 * z * (1 - 7 * z * (1 - 9 * z))))) / (x * std::sqrt(kPi));
}

// Wichura's rational functions, AS 241, have 7 digits. A step of Halley's method triples those.
double NormalQuantile(double p, bool refines) {
  const double tail = std::min(p, 1 - p);
  if (!(tail > 0)) return tail == 0 ? std::copysign(HUGE_VAL, p - 0.5) : NAN;
  double x = 0.5 - tail;
  if (x <= 0.425) {
    const double r = 0.180625 - x * x;
    x *= (3.3871327179 + r * (50.434271938 + r * (159.29113202 + r * 59.109374720))) /
         (1 + r * (17.895169469 + r * (78.757757664 + r * 67.187563600)));
  } else if (const double root = std::sqrt(-std::log(tail)); root <= 5) {
    const double r = root - 1.6;
    x = (1.4234372777 + r * (2.7568153900 + r * (1.3067284816 + r * 0.17023821103))) /
        (1 + r * (0.73700164250 + r * 0.12021132975));
  } else {
    const double r = root - 5;
    x = (6.6579051150 + r * (3.0812263860 + r * (0.42868294337 + r * 0.017337203997))) /
        (1 + r * (0.24197894225 + r * 0.012258202635));
  }
  if (refines && tail > 1e-305) {
    const double z = x * std::sqrt(0.5);
    const double excess = tail > 0.25 ? (0.5 - tail) - std::erf(z) / 2 : std::erfc(z) / 2 - tail;
    const double newton = excess * std::sqrt(2 * kPi) * std::exp(x * x / 2);
    x += newton / (1 - x * newton / 2);
  }
  return std::copysign(x, p - 0.5);
}

// On the bits of floats, as arithmetic may take a denormal for 0.
template <typename Bits>
Bits NextAfter(Bits from, Bits to, Bits infinity) {
  constexpr Bits kMagnitude = std::numeric_limits<Bits>::max();
  const auto size_of = [](Bits x) { return static_cast<Bits>(x & kMagnitude); };
  const auto rank_of = [&](Bits x) { return static_cast<Bits>(x < 0 ? -size_of(x) : x); };
  const auto step = static_cast<Bits>((rank_of(from) < rank_of(to)) == (from > 0) ? 1 : -1);
  Bits next = static_cast<Bits>(size_of(from) == 0 ? (to & ~kMagnitude) | 1 : Plus(from, step));
  next = rank_of(from) == rank_of(to) ? to : next;
  next = size_of(to) > infinity ? to : next;
  return size_of(from) > infinity ? from : next;
}

template <typename Bits>
Status MapNextAfter(const KernelContext& call, Bits infinity) {
  ForEachBroadcastRow(call, [=](const Row& row) {
    MapRow<Bits>(row, [=](Bits a, Bits b) { return NextAfter(a, b, infinity); });
  });
  return {};
}

Status RunNextAfter(const KernelContext& call) {
  const DType type = call.output().type;
  if (type == DType::kFloat64) return MapNextAfter(call, int64_t{0x7FF} << 52);
  if (type == DType::kFloat32) return MapNextAfter(call, int32_t{0xFF} << 23);
  return MapNextAfter<int16_t>(call, type == DType::kFloat16 ? 0x7C00 : 0x7F80);
}

// Hurwitz's, by the Euler-Maclaurin formula.
double Zeta(double s, double q) {
  if (s == 1) return HUGE_VAL;
  if (!(s > 1) || std::isnan(q)) return NAN;
  if (q <= 0) {
    if (q == std::floor(q)) return HUGE_VAL;
    if (s != std::floor(s)) return NAN;
    const double fraction = q - std::floor(q);
    return Zeta(s, fraction) + std::pow(-1, s) * (Zeta(s, 1 - fraction) - Zeta(s, 1 - q));
  }
  double total = 0;
  const auto power = [&] { return s == 2 ? 1 / (q * q) : std::pow(q, -s); };
  double term = power();
  while (q < 10 + s / 2 && term > total * 1e-17) {
    total += term;
    ++q;
    term = power();
  }
  if (!(term > total * 1e-17)) return total + (s < 2 && term > 0 ? term * q / (s - 1) : 0);
  // Bernoulli's number over the factorial, for 2, 4, ...
  constexpr double kFactors[] = {1.0 / 12,          -1.0 / 720,
                                 1.0 / 30240,       -1.0 / 1209600,
                                 1.0 / 47900160,    -691.0 / 1307674368000,
                                 1 / 74724249600.0, -3617 / 10670622842880000.0};
  total += term * (q / (s - 1) + 0.5);
  term *= s / q;
  const double shrink = 1 / (q * q);
  for (const double factor : kFactors) {
    total += factor * term;
    term *= (s + 1) * (s + 2) * shrink;
    s += 2;
  }
  return total;
}

// The regularized incomplete gamma function, from x up if `is_upper`, and else from 0 to x.
double IncompleteGamma(double a, double x, bool is_upper) {
  const auto from_lower = [&](double lower) { return is_upper ? 1 - lower : lower; };
  if (!(a >= 0 && x >= 0) || (a == x && (a == 0 || std::isinf(a)))) return NAN;
  if (a == 0 || std::isinf(x)) return from_lower(1);
  if (x == 0 || std::isinf(a)) return from_lower(0);
  if (a > 1e5) {  // the first terms of Temme's expansion
    const double d = (x - a) / a;
    const double eta = std::copysign(std::sqrt(std::max(2 * (d - std::log1p(d)), 0.0)), d);
    const double first = std::fabs(d) < 1e-3 ? eta / 12 - 1.0 / 3 : 1 / d - 1 / eta;
    const double sign = is_upper ? 1 : -1;
    return std::erfc(sign * eta * std::sqrt(a / 2)) / 2 +
           sign * first * std::exp(-a * eta * eta / 2) / std::sqrt(2 * kPi * a);
  }
  const double front = std::exp(a * std::log(x) - x - std::lgamma(a));
  if (x < a + 1) {
    double total = 1 / a;
    double term = total;
    for (int k = 1; term > total * 1e-16; ++k) total += term *= x / (a + k);
    return from_lower(front * total);
  }
  // Legendre's continued fraction, by Lentz's method.
  double b = x + 1 - a;
  double c = HUGE_VAL;
  double d = 1 / b;
  double fraction = d;
  for (int k = 1; k < 5000 && front > 0 && std::fabs(c * d - 1) > 1e-15; ++k) {
    b += 2;
    d = 1 / (b + k * (a - k) * d);
    c = b + k * (a - k) / c;
    fraction *= c * d;
  }
  return is_upper ? front * fraction : 1 - front * fraction;
}

}  // namespace

TALLOW_BINARY(LowerGamma, "lower_gamma", kFloats, 0,
              static_cast<decltype(a)>(IncompleteGamma(a, b, false)));
TALLOW_BINARY(UpperGamma, "upper_gamma", kFloats, 0,
              static_cast<decltype(a)>(IncompleteGamma(a, b, true)));
TALLOW_BINARY(Zeta, "zeta", kFloats, 0, static_cast<decltype(a)>(Zeta(a, b)));
const Operator kNextAfter = {"next_after",
                             kFloats | SetOf(DType::kFloat16) | SetOf(DType::kBFloat16),
                             {2},
                             CheckArithmetic,
                             RunNextAfter};
TALLOW_UNARY(NormalQuantile, "normal_quantile", kFloats, 0, NormalQuantile(x, sizeof(T) == 8));
TALLOW_UNARY(ScaledErfc, "scaled_erfc", kFloats, 0, ScaledErfc(x));
TALLOW_UNARY(Digamma, "digamma", kFloats, 0, Digamma(x));
TALLOW_UNARY(InverseErf, "inverse_erf", kFloats, 0, InverseErf(x));

}  // namespace tallow::ops
