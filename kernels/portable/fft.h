// What the portable and the SIMD Fourier transform share.
#pragma once

#include <cstdint>
#include <type_traits>

#include "runtime/core/tensor.h"

namespace tallow::ops {

// Firmware without doubles does not link them for this.
using FftReal = std::conditional_t<Contains(kBuiltTypes, DType::kFloat64), double, float>;

struct Complex {
  Complex operator*(const Complex& other) const {
    return {real * other.real - imaginary * other.imaginary,
            real * other.imaginary + imaginary * other.real};
  }
  Complex Conjugate() const { return {real, -imaginary}; }

  FftReal real;
  FftReal imaginary;
};

// A pass costs in proportion to its radix.
inline constexpr int64_t kLargestRadix = 31;

// The length itself, unless it has a larger factor than that. Then Bluestein's algorithm makes the
// transform a convolution with a chirp, and this is the power of two that holds it.
int64_t TransformedLength(int64_t length);

// Whole quarter turns are exact. So the bins of a real signal that must be real are, and terms that
// must cancel do.
Complex RootOfUnity(int64_t k, int64_t length, bool inverse);

// Calls visit(k, the root of unity of k * k / 2) for each k.
template <typename Function>
void ForEachOfChirp(int64_t length, bool inverse, const Function& visit) {
  for (int64_t k = 0, square = 0; k < length; square = (square + 2 * k++ + 1) % (2 * length))
    visit(k, RootOfUnity(square, 2 * length, inverse));
}

// Bluestein's algorithm leaves noise in the bins of a real signal that must be real.
template <typename T>
void MendRealBins(const T* signal, int64_t length, int64_t stride, T* bins) {
  for (int64_t k = 0; k < length; ++k) {
    if (signal[k * stride + 1] != 0) return;
  }
  bins[1] = 0;
  if (length % 2 == 0) bins[length / 2 * stride + 1] = 0;
}

}  // namespace tallow::ops
