// The classical orthogonal polynomials, by their recurrences.
#include <cmath>
#include <utility>

#include "kernels/operators.h"
#include "kernels/ops/algebra.h"
#include "kernels/portable/binary.h"

namespace tallow::ops {
namespace {

// In the tensor's own precision, so that it overflows where PyTorch does.
template <typename T>
T Polynomial(const KernelContext& call, int kind, T x, T real_degree) {
  constexpr int64_t kMostHermite = sizeof(T) == 4 ? 128 : 512;
  if (!(real_degree > -1 && real_degree < T(0x1p62))) return 0;
  const auto degree = static_cast<int64_t>(real_degree);
  if (degree == 0) return 1;
  if ((kind == kHermiteH || kind == kHermiteHe) && degree > kMostHermite) return NAN;
  const T firsts[] = {x, x + x, x + x - 1, x + x + 1, x + x, x, 1 - x, x};
  T before = 1;
  T value = firsts[kind];
  for (int64_t step = 1; step < degree && !std::isnan(value); ++step) {
    if (step % 65536 == 0 && call.IsCancelled()) break;
    const auto k = static_cast<T>(step);
    const T next = kind <= kChebyshevW  ? (x + x) * value - before
                   : kind == kHermiteH  ? (x + x) * value - (k + k) * before
                   : kind == kHermiteHe ? x * value - k * before
                   : kind == kLaguerre  ? ((k + k + (1 - x)) * value - k * before) / (k + 1)
                                        : ((k + k + 1) * x * value - k * before) / (k + 1);
    before = std::exchange(value, next);
  }
  return value;
}

Status CheckPolynomial(const KernelContext& call) {
  const int kind = Decode<PolynomialAttrs>(call).kind;
  TALLOW_REQUIRE(call, kind >= 0 && kind <= kLegendre);
  return CheckArithmetic(call);
}

Status RunPolynomial(const KernelContext& call) {
  const int kind = Decode<PolynomialAttrs>(call).kind;
  return MapPairs<kFloats>(call,
                           [&](auto x, auto degree) { return Polynomial(call, kind, x, degree); });
}

}  // namespace

// Inputs: the points, and the degrees.
const Operator kPolynomial =
    Define<PolynomialAttrs>("polynomial", kFloats, {2}, CheckPolynomial, RunPolynomial);

}  // namespace tallow::ops
