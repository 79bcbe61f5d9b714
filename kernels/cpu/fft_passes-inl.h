// Stockham's Fourier transform, with a signal in each lane of the vectors. A block holds the real
// parts and then the imaginary parts of each element.
#if defined(TALLOW_SIMD_FFT_PASSES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TALLOW_SIMD_FFT_PASSES_INL_H
#undef TALLOW_SIMD_FFT_PASSES_INL_H
#else
#define TALLOW_SIMD_FFT_PASSES_INL_H
#endif

#include <utility>

#include "kernels/cpu/vectors-inl.h"
#include "kernels/portable/fft.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

struct Pair {
  static HWY_INLINE Pair Load(const float* block, int64_t k) {
    return {WholeVector::Load(block + 2 * k * kLanes),
            WholeVector::Load(block + (2 * k + 1) * kLanes)};
  }
  static HWY_INLINE Pair Of(ops::Complex number) {
    return {Splat(static_cast<float>(number.real)), Splat(static_cast<float>(number.imaginary))};
  }
  HWY_INLINE void Store(float* block, int64_t k) const {
    WholeVector::Store(real, block + 2 * k * kLanes);
    WholeVector::Store(imaginary, block + (2 * k + 1) * kLanes);
  }

  HWY_INLINE Pair operator+(Pair b) const {
    return {hn::Add(real, b.real), hn::Add(imaginary, b.imaginary)};
  }
  HWY_INLINE Pair operator-(Pair b) const {
    return {hn::Sub(real, b.real), hn::Sub(imaginary, b.imaginary)};
  }
  HWY_INLINE Pair operator*(Pair b) const {
    return {hn::NegMulAdd(imaginary, b.imaginary, hn::Mul(real, b.real)),
            hn::MulAdd(imaginary, b.real, hn::Mul(real, b.imaginary))};
  }
  // This, plus or minus i times b.
  HWY_INLINE Pair PlusTurned(Pair b) const {
    return {hn::Sub(real, b.imaginary), hn::Add(imaginary, b.real)};
  }
  HWY_INLINE Pair MinusTurned(Pair b) const {
    return {hn::Add(real, b.imaginary), hn::Sub(imaginary, b.real)};
  }
  HWY_INLINE Pair PlusTimes(V factor, Pair b) const {
    return {hn::MulAdd(factor, b.real, real), hn::MulAdd(factor, b.imaginary, imaginary)};
  }

  V real;
  V imaginary;
};

struct FftPass {
  const ops::Complex* roots;
  int64_t length;
  bool inverse;
  int64_t done;  // the length of the transforms that it joins
  int64_t radix;
};

// With kRadix of 0, it may be any odd one.
template <int kRadix>
void JoinTransforms(const FftPass& pass, const float* from, float* to) {
  constexpr int kMost = kRadix != 0 ? kRadix : ops::kLargestRadix;
  const int radix = kRadix != 0 ? kRadix : static_cast<int>(pass.radix);
  const int64_t groups = pass.length / (pass.done * radix);
  const int64_t apart = pass.done * groups;
  const auto for_each = [&](const auto& visit) TALLOW_LAMBDA {
    if constexpr (kRadix != 0) return Unrolled<kRadix>([&](int i) TALLOW_LAMBDA { visit(i); });
    for (int i = 0; i < radix; ++i) visit(i);
  };
  Pair turns[kMost];
  for_each([&](int part) TALLOW_LAMBDA { turns[part] = Pair::Of(pass.roots[part * apart]); });
  // The inverse turns the other way.
  const int64_t second = pass.inverse ? 3 * apart : apart;
  for (int64_t j = 0; j < pass.done; ++j) {
    Pair twiddles[kMost];
    for_each([&](int part)
                 TALLOW_LAMBDA { twiddles[part] = Pair::Of(pass.roots[part * j * groups]); });
    for (int64_t group = 0; group < groups; ++group) {
      Pair x[kMost];
      x[0] = Pair::Load(from, j * radix * groups + group);
      for_each([&](int part) TALLOW_LAMBDA {
        if (part == 0) return;
        x[part] = Pair::Load(from, (j * radix + part) * groups + group);
        if (j > 0) x[part] = x[part] * twiddles[part];
      });
      const int64_t at = j * groups + group;
      if constexpr (kRadix == 2) {
        (x[0] + x[1]).Store(to, at);
        (x[0] - x[1]).Store(to, at + apart);
      } else if constexpr (kRadix == 4) {
        ((x[0] + x[2]) + (x[1] + x[3])).Store(to, at);
        ((x[0] + x[2]) - (x[1] + x[3])).Store(to, at + 2 * apart);
        (x[0] - x[2]).MinusTurned(x[1] - x[3]).Store(to, at + second);
        (x[0] - x[2]).PlusTurned(x[1] - x[3]).Store(to, at + 4 * apart - second);
      } else {
        // Opposite parts share their cosines and sines.
        Pair total = x[0];
        for_each([&](int part) TALLOW_LAMBDA {
          if (part == 0 || 2 * part > radix) return;
          const Pair sum = x[part] + x[radix - part];
          x[radix - part] = x[part] - x[radix - part];
          total = total + (x[part] = sum);
        });
        total.Store(to, at);
        for_each([&](int bin) TALLOW_LAMBDA {
          if (bin == 0 || 2 * bin > radix) return;
          Pair even = x[0];
          Pair odd = {hn::Zero(D()), hn::Zero(D())};
          HWY_UNROLL(2)
          for (int part = 1, turn = bin; 2 * part < radix; ++part, turn -= radix - bin) {
            if (turn < 0) turn += radix;
            even = even.PlusTimes(turns[turn].real, x[part]);
            odd = odd.PlusTimes(turns[turn].imaginary, x[radix - part]);
          }
          even.PlusTurned(odd).Store(to, at + bin * apart);
          even.MinusTurned(odd).Store(to, at + (radix - bin) * apart);
        });
      }
    }
  }
}

// Gives whichever of the two blocks holds the result. The even radices come last, so that the
// middle bin meets no inexact root.
inline float* TransformBlock(const ops::Complex* roots, int64_t length, bool inverse, float* block,
                             float* spare) {
  FftPass pass = {roots, length, inverse, 1, 0};
  const auto join = [&](int64_t radix, void (*function)(const FftPass&, const float*, float*)) {
    for (pass.radix = radix; length / pass.done % radix == 0; pass.done *= radix) {
      function(pass, block, spare);
      std::swap(block, spare);
    }
  };
  join(3, JoinTransforms<3>);
  join(5, JoinTransforms<5>);
  for (int64_t radix = 7; radix <= ops::kLargestRadix && (length & (length - 1)) != 0; radix += 2)
    join(radix, JoinTransforms<0>);
  join(4, JoinTransforms<4>);
  join(2, JoinTransforms<2>);
  return block;
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
