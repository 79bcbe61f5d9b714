// Elementary functions. All keep NaN. The polynomials are minimax fits, but for the two that say
// that they are Taylor series.
#if defined(TALLOW_SIMD_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TALLOW_SIMD_MATH_INL_H
#undef TALLOW_SIMD_MATH_INL_H
#else
#define TALLOW_SIMD_MATH_INL_H
#endif

#include <cmath>

#include "kernels/cpu/bundle-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

// first + x * (second + x * (...))
template <typename T, typename... Rest>
HWY_INLINE auto Polynomial([[maybe_unused]] T x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return Splat(first);
  } else {
    return TimesPlus(Polynomial(x, rest...), x, Splat(first));
  }
}

// Adding it rounds a small number to a whole one, and leaves that plus 127 in the lowest bits.
inline constexpr float kRounder = 0x1.8p23F + 127;
inline constexpr float kLog2E = 1.44269504F;

// 2^(n + rest), given n + kRounder, for a rest from -0.5 to 0.5.
template <typename T>
HWY_INLINE T PowerOfTwo(T rounded, T rest) {
  return Times(PowerOfTwo(rounded), Polynomial(rest, 1.0F, 0.693147004F, 0.240222424F,
                                               0.0555073358F, 0.00967151765F, 0.00132647424F));
}

// For x from -88 to 89. Results that would be denormal may be 0, and those above 2e38 infinite. The
// error grows with x, to 1e-6 of the result.
template <typename T>
HWY_INLINE T BoundedExp(T x) {
  const T rounded = TimesPlus(x, Splat(kLog2E), Splat(kRounder));
  return PowerOfTwo(rounded, TimesPlus(x, Splat(kLog2E), Minus(Splat(kRounder), rounded)));
}

// Right over the whole range, as it scales in two steps.
template <typename T>
HWY_INLINE T Exp(T x) {
  x = Clamped(x, -105, 89);
  const T n = Minus(TimesPlus(x, Splat(kLog2E), Splat(kRounder)), Splat(kRounder));
  const T half = TimesPlus(n, Splat(0.5F), Splat(kRounder));
  const T other_half = Plus(Minus(n, Minus(half, Splat(kRounder))), Splat(kRounder));
  // x - n ln 2, where the first product is exact.
  const T rest = TimesPlus(n, Splat(2.12194440e-4F), TimesPlus(n, Splat(-0.693359375F), x));
  const T near_one = Polynomial(rest, 1.0F, 1.0F, 0.49999994F, 0.166665211F, 0.041668389F,
                                0.00836871844F, 0.00138146116F);
  return Times(Times(near_one, PowerOfTwo(half)), PowerOfTwo(other_half));
}

// e^x for x <= 0. Weights that go into products do without denormals, as those are slow.
template <bool kKeepsDenormals, typename T>
HWY_INLINE T SoftmaxWeight(T x) {
  if constexpr (kKeepsDenormals) {
    // A masked score must not underflow on its way to 0, which is as slow.
    const V least = Splat(-104);
    return IfLess(x, least, Splat(0), Exp(IfLess(x, least, Splat(0), x)));
  } else {
    return IfLess(x, Splat(-87.3365F), Splat(0), BoundedExp(x));
  }
}

// factor / (1 + e^-x)
template <typename Factor, typename T>
HWY_INLINE T TimesSigmoid(Factor factor, T x) {
  return Div(factor, Plus(Splat(1), BoundedExp(Clamped(Negated(x), -80, 89))));
}

template <typename T>
HWY_INLINE T Sigmoid(T x) {
  return TimesSigmoid(Splat(1), x);
}

template <typename T>
HWY_INLINE T Tanh(T x) {
  const T size = Abs(x);
  const T taylor = Polynomial(Times(x, x), 1.0F, -1.0F / 3, 2.0F / 15, -17.0F / 315, 62.0F / 2835,
                              -1382.0F / 155925, 21844.0F / 6081075);
  const T decay = BoundedExp(Times(ClampMax(size, Splat(20)), Splat(-2)));
  const T large = Div(Minus(Splat(1), decay), Plus(Splat(1), decay));
  return IfLess(size, Splat(0.4F), Times(x, taylor), WithSignOf(large, x));
}

