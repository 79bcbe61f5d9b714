// Arm's DSP instructions, which treat a register as two int16 numbers. Other CPUs keep the two
// apart. That is still far faster there than the portable kernels, and lets a host test these.
#pragma once

#include <cstdint>

#if defined(__ARM_FEATURE_DSP) && defined(__ARM_FEATURE_SIMD32) && defined(__GNUC__) && \
    !defined(TALLOW_NO_DSP)
#define TALLOW_HAS_DSP 1
#else
#define TALLOW_HAS_DSP 0
#endif

// Even at -Os, an instruction must not become a call, and an inner loop needs all registers.
#ifdef __GNUC__
#define TALLOW_DSP_INLINE inline __attribute__((always_inline))
#define TALLOW_DSP_LOOP __attribute__((noinline))
#else
#define TALLOW_DSP_INLINE inline
#define TALLOW_DSP_LOOP
#endif

namespace tallow::cortex_m {

#if TALLOW_HAS_DSP
using Pair = uint32_t;

constexpr Pair PairOf(int32_t low, int32_t high) {
  return static_cast<uint16_t>(low) | static_cast<uint32_t>(high) << 16;
}
#else
struct Pair {
  int16_t low;
  int16_t high;
};

constexpr Pair PairOf(int32_t low, int32_t high) {
  return {static_cast<int16_t>(low), static_cast<int16_t>(high)};
}
#endif

// Four int8 numbers, widened.
struct Quad {
  Pair even;  // the first and the third
  Pair odd;
};

// Widen adds the offsets to both pairs. The others add products to a sum, which wraps.
#if TALLOW_HAS_DSP

TALLOW_DSP_INLINE uint32_t LoadWord(const int8_t* from) {
  uint32_t word = 0;
  __builtin_memcpy(&word, from, sizeof(word));  // one load, even with -ffreestanding
  return word;
}

TALLOW_DSP_INLINE Quad Widen(const int8_t* from) {
  const uint32_t word = LoadWord(from);
  Quad quad;
  __asm__("sxtb16 %0, %1" : "=r"(quad.even) : "r"(word));
  __asm__("sxtb16 %0, %1, ror #8" : "=r"(quad.odd) : "r"(word));
  return quad;
}

TALLOW_DSP_INLINE Quad Widen(const int8_t* from, Pair offsets) {
  const uint32_t word = LoadWord(from);
  Quad quad;
  __asm__("sxtab16 %0, %1, %2" : "=r"(quad.even) : "r"(offsets), "r"(word));
  __asm__("sxtab16 %0, %1, %2, ror #8" : "=r"(quad.odd) : "r"(offsets), "r"(word));
  return quad;
}

TALLOW_DSP_INLINE void AddLow(Pair a, Pair b, int32_t& sum) {
  __asm__("smlabb %0, %1, %2, %0" : "+r"(sum) : "r"(a), "r"(b));
}

TALLOW_DSP_INLINE void AddHigh(Pair a, Pair b, int32_t& sum) {
  __asm__("smlatt %0, %1, %2, %0" : "+r"(sum) : "r"(a), "r"(b));
}

TALLOW_DSP_INLINE void AddBoth(Pair a, Pair b, int32_t& sum) {
  __asm__("smlad %0, %1, %2, %0" : "+r"(sum) : "r"(a), "r"(b));
}

#else

TALLOW_DSP_INLINE Quad Widen(const int8_t* from, Pair offsets = {}) {
  return {PairOf(from[0] + offsets.low, from[2] + offsets.high),
          PairOf(from[1] + offsets.low, from[3] + offsets.high)};
}

TALLOW_DSP_INLINE void AddProduct(int32_t product, int32_t& sum) {
  sum = static_cast<int32_t>(static_cast<uint32_t>(sum) + static_cast<uint32_t>(product));
}

TALLOW_DSP_INLINE void AddLow(Pair a, Pair b, int32_t& sum) { AddProduct(a.low * b.low, sum); }

TALLOW_DSP_INLINE void AddHigh(Pair a, Pair b, int32_t& sum) { AddProduct(a.high * b.high, sum); }

TALLOW_DSP_INLINE void AddBoth(Pair a, Pair b, int32_t& sum) {
  AddLow(a, b, sum);
  AddHigh(a, b, sum);
}

#endif

}  // namespace tallow::cortex_m
