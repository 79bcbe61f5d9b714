// What the loops that the bundler writes call for an element, or for a run of them.
#pragma once

#include "kernels/bare/instructions.h"

namespace tallow_bare {

TALLOW_BARE_INLINE int BitsOf(float x) { return static_cast<int>(LoadWord(&x)); }
TALLOW_BARE_INLINE bool IsNan(float x) { return (BitsOf(x) & 0x7fffffff) > 0x7f800000; }
TALLOW_BARE_INLINE float Larger(float a, float b) { return a > b || IsNan(a) ? a : b; }
TALLOW_BARE_INLINE float Smaller(float a, float b) { return a < b || IsNan(a) ? a : b; }

// Halves go to even. The bounds are whole, and below 2^22.
TALLOW_BARE_INLINE int Rounded(float x, float low, float high) {
  constexpr float kLastBitIsOne = 12582912;
  return BitsOf((x > low ? Least(x, high) : low) + kLastBitIsOne) - BitsOf(kLastBitIsOne);
}

// As hypot, to rounding, and far sooner.
inline float Magnitude(float a, float b) {
  const float square = a * a + b * b;
  return square > 1e-30F && square < 1e30F ? __builtin_sqrtf(square) : __builtin_hypotf(a, b);
}

inline void Softmax(const float* input, float* output, int count) {
  float largest = -__builtin_inff();
  for (int i = 0; i < count; ++i) largest = Larger(largest, input[i]);
  double total = 0;
  for (int i = 0; i < count; ++i) total += output[i] = __builtin_expf(input[i] - largest);
  const float scale = static_cast<float>(total);
  for (int i = 0; i < count; ++i) output[i] /= scale;
}

// The level is (a * a_ratio + b * b_ratio + offset) >> 24. Each of the three is cut in its upper
// bits and its lower 16, so that 32 bits hold all sums.
struct Addition {
  int a_high, a_low, b_high, b_low, offset_high, offset_low, min, max;
};

template <bool kClamps>
void AddBytes(const Addition& given, const int8_t* a, const int8_t* b, int8_t* output, int count) {
  const Addition terms = given;
#if TALLOW_BARE_HELIUM
  const int32x4_t low_offsets = vdupq_n_s32(terms.offset_low);
  const int32x4_t least = vdupq_n_s32(terms.min);
  const int32x4_t most = vdupq_n_s32(terms.max);
  for (; count > 0; count -= 4, a += 4, b += 4, output += 4) {
    const mve_pred16_t wanted = vctp32q(count);
    const int32x4_t x = vldrbq_z_s32(a, wanted);
    const int32x4_t y = vldrbq_z_s32(b, wanted);
    int32x4_t sum = vmlaq_n_s32(vmlaq_n_s32(low_offsets, x, terms.a_low), y, terms.b_low);
    sum = vaddq_n_s32(vshrq_n_s32(sum, 16), terms.offset_high);
    sum = vshrq_n_s32(vmlaq_n_s32(vmlaq_n_s32(sum, x, terms.a_high), y, terms.b_high), 8);
    vstrbq_p_s32(output, vminq_s32(vmaxq_s32(sum, least), most), wanted);
  }
#else
  for (const int8_t* const end = a + count; a != end;) {
    const int x = +*a++;
    const int y = +*b++;
    const int low = terms.offset_low + x * terms.a_low + y * terms.b_low;
    const int level = (terms.offset_high + (low >> 16) + x * terms.a_high + y * terms.b_high) >> 8;
    *output++ =
        static_cast<int8_t>(kClamps ? Clamped(level, terms.min, terms.max) : Saturated(level));
  }
#endif
}

}  // namespace tallow_bare
