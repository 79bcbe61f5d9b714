// Scalar arithmetic as PyTorch defines it: integers wrap, and NaN spreads.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace tallow::ops {

template <typename T>
bool IsNan(T x) {
  if constexpr (std::is_floating_point_v<T>) return std::isnan(x);
  return false;
}

// In this type, overflow is defined.
template <typename T>
auto Wrapping(T x) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<std::make_unsigned_t<T>>(x);
  } else {
    return x;
  }
}

template <typename T>
T Plus(T a, T b) {
  return static_cast<T>(Wrapping(a) + Wrapping(b));
}

template <typename T>
T Minus(T a, T b) {
  return static_cast<T>(Wrapping(a) - Wrapping(b));
}

template <typename T>
T Times(T a, T b) {
  return static_cast<T>(Wrapping(a) * Wrapping(b));
}

template <typename T>
T Larger(T a, T b) {
  return a > b || IsNan(a) ? a : b;
}

template <typename T>
T Smaller(T a, T b) {
  return a < b || IsNan(a) ? a : b;
}

// Bounds that are NaN are ignored.
template <typename T>
T Clamped(T x, T low, T high) {
  x = x < low ? low : x;
  return x > high ? high : x;
}

template <typename T>
T Logistic(T x) {
  return 1 / (1 + std::exp(-x));
}

// The weight of a sample at this distance in cubic interpolation with the coefficient `a`.
template <typename T>
T CubicWeight(T distance, T a) {
  const T x = std::fabs(distance);
  if (x <= 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  // The terms cancel, so this rounds where PyTorch does.
  return x < 2 ? std::fma(a * x - 5 * a, x, 8 * a) * x - 4 * a : 0;
}

template <typename T>
constexpr T Lowest() {
  using Limits = std::numeric_limits<T>;
  return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
}

template <typename T>
constexpr T Highest() {
  using Limits = std::numeric_limits<T>;
  return Limits::has_infinity ? Limits::infinity() : Limits::max();
}

// Long sums of floats lose too much in their own precision.
template <typename T>
using Accumulator = std::conditional_t<std::is_floating_point_v<T>, double, T>;

// Longer sums of products are cut in halves, so that their error does not grow with their length.
inline constexpr int64_t kMostProductsInARow = 2048;

// Separate partial sums are both more exact and open to vectorisation.
template <typename T>
T Dot(const T* a, const T* b, int64_t count) {
  constexpr int kLanes = 16;
  if (const int64_t half = count / 2; count > kMostProductsInARow)
    return Plus(Dot(a, b, half), Dot(a + half, b + half, count - half));
  T total = 0;
  int64_t i = 0;
  if (count >= kLanes) {
    T lanes[kLanes] = {};
    for (; i + kLanes <= count; i += kLanes) {
#pragma GCC unroll 16
      for (int lane = 0; lane < kLanes; ++lane) {
        lanes[lane] = Plus(lanes[lane], Times(a[i + lane], b[i + lane]));
      }
    }
    for (const T lane : lanes) total = Plus(total, lane);
  }
  for (; i < count; ++i) total = Plus(total, Times(a[i], b[i]));
  return total;
}

}  // namespace tallow::ops