inline constexpr float kNormalTailEnd = 6;

// The chance that a standard normal number exceeds x, within 1e-7, for x from 0 to kNormalTailEnd.
template <typename T>
HWY_INLINE T NormalTail(T x) {
  const T logarithm =
      Polynomial(x, -1.0F, -1.15110791F, -0.459177583F, -0.0526086614F, 0.00724978652F,
                 -0.000294900994F, -0.000115443618F, 2.35361658e-05F, -1.44431999e-06F);
  const T rounded = Plus(logarithm, Splat(kRounder));
  return PowerOfTwo(rounded, Minus(logarithm, Minus(rounded, Splat(kRounder))));
}

template <typename T>
HWY_INLINE T Gelu(T x) {
  const T size = Abs(x);
  const T bounded = ClampMax(size, Splat(kNormalTailEnd));
  // Beyond the end it is 0 times x, as in PyTorch, which is NaN for minus infinity.
  const T tail = IfLess(bounded, size, Splat(0), NormalTail(bounded));
  return Times(x, IfLess(x, Splat(0), tail, Minus(Splat(1), tail)));
}

// 1 + tanh(y) = 2 sigmoid(2 y)
template <typename T>
HWY_INLINE T GeluTanh(T x) {
  return TimesSigmoid(x, Times(x, Polynomial(Times(x, x), 1.59576912F, 0.0713548163F)));
}

template <typename T>
HWY_INLINE T Erf(T x) {
  constexpr float kSlope = 1.12837917F;
  const T size = Abs(x);
  const T taylor = Polynomial(Times(x, x), kSlope, -kSlope / 3, kSlope / 10, -kSlope / 42,
                              kSlope / 216, -kSlope / 1320);
  const T tail = NormalTail(ClampMax(Times(size, Splat(1.41421356F)), Splat(kNormalTailEnd)));
  return IfLess(size, Splat(0.5F), Times(x, taylor),
                WithSignOf(TimesPlus(tail, Splat(-2), Splat(1)), x));
}

template <typename T>
HWY_INLINE T HardSigmoid(T x) {
  return Clamped(TimesPlus(x, Splat(1.0F / 6), Splat(0.5F)), 0, 1);
}

// Ignores NaN, which still reaches the sum of the weights.
HWY_INLINE float LargestScore(const float* scores, int64_t count) {
  const V lowest = Splat(-INFINITY);
  Bundle largest = {{lowest, lowest, lowest, lowest}};
  ForEachBundle(count, [&](int64_t i, auto lanes) TALLOW_LAMBDA {
    largest = ClampMin(largest, lanes.LoadOr(lowest, scores + i));
  });
  const auto& [a, b, c, d] = largest.parts;
  return hn::ReduceMax(D(), hn::Max(hn::Max(a, b), hn::Max(c, d)));
}

HWY_INLINE V SumOfParts(V x) { return x; }
HWY_INLINE V SumOfParts(const Bundle& x) {
  return Plus(Plus(x.parts[0], x.parts[1]), Plus(x.parts[2], x.parts[3]));
}

// Writes the weights of score - shift, which may be in place, and gives their sum.
template <bool kKeepsDenormals>
HWY_INLINE float WriteWeights(const float* scores, int64_t count, float shift, float* weights) {
  V total = hn::Zero(D());
  ForEachBundle(count, [&](int64_t i, auto lanes) TALLOW_LAMBDA {
    const auto weight = SoftmaxWeight<kKeepsDenormals>(
        Minus(lanes.LoadOr(Splat(-INFINITY), scores + i), Splat(shift)));
    total = Plus(total, SumOfParts(weight));
    lanes.Store(weight, weights + i);
  });
  return hn::ReduceSum(D(), total);
}

HWY_INLINE void Scale(const float* from, int64_t count, float factor, float* to) {
  ForEachVector(count, [&](int64_t i, auto lanes) TALLOW_LAMBDA {
    lanes.Store(hn::Mul(lanes.Load(from + i), Splat(factor)), to + i);
  });
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
