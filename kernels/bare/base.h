// The kernels of direct bundles. They are C++11 without its library, and check nothing: the bundler
// has checked each call, and laid out its weights. All are inline, so that the linker keeps one
// copy for all of a firmware's models.
#pragma once

#include <stddef.h>
#include <stdint.h>

#if defined(__ARM_FEATURE_DSP) && defined(__thumb2__) && !defined(TALLOW_NO_DSP)
#define TALLOW_BARE_DSP 1
#else
#define TALLOW_BARE_DSP 0
#endif

// 1 for integers, and 3 for floats too.
#if TALLOW_BARE_DSP && defined(__ARM_FEATURE_MVE) && !defined(TALLOW_NO_HELIUM)
#define TALLOW_BARE_HELIUM __ARM_FEATURE_MVE
#include <arm_mve.h>
#else
#define TALLOW_BARE_HELIUM 0
#endif

#ifdef __OPTIMIZE__
#define TALLOW_BARE_INLINE inline __attribute__((always_inline))
#else
#define TALLOW_BARE_INLINE inline
#endif

// For a function that is all assembly. As a template, it is emitted only if it is called.
#define TALLOW_BARE_NAKED \
  template <int = 0>      \
  __attribute__((naked, noinline))

namespace tallow_bare {

static_assert(sizeof(int) == 4 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
              "Tallow needs a little-endian CPU of 32 bits or more");

// A kernel may read this far past a tensor, unless that is the caller's.
constexpr int kOverrun = 32;

// Where the rows of a tensor lie: `step` bytes apart, or where a table says, in units of `step`.
struct Rows {
  template <typename T>
  TALLOW_BARE_INLINE T* Row(int y) const {
    return reinterpret_cast<T*>(base + (table != nullptr ? table[y] : y) * step);
  }

  uint8_t* base;
  const uint16_t* table;
  int step;
};

// The operands of a layer. Without a residual, that has no base.
struct Images {
  Rows input, output, residual;
};

struct Axis {
  int input, output, kernel, stride, dilation, before;
};

// Over an image of [rows, columns, channels].
struct Window {
  Axis y, x;
  int channels;
};

template <typename T>
constexpr T Least(T a, T b) {
  return b < a ? b : a;
}
template <typename T>
constexpr T Most(T a, T b) {
  return a < b ? b : a;
}
constexpr int RoundedUp(int count, int unit) { return (count + unit - 1) / unit * unit; }
constexpr bool IsWithin(int index, int count) {
  return static_cast<unsigned>(index) < static_cast<unsigned>(count);
}

// Bounds that are NaN are ignored.
template <typename T>
TALLOW_BARE_INLINE T Clamped(T x, T low, T high) {
  x = x < low ? low : x;
  return x > high ? high : x;
}

// It wraps, as in the portable kernels.
TALLOW_BARE_INLINE int Plus(int a, int b) {
  return static_cast<int>(static_cast<unsigned>(a) + static_cast<unsigned>(b));
}

// From any address.
TALLOW_BARE_INLINE uint32_t LoadWord(const void* from) {
  uint32_t word;
  __builtin_memcpy(&word, from, 4);
  return word;
}
TALLOW_BARE_INLINE void StoreWord(void* to, uint32_t word) { __builtin_memcpy(to, &word, 4); }

// The memcpy of a small C library takes a byte at a time.
inline void CopyBytes(void* target, const void* source, int count) {
  uint8_t* to = static_cast<uint8_t*>(target);
  const uint8_t* from = static_cast<const uint8_t*>(source);
  if ((reinterpret_cast<uintptr_t>(to) | reinterpret_cast<uintptr_t>(from)) % 4 == 0) {
    struct __attribute__((may_alias)) Block {
      uint32_t words[4];
    };
    for (; count >= 16; count -= 16, to += 16, from += 16)
      *reinterpret_cast<Block*>(to) = *reinterpret_cast<const Block*>(from);
  }
  for (int i = 0; i < count; ++i) to[i] = from[i];
}

template <typename T>
inline void Fill(T* to, T value, int count) {
  for (int i = 0; i < count; ++i) to[i] = value;
}

// Each step is one to one, so any change within one word shows.
inline uint32_t Checksum(const void* data, int words) {
  const volatile uint32_t* at = static_cast<const volatile uint32_t*>(data);
  uint32_t sum = 1;
  for (int i = 0; i < words; ++i) {
    sum = (sum ^ at[i]) * 0x9E3779B1U;
    sum ^= sum >> 15;
  }
  return sum;
}

}  // namespace tallow_bare
