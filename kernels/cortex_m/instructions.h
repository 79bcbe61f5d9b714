// Arm's DSP instructions, which treat a register as two int16 numbers. Other CPUs emulate them, so
// that a host can test the kernels and learn how much scratch they need.
#pragma once

#include <cstdint>
#include <cstring>

#if defined(__ARM_FEATURE_DSP) && defined(__ARM_FEATURE_SIMD32) && defined(__GNUC__)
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

using Pair = uint32_t;

constexpr Pair PairOf(int32_t low, int32_t high) {
  return static_cast<uint16_t>(low) | static_cast<uint32_t>(high) << 16;
}

// Four int8 numbers, widened.
struct Quad {
  Pair even;  // the first and the third
  Pair odd;
};

TALLOW_DSP_INLINE uint32_t LoadWord(const int8_t* from) {
  uint32_t word = 0;
#ifdef __GNUC__
  __builtin_memcpy(&word, from, sizeof(word));  // one load, even with -ffreestanding
#else
  std::memcpy(&word, from, sizeof(word));
#endif
  return word;
}

// Widen adds the offsets to both pairs. The others add products to a sum, which wraps.
#if TALLOW_HAS_DSP

TALLOW_DSP_INLINE Quad Widen(uint32_t word) {
  Quad quad;
  __asm__("sxtb16 %0, %1" : "=r"(quad.even) : "r"(word));
  __asm__("sxtb16 %0, %1, ror #8" : "=r"(quad.odd) : "r"(word));
  return quad;
}

TALLOW_DSP_INLINE Quad Widen(uint32_t word, Pair offsets) {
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

inline Quad Widen(uint32_t word, Pair offsets = 0) {
  const auto pair = [&](int shift) {
    return PairOf(static_cast<int8_t>(word >> shift) + static_cast<int16_t>(offsets),
                  static_cast<int8_t>(word >> (shift + 16)) + static_cast<int16_t>(offsets >> 16));
  };
  return {pair(0), pair(8)};
}

inline void AddLow(Pair a, Pair b, int32_t& sum) {
  const int32_t product = static_cast<int16_t>(a) * static_cast<int16_t>(b);
  sum = static_cast<int32_t>(static_cast<uint32_t>(sum) + static_cast<uint32_t>(product));
}

inline void AddHigh(Pair a, Pair b, int32_t& sum) { AddLow(a >> 16, b >> 16, sum); }

inline void AddBoth(Pair a, Pair b, int32_t& sum) {
  AddLow(a, b, sum);
  AddHigh(a, b, sum);
}

#endif

}  // namespace tallow::cortex_m
