// Products of int8 weights with the inputs of four pixels, or of one.
//
// The weights are a run of pairs of filters. A pair has two int32 biases, and then a byte of each
// filter for each step of the depth, which is padded to an even number. The sums are a Tile's.
#pragma once

#include "kernels/bare/integer_layer.h"

namespace tallow_bare {

constexpr int PairBytes(int depth) { return 8 + 2 * RoundedUp(depth, 2); }

// The most that either kind of columns takes.
constexpr int ColumnBytes(int depth, int pixels) {
  return pixels == 1 ? 2 * RoundedUp(depth, 8) : Most(8 * RoundedUp(depth, 4), 64);
}

// The inputs as 16-bit numbers: two steps of the depth for each pixel in turn.
struct HalfColumns {
  template <int kPixels, typename T>
  static TALLOW_BARE_INLINE void Spread(const T* from, int depth, int16_t* to) {
    const T* const end = from + depth;
    do {
#if TALLOW_BARE_DSP
      if (sizeof(T) == 1) {
        const int word = static_cast<int>(LoadWord(from));
        const int even = EvenBytes(word);
        const int odd = OddBytes(word);
        StoreWord(to, LowHalves(even, odd));
        StoreWord(to + 2 * kPixels, HighHalves(even, odd));
      } else {
        StoreWord(to, LoadWord(from));
        StoreWord(to + 2 * kPixels, LoadWord(from + 2));
      }
#else
      to[0] = +from[0];
      to[1] = +from[1];
      to[2 * kPixels] = +from[2];
      to[2 * kPixels + 1] = +from[3];
#endif
      to += 4 * kPixels;
      from += 4;
    } while (from < end);
  }

  // Both may read the input up to a multiple of 4.
  template <typename T>
  static void SetOfFour(const T* from, int depth, int pixel, void* columns) {
    Spread<kTilePixels>(from, depth, static_cast<int16_t*>(columns) + 2 * pixel);
  }
  template <typename T>
  static void SetOnly(const T* from, int depth, void* columns) {
    int16_t* to = static_cast<int16_t*>(columns);
    Spread<1>(from, depth, to);
    // These meet the next pair's weights.
    for (int k = depth; k % 8 != 0; ++k) to[k] = 0;
  }

#if TALLOW_BARE_DSP

