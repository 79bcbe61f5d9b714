// The transforms of Winograd's algorithm, for tiles of 2x2 and 4x4 outputs.
#if defined(TALLOW_SIMD_WINOGRAD_TRANSFORMS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TALLOW_SIMD_WINOGRAD_TRANSFORMS_INL_H
#undef TALLOW_SIMD_WINOGRAD_TRANSFORMS_INL_H
#else
#define TALLOW_SIMD_WINOGRAD_TRANSFORMS_INL_H
#endif

#include "kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

// The transforms along one axis. That of a filter is the value of its polynomial at each point, and
// that of the output has the factors that would usually go with those.
template <int kSide>
struct Transforms;

// At 0, 1, -1 and infinity.
template <>
struct Transforms<2> {
  static HWY_INLINE void Input(const V (&d)[4], V (&t)[4]) {
    t[0] = hn::Sub(d[0], d[2]);
    t[1] = hn::Add(d[2], d[1]);
    t[2] = hn::Sub(d[2], d[1]);
    t[3] = hn::Sub(d[3], d[1]);
  }
  static constexpr float kPoints[] = {0, 1, -1};
  static HWY_INLINE void Filter(const V (&g)[3], V (&t)[4]) {
    t[0] = g[0];
    t[1] = hn::Add(hn::Add(g[0], g[2]), g[1]);
    t[2] = hn::Sub(hn::Add(g[0], g[2]), g[1]);
    t[3] = g[2];
  }
  static HWY_INLINE void Output(const V (&m)[4], V (&y)[2]) {
    y[0] = hn::MulAdd(hn::Add(m[1], m[2]), Splat(0.5F), m[0]);
    y[1] = hn::MulAdd(hn::Sub(m[1], m[2]), Splat(0.5F), m[3]);
  }
};

// At 0, a, -a, b, -b and infinity. These lose fewer digits than 1 and 2 would, and their powers are
// exact.
template <>
struct Transforms<4> {
  static constexpr float kA = 0.625F;
  static constexpr float kB = 1.5F;
  static constexpr float kAA = kA * kA;
  static constexpr float kBB = kB * kB;

  static HWY_INLINE V Plus(V sum, float factor, V x) { return hn::MulAdd(Splat(factor), x, sum); }
  static HWY_INLINE V Minus(V sum, float factor, V x) {
    return hn::NegMulAdd(Splat(factor), x, sum);
  }

  static HWY_INLINE void Input(const V (&d)[6], V (&t)[6]) {
    const V even_a = Minus(d[4], kBB, d[2]);
    const V odd_a = Minus(d[3], kBB, d[1]);
    const V even_b = Minus(d[4], kAA, d[2]);
    const V odd_b = Minus(d[3], kAA, d[1]);
    t[0] = Minus(even_a, kAA, Minus(d[2], kBB, d[0]));
    t[1] = Plus(even_a, kA, odd_a);
    t[2] = Minus(even_a, kA, odd_a);
    t[3] = Plus(even_b, kB, odd_b);
    t[4] = Minus(even_b, kB, odd_b);
    t[5] = Minus(Minus(d[5], kBB, d[3]), kAA, odd_a);
  }
  static constexpr float kPoints[] = {0, kA, -kA, kB, -kB};
  static HWY_INLINE void Filter(const V (&g)[3], V (&t)[6]) {
    t[0] = g[0];
    t[1] = Plus(Plus(g[0], kAA, g[2]), kA, g[1]);
    t[2] = Minus(Plus(g[0], kAA, g[2]), kA, g[1]);
    t[3] = Plus(Plus(g[0], kBB, g[2]), kB, g[1]);
    t[4] = Minus(Plus(g[0], kBB, g[2]), kB, g[1]);
    t[5] = g[2];
  }
  static HWY_INLINE void Output(const V (&m)[6], V (&y)[4]) {
    constexpr float kScaleA = 1 / (2 * kAA * (kAA - kBB));
    constexpr float kScaleB = 1 / (2 * kBB * (kBB - kAA));
    const V even_a = hn::Mul(hn::Add(m[1], m[2]), Splat(kScaleA));
    const V odd_a = hn::Mul(hn::Sub(m[1], m[2]), Splat(kA * kScaleA));
    const V even_b = hn::Mul(hn::Add(m[3], m[4]), Splat(kScaleB));
    const V odd_b = hn::Mul(hn::Sub(m[3], m[4]), Splat(kB * kScaleB));
    y[0] = Plus(hn::Add(even_a, even_b), 1 / (kAA * kBB), m[0]);
    y[1] = hn::Add(odd_a, odd_b);
    y[2] = Plus(hn::Mul(even_a, Splat(kAA)), kBB, even_b);
    y[3] = Plus(Plus(m[5], kAA, odd_a), kBB, odd_b);
  }
};

// Transforms a square along both axes.
template <int kFrom, int kTo, void kTransform(const V (&)[kFrom], V (&)[kTo]), typename Load,
          typename Store>
HWY_INLINE void TransformSquare(const Load& load, const Store& store) {
  V half[kFrom][kTo];
  HWY_UNROLL(6)
  for (int y = 0; y < kFrom; ++y) {
    V line[kFrom];
    HWY_UNROLL(6)
    for (int x = 0; x < kFrom; ++x) line[x] = load(y, x);
    kTransform(line, half[y]);
  }
  HWY_UNROLL(6)
  for (int x = 0; x < kTo; ++x) {
    V column[kFrom];
    V result[kTo];
    HWY_UNROLL(6)
    for (int y = 0; y < kFrom; ++y) column[y] = half[y][x];
    kTransform(column, result);
    HWY_UNROLL(6)
    for (int y = 0; y < kTo; ++y) store(y, x, result[y]);
  }
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
