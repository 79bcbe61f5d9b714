// The Fourier transform in float, by Stockham's scheme, with its roots of unity from a table.
#pragma once

#include "kernels/bare/base.h"

namespace tallow_bare {

struct Complex {
  TALLOW_BARE_INLINE Complex operator+(Complex x) const { return {re + x.re, im + x.im}; }
  TALLOW_BARE_INLINE Complex operator-(Complex x) const { return {re - x.re, im - x.im}; }
  TALLOW_BARE_INLINE Complex operator*(float x) const { return {re * x, im * x}; }
  TALLOW_BARE_INLINE Complex operator*(Complex x) const {
    return {re * x.re - im * x.im, re * x.im + im * x.re};
  }
  TALLOW_BARE_INLINE Complex Conjugate() const { return {re, -im}; }

  float re, im;
};

// Transforms of kRadix points. They read every kApart-th, and hand on each result with its index.
template <bool kInverse>
struct Butterflies {
  template <int kRadix>
  struct Radix {};

  // A quarter turn.
  static TALLOW_BARE_INLINE Complex Turned(Complex x) {
    return kInverse ? Complex{-x.im, x.re} : Complex{x.im, -x.re};
  }

  template <int kApart, typename Put>
  static TALLOW_BARE_INLINE void Of(Radix<2>, const Complex* x, const Put& put) {
    const Complex a = x[0], b = x[kApart];
    put(0, a + b), put(1, a - b);
  }

  template <int kApart, typename Put>
  static TALLOW_BARE_INLINE void Of(Radix<3>, const Complex* x, const Put& put) {
    const Complex a = x[0], sum = x[kApart] + x[2 * kApart];
    const Complex turned = Turned(x[kApart] - x[2 * kApart]) * 0.866025404F;
    const Complex middle = a - sum * 0.5F;
    put(0, a + sum), put(1, middle + turned), put(2, middle - turned);
  }

  template <typename Put>
  static TALLOW_BARE_INLINE void OfFour(Complex a, Complex b, Complex c, Complex d, int first,
                                        int step, const Put& put) {
    const Complex even = a + c, odd = b + d, rest = a - c, turned = Turned(b - d);
    put(first, even + odd), put(first + step, rest + turned);
    put(first + 2 * step, even - odd), put(first + 3 * step, rest - turned);
  }

  template <int kApart, typename Put>
  static TALLOW_BARE_INLINE void Of(Radix<4>, const Complex* x, const Put& put) {
    OfFour(x[0], x[kApart], x[2 * kApart], x[3 * kApart], 0, 1, put);
  }

  // In this form, a constant signal gives exact zeros.
  template <int kApart, typename Put>
  static TALLOW_BARE_INLINE void Of(Radix<5>, const Complex* x, const Put& put) {
    const Complex a = x[0], outer = x[kApart] + x[4 * kApart],
                  inner = x[2 * kApart] + x[3 * kApart];
    const Complex far = Turned(x[kApart] - x[4 * kApart]);
    const Complex near = Turned(x[2 * kApart] - x[3 * kApart]);
    const Complex middle = a - (outer + inner) * 0.25F, spread = (outer - inner) * 0.559016994F;
    const Complex first = far * 0.951056516F + near * 0.587785252F;
    const Complex second = far * 0.587785252F - near * 0.951056516F;
    put(0, a + (outer + inner));
    put(1, middle + spread + first), put(4, middle + spread - first);
    put(2, middle - spread + second), put(3, middle - spread - second);
  }

  template <int kApart, typename Put>
  static TALLOW_BARE_INLINE void Of(Radix<8>, const Complex* x, const Put& put) {
    const Complex a = x[0], b = x[kApart], c = x[2 * kApart], d = x[3 * kApart];
    const Complex e = x[4 * kApart], f = x[5 * kApart], g = x[6 * kApart], h = x[7 * kApart];
    const Complex first = b - f, third = d - h, zeroth = a - e, second = Turned(c - g);
    OfFour(a + e, b + f, c + g, d + h, 0, 2, put);
    OfFour(zeroth, (first + Turned(first)) * 0.707106781F, second,
           (Turned(third) - third) * 0.707106781F, 1, 2, put);
  }
};

template <int kStride, bool kRotates>
struct PutBins {
  TALLOW_BARE_INLINE void operator()(int index, Complex x) const {
    to[index * kStride] = kRotates && index > 0 ? x * roots[index - 1] : x;
  }

  Complex* __restrict to;
  const Complex* __restrict roots;
};

// Cuts kStride interleaved transforms of kLength points into kRadix times as many. For each of the
// kLength / kRadix positions, `roots` has the powers from 1 of its root. The last pass needs none.
template <int kRadix, int kLength, int kStride, bool kInverse>
__attribute__((noinline)) void FftPass(const Complex* __restrict from, Complex* __restrict to,
                                       const Complex* __restrict roots) {
  typedef Butterflies<kInverse> Own;
  constexpr int kApart = kLength / kRadix * kStride;
  for (const Complex* const end = from + kApart; from != end;) {
    for (int i = 0; i < kStride; ++i) {
      Own::template Of<kApart>(typename Own::template Radix<kRadix>(), from++,
                               PutBins<kStride, kLength != kRadix>{to++, roots});
    }
    to += (kRadix - 1) * kStride;
    roots += kRadix - 1;
  }
}

// From the transform of a real signal's pairs, taken as `half` complex numbers, to all of its own
// bins, in place. roots[k] is half the root of k, a quarter turn further on.
inline void UnfoldRealFft(Complex* bins, const Complex* roots, int half) {
  const Complex first = bins[0];
  bins[0] = {first.re + first.im, 0};
  bins[half] = {first.re - first.im, 0};
  for (int k = 1; 2 * k <= half; ++k) {
    const Complex a = bins[k], b = bins[half - k].Conjugate();
    const Complex even = (a + b) * 0.5F, odd = (a - b) * roots[k];
    const Complex low = even + odd, high = even - odd;
    bins[k] = low, bins[2 * half - k] = low.Conjugate();
    bins[half + k] = high, bins[half - k] = high.Conjugate();
  }
}

}  // namespace tallow_bare