  // The loop is entered in the middle, so that it ends with the depth.
  TALLOW_BARE_NAKED static void MultiplyFour(const uint8_t* /*weights*/, const void* /*columns*/,
                                             int* /*sums*/, int /*pairs*/, int /*even_depth*/) {
    __asm__(R"(
      push {r4-r11, lr}
      ldr r4, [sp, #36]
      add r5, r1, r4, lsl #3
      lsrs r4, r4, #1
      negs r4, r4
      and r4, r4, #7
      adr r6, 2f
      movs r7, #52
      mla r4, r4, r7, r6
      orr r4, r4, #1
      push {r1-r5}  @ columns, sums, pairs, entry, end of the columns
    1:
      ldr r1, [sp]
      ldrd r4, r5, [r0], #8
      mov r6, r4
      mov r7, r5
      mov r8, r4
      mov r9, r5
      mov r10, r4
      mov r11, r5
      ldr pc, [sp, #12]
      .balign 4
    2:
      .rept 8  @ 52 bytes each
      ldr r3, [r0], #4
      ldrd r12, lr, [r1], #8
      sxtb16 r2, r3
      sxtb16 r3, r3, ror #8
      smlad r4, r12, r2, r4
      smlad r5, r12, r3, r5
      smlad r6, lr, r2, r6
      smlad r7, lr, r3, r7
      ldrd r12, lr, [r1], #8
      smlad r8, r12, r2, r8
      smlad r9, r12, r3, r9
      smlad r10, lr, r2, r10
      smlad r11, lr, r3, r11
      .endr
      ldr r2, [sp, #16]
      cmp r1, r2
      bne 2b
      ldrd r2, r3, [sp, #4]
      strd r6, r7, [r2, #64]
      strd r8, r9, [r2, #128]
      strd r10, r11, [r2, #192]
      strd r4, r5, [r2], #8
      subs r3, #1
      strd r2, r3, [sp, #4]
      bne 1b
      add sp, #20
      pop {r4-r11, pc}
    )");
  }

  TALLOW_BARE_NAKED static void MultiplyOne(const uint8_t* /*weights*/, const void* /*columns*/,
                                            int* /*sums*/, int /*pairs*/, int /*even_depth*/) {
    __asm__(R"(
      push {r4-r11, lr}
      ldr r4, [sp, #36]
      adds r5, r4, #7
      bic r5, r5, #7
      subs r4, r4, r5
      add r5, r1, r5, lsl #1
      push {r1-r4}  @ columns, sums, pairs, minus the steps read past a pair
      mov lr, r5
    1:
      ldr r1, [sp]
      ldrd r2, r3, [r0], #8
    2:
      ldm r0!, {r4-r7}
      ldm r1!, {r8-r11}
      sxtb16 r12, r4
      sxtb16 r4, r4, ror #8
      smlad r2, r8, r12, r2
      smlad r3, r8, r4, r3
      sxtb16 r12, r5
      sxtb16 r5, r5, ror #8
      smlad r2, r9, r12, r2
      smlad r3, r9, r5, r3
      sxtb16 r12, r6
      sxtb16 r6, r6, ror #8
      smlad r2, r10, r12, r2
      smlad r3, r10, r6, r3
      sxtb16 r12, r7
      sxtb16 r7, r7, ror #8
      smlad r2, r11, r12, r2
      smlad r3, r11, r7, r3
      cmp r1, lr
      bne 2b
      ldrd r4, r5, [sp, #4]
      ldr r6, [sp, #12]
      add r0, r0, r6, lsl #1
      strd r2, r3, [r4], #8
      subs r5, #1
      strd r4, r5, [sp, #4]
      bne 1b
      add sp, #16
      pop {r4-r11, pc}
    )");
  }

#else

#if defined(__thumb2__)

  TALLOW_BARE_NAKED static void MultiplyFour(const uint8_t* /*weights*/, const void* /*columns*/,
                                             int* /*sums*/, int /*pairs*/, int /*even_depth*/) {
    __asm__(R"(
      push {r4-r11, lr}
      ldr r4, [sp, #36]
      add lr, r1, r4, lsl #3
      push {r1-r3}  @ columns, sums, pairs
      .macro tallow_pixel first, second, offset
      ldrsh r12, [r1, #\offset]
      mla \first, r12, r2, \first
      mla \second, r12, r3, \second
      .endm
    1:
      ldr r1, [sp]
      ldrd r4, r5, [r0], #8
      mov r6, r4
      mov r7, r5
      mov r8, r4
      mov r9, r5
      mov r10, r4
      mov r11, r5
    2:
      .irp step, 0, 2
      ldrsb r2, [r0], #1
      ldrsb r3, [r0], #1
      tallow_pixel r4, r5, \step
      tallow_pixel r6, r7, (\step+4)
      tallow_pixel r8, r9, (\step+8)
      tallow_pixel r10, r11, (\step+12)
      .endr
      .purgem tallow_pixel
      adds r1, #16
      cmp r1, lr
      bne 2b
      ldrd r2, r3, [sp, #4]
      strd r6, r7, [r2, #64]
      strd r8, r9, [r2, #128]
      strd r10, r11, [r2, #192]
      strd r4, r5, [r2], #8
      subs r3, #1
      strd r2, r3, [sp, #4]
      bne 1b
      add sp, #12
      pop {r4-r11, pc}
    )");
  }

#elif defined(__thumb__)

  // A Cortex-M0 computes in eight registers, but can add to the others. It takes a filter at a
  // time.
  TALLOW_BARE_NAKED static void SumFilter(const uint8_t* /*weights*/, const void* /*columns*/,
                                          const void* /*end*/, int* /*sums*/, int /*bias*/) {
    __asm__(R"(
      .syntax unified
      push {r4-r7, lr}
      mov r12, r2
      mov lr, r3
      ldr r2, [sp, #20]
      mov r4, r8
      mov r5, r9
      mov r6, r10
      mov r7, r11
      push {r4-r7}
      .irp sum, r8, r9, r10, r11
      mov \sum, r2
      .endr
      movs r7, #2
      .macro tallow_pixel sum, word
      sxth r6, \word
      asrs \word, \word, #16
      muls r6, r2, r6
      muls \word, r3, \word
      add \sum, r6
      add \sum, \word
      .endm
    1:
      ldrb r2, [r0]
      sxtb r2, r2
      ldrsb r3, [r0, r7]
      adds r0, #4
      ldm r1!, {r4, r5}
      tallow_pixel r8, r4
      tallow_pixel r9, r5
      ldm r1!, {r4, r5}
      tallow_pixel r10, r4
      tallow_pixel r11, r5
      .purgem tallow_pixel
      cmp r1, r12
      bne 1b
      mov r3, lr
      .irp sum, r8, r9, r10, r11
      mov r2, \sum
      str r2, [r3]
      adds r3, #64
      .endr
      pop {r4-r7}
      mov r8, r4
      mov r9, r5
      mov r10, r6
      mov r11, r7
      pop {r4-r7, pc}
    )");
  }

  static void MultiplyFour(const uint8_t* weights, const void* columns, int* sums, int pairs,
                           int even_depth) {
    const int16_t* const end = static_cast<const int16_t*>(columns) + kTilePixels * even_depth;
    for (; pairs > 0; --pairs, sums += 2, weights += 8 + 2 * even_depth) {
      const int* biases = reinterpret_cast<const int*>(weights);
      SumFilter(weights + 8, columns, end, sums, biases[0]);
      SumFilter(weights + 9, columns, end, sums + 1, biases[1]);
    }
  }

#else

  static void MultiplyFour(const uint8_t* weights, const void* columns, int* sums, int pairs,
                           int even_depth) {
    const int16_t* const end = static_cast<const int16_t*>(columns) + kTilePixels * even_depth;
#define TALLOW_BARE_SUM(a, b, p, k)     \
  (a) = Plus(a, x[2 * (p) + (k)] * w0); \
  (b) = Plus(b, x[2 * (p) + (k)] * w1)
    for (; pairs > 0; --pairs, sums += 2) {
      int a0 = reinterpret_cast<const int*>(weights)[0], a1 = a0, a2 = a0, a3 = a0;
      int b0 = reinterpret_cast<const int*>(weights)[1], b1 = b0, b2 = b0, b3 = b0;
      const int8_t* w = reinterpret_cast<const int8_t*>(weights) + 8;
      const int16_t* x = static_cast<const int16_t*>(columns);
      do {
        int w0 = +w[0], w1 = +w[1];
        TALLOW_BARE_SUM(a0, b0, 0, 0);
        TALLOW_BARE_SUM(a1, b1, 1, 0);
        TALLOW_BARE_SUM(a2, b2, 2, 0);
        TALLOW_BARE_SUM(a3, b3, 3, 0);
        w0 = +w[2], w1 = +w[3];
        TALLOW_BARE_SUM(a0, b0, 0, 1);
        TALLOW_BARE_SUM(a1, b1, 1, 1);
        TALLOW_BARE_SUM(a2, b2, 2, 1);
        TALLOW_BARE_SUM(a3, b3, 3, 1);
        w += 4;
        x += 2 * kTilePixels;
      } while (x != end);
      weights = reinterpret_cast<const uint8_t*>(w);
      sums[0] = a0, sums[kTileFilters] = a1, sums[2 * kTileFilters] = a2;
      sums[1] = b0, sums[kTileFilters + 1] = b1, sums[2 * kTileFilters + 1] = b2;
      sums[3 * kTileFilters] = a3, sums[3 * kTileFilters + 1] = b3;
    }
#undef TALLOW_BARE_SUM
  }

#endif

  static void MultiplyOne(const uint8_t* weights, const void* columns, int* sums, int pairs,
                          int even_depth) {
    const int16_t* const end = static_cast<const int16_t*>(columns) + even_depth;
    for (; pairs > 0; --pairs, sums += 2) {
      int a = reinterpret_cast<const int*>(weights)[0];
      int b = reinterpret_cast<const int*>(weights)[1];
      const int8_t* w = reinterpret_cast<const int8_t*>(weights) + 8;
      const int16_t* x = static_cast<const int16_t*>(columns);
      do {
        a = Plus(Plus(a, x[0] * w[0]), x[1] * w[2]);
        b = Plus(Plus(b, x[0] * w[1]), x[1] * w[3]);
        w += 4;
        x += 2;
      } while (x != end);
      weights = reinterpret_cast<const uint8_t*>(w);
      sums[0] = a, sums[1] = b;
    }
  }

#endif
};

template <typename T>
struct Columns : HalfColumns {};

#if TALLOW_BARE_HELIUM

// Bytes stay bytes: sixteen steps of the depth for each pixel in turn, with zeros at the end.
template <>
struct Columns<int8_t> {
  static TALLOW_BARE_INLINE void Spread(const int8_t* from, int depth, int8_t* to, int step) {
    for (; depth > 16; depth -= 16, from += 16, to += step) vst1q_s8(to, vld1q_s8(from));
    vst1q_s8(to, vld1q_z_s8(from, vctp8q(depth)));
  }
  static TALLOW_BARE_INLINE void SetOfFour(const int8_t* from, int depth, int pixel,
                                           void* columns) {
    Spread(from, depth, static_cast<int8_t*>(columns) + 16 * pixel, 16 * kTilePixels);
  }
  static void SetOnly(const int8_t* from, int depth, void* columns) {
    Spread(from, depth, static_cast<int8_t*>(columns), 16);
  }

  // Only the even registers can hold sums.
  TALLOW_BARE_NAKED static void MultiplyFour(const uint8_t* /*weights*/, const void* /*columns*/,
                                             int* /*sums*/, int /*pairs*/, int /*even_depth*/) {
    __asm__(R"(
      push {r4-r11, lr}
      ldr r4, [sp, #36]
      mov r9, r0
      mov r5, r2
      mov r11, r3
      add r2, r4, #15
      lsrs r2, r2, #4
      lsls r3, r4, #1
      push {r1-r3}  @ columns, turns, bytes of a pair's weights
    1:
      ldrd r0, r2, [r9], #8
      ldm sp, {r1, r3, r4}
      mov r7, r9
      add r9, r4
      mov r4, r0
      mov r6, r2
      mov r8, r0
      mov r10, r2
      mov r12, r0
      mov lr, r2
    2:
      vld20.8 {q0, q1}, [r7]
      vld21.8 {q0, q1}, [r7]!
      vldrb.u8 q2, [r1], #16
      vmladava.s8 r0, q0, q2
      vldrb.u8 q3, [r1], #16
      vmladava.s8 r2, q1, q2
      vmladava.s8 r4, q0, q3
      vldrb.u8 q2, [r1], #16
      vmladava.s8 r6, q1, q3
      vmladava.s8 r8, q0, q2
      vldrb.u8 q3, [r1], #16
      vmladava.s8 r10, q1, q2
      vmladava.s8 r12, q0, q3
      vmladava.s8 lr, q1, q3
      subs r3, #1
      bne 2b
      strd r4, r6, [r5, #64]
      strd r8, r10, [r5, #128]
      strd r12, lr, [r5, #192]
      strd r0, r2, [r5], #8
      subs r11, r11, #1
      bne 1b
      add sp, #12
      pop {r4-r11, pc}
    )");
  }

  TALLOW_BARE_NAKED static void MultiplyOne(const uint8_t* /*weights*/, const void* /*columns*/,
                                            int* /*sums*/, int /*pairs*/, int /*even_depth*/) {
    __asm__(R"(
      push {r4-r9, lr}
      ldr r8, [sp, #28]
      add r9, r8, #15
      lsr r9, r9, #4
    1:
      ldrd r4, r6, [r0], #8
      mov r7, r0
      add r0, r0, r8, lsl #1
      mov r5, r1
      dls lr, r9
    2:
      vld20.8 {q0, q1}, [r7]
      vld21.8 {q0, q1}, [r7]!
      vldrb.u8 q2, [r5], #16
      vmladava.s8 r4, q0, q2
      vmladava.s8 r6, q1, q2
      le lr, 2b
      strd r4, r6, [r2], #8
      subs r3, #1
      bne 1b
      pop {r4-r9, pc}
    )");
  }
};

#endif

}  // namespace tallow_bare
