// Single instructions of Arm's DSP extension, and what other CPUs do for those that all need.
#pragma once

#include "kernels/bare/base.h"

namespace tallow_bare {

#if TALLOW_BARE_DSP

#define TALLOW_BARE_INSTRUCTION(text, ...)    \
  int result;                                 \
  __asm__(text : "=r"(result) : __VA_ARGS__); \
  return result

// Bytes 0 and 2, or 1 and 3, as halves of a word.
TALLOW_BARE_INLINE int EvenBytes(int x) { TALLOW_BARE_INSTRUCTION("sxtb16 %0, %1", "r"(x)); }
TALLOW_BARE_INLINE int OddBytes(int x) { TALLOW_BARE_INSTRUCTION("sxtb16 %0, %1, ror #8", "r"(x)); }
TALLOW_BARE_INLINE int LowHalves(int a, int b) {
  TALLOW_BARE_INSTRUCTION("pkhbt %0, %1, %2, lsl #16", "r"(a), "r"(b));
}
TALLOW_BARE_INLINE int HighHalves(int a, int b) {
  TALLOW_BARE_INSTRUCTION("pkhtb %0, %2, %1, asr #16", "r"(a), "r"(b));
}
TALLOW_BARE_INLINE int Saturated(int x) { TALLOW_BARE_INSTRUCTION("ssat %0, #8, %1", "r"(x)); }
TALLOW_BARE_INLINE int AddHighProduct(int sum, int a, int b) {
  TALLOW_BARE_INSTRUCTION("smmla %0, %1, %2, %3", "r"(a), "r"(b), "r"(sum));
}
TALLOW_BARE_INLINE int LargerBytes(int a, int b) {
  int result;
  __asm__("ssub8 %0, %1, %2\n sel %0, %1, %2" : "=&r"(result) : "r"(a), "r"(b) : "cc");
  return result;
}

#else

TALLOW_BARE_INLINE int Saturated(int x) { return x == static_cast<int8_t>(x) ? x : x >> 31 ^ 127; }

// Adds the upper half of a product of 64 bits.
TALLOW_BARE_INLINE int AddHighProduct(int sum, int a, int b) {
#if defined(__thumb__) && !defined(__thumb2__)
  // A Cortex-M0 has no long product, and the library's is slow.
  const int a_low = a & 0xffff;
  const int b_low = b & 0xffff;
  const int middle =
      (a >> 16) * b_low + static_cast<int>(static_cast<unsigned>(a_low) * b_low >> 16);
  return sum + (a >> 16) * (b >> 16) + (middle >> 16) +
         ((a_low * (b >> 16) + (middle & 0xffff)) >> 16);
#else
  return sum + static_cast<int>(static_cast<int64_t>(a) * b >> 32);
#endif
}

#endif

}  // namespace tallow_bare
