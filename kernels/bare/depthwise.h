// Depthwise convolutions on int8 or int16.
//
// The weights are a run of blocks of 8 channels. A block has their int32 biases, and then, for each
// pair of taps, both int16 weights of each channel. An odd tap's partner is 0.
#pragma once

#include "kernels/bare/integer_layer.h"

namespace tallow_bare {

constexpr int kBlockChannels = 8;
constexpr int BlockBytes(int taps) { return 32 + 16 * RoundedUp(taps, 2); }

// For each pixel of a tile, where each tap reads. Then a pixel of padding.
constexpr int TapTableBytes(int taps) { return kTilePixels * 8 * RoundedUp(taps, 2); }
constexpr int DepthwiseScratch(int taps, int channels, int element_bytes) {
  return TapTableBytes(taps) + RoundedUp(channels, kBlockChannels) * element_bytes;
}

// The sums of one pixel, for some channels from `offset` elements past each tap.
template <typename T>
struct TapSums {
  static void Add(const T* const* taps, const uint8_t* weights, int* sums, int offset, int channels,
                  int pairs) {
    const T* const* const end = taps + 2 * pairs;
    for (int c = 0; c < channels; c += 4, offset += 4) {
      const int* biases = reinterpret_cast<const int*>(weights) + (c & 4);
      const int16_t* w = reinterpret_cast<const int16_t*>(weights + 32) + 2 * (c & 4);
      int s0 = biases[0], s1 = biases[1], s2 = biases[2], s3 = biases[3];
      const T* const* tap = taps;
      do {
        const T* x = tap[0] + offset;
        s0 = Plus(s0, x[0] * w[0]), s1 = Plus(s1, x[1] * w[2]);
        s2 = Plus(s2, x[2] * w[4]), s3 = Plus(s3, x[3] * w[6]);
        x = tap[1] + offset;
        s0 = Plus(s0, x[0] * w[1]), s1 = Plus(s1, x[1] * w[3]);
        s2 = Plus(s2, x[2] * w[5]), s3 = Plus(s3, x[3] * w[7]);
        w += 2 * kBlockChannels;
        tap += 2;
      } while (tap != end);
      sums[c] = s0, sums[c + 1] = s1, sums[c + 2] = s2, sums[c + 3] = s3;
      if ((c & 4) != 0) weights += 32 + 32 * pairs;
    }
  }
};

#if TALLOW_BARE_HELIUM

template <>
struct TapSums<int8_t> {
  // q0 has the even channels, and q1 the odd.
  TALLOW_BARE_NAKED static void Add(const int8_t* const* /*taps*/, const uint8_t* /*weights*/,
                                    int* /*sums*/, int /*offset*/, int /*channels*/,
                                    int /*pairs*/) {
    __asm__(R"(
      push {r4-r7, lr}
      ldrd r7, r12, [sp, #20]
      vpush {d8-d11}
    1:
      vld20.32 {q0, q1}, [r1]
      vld21.32 {q0, q1}, [r1]!
      mov r6, r0
      dls lr, r12
    2:
      ldrd r4, r5, [r6], #8
      vld20.16 {q2, q3}, [r1]
      add r4, r3
      vld21.16 {q2, q3}, [r1]!
      add r5, r3
      vldrb.s16 q4, [r4]
      vmullb.s16 q5, q4, q2
      vadd.i32 q0, q0, q5
      vmullt.s16 q5, q4, q2
      vldrb.s16 q4, [r5]
      vadd.i32 q1, q1, q5
      vmullb.s16 q5, q4, q3
      vadd.i32 q0, q0, q5
      vmullt.s16 q5, q4, q3
      vadd.i32 q1, q1, q5
      le lr, 2b
      vst20.32 {q0, q1}, [r2]
      vst21.32 {q0, q1}, [r2]!
      adds r3, #8
      subs r7, #8
      bgt 1b
      vpop {d8-d11}
      pop {r4-r7, pc}
    )");
  }
};

#elif TALLOW_BARE_DSP && defined(__ARM_FEATURE_UNALIGNED)

template <>
struct TapSums<int8_t> {
  // Four channels at a time, so a block takes two turns.
  TALLOW_BARE_NAKED static void Add(const int8_t* const* /*taps*/, const uint8_t* /*weights*/,
                                    int* /*sums*/, int /*offset*/, int /*channels*/,
                                    int /*pairs*/) {
    __asm__(R"(
      push {r0, r4-r11, lr}
      ldrd r4, r5, [sp, #40]
      add lr, r0, r5, lsl #3
      add r4, r3
      push {r1, r4}  @ the block and the last offset, before the taps
      .macro tallow_four_channels
      ldr r0, [sp, #8]
      ldm r1, {r4-r7}
    3:
      ldrd r8, r9, [r0], #8
      ldr r8, [r8, r3]
      ldr r9, [r9, r3]
      ldrd r11, r12, [r1, #32]!
      pkhbt r10, r8, r9, lsl #16
      pkhtb r9, r9, r8, asr #16
      sxtb16 r8, r10
      sxtb16 r10, r10, ror #8
      smlad r4, r8, r11, r4
      smlad r5, r10, r12, r5
      ldrd r11, r12, [r1, #8]
      sxtb16 r8, r9
      sxtb16 r9, r9, ror #8
      smlad r6, r8, r11, r6
      smlad r7, r9, r12, r7
      cmp r0, lr
      bne 3b
      stm r2!, {r4-r7}
      ldrd r4, r5, [sp]
      adds r3, #4
      cmp r3, r5
      .endm
    1:
      tallow_four_channels
      bge 2f
      add r1, r4, #16
      tallow_four_channels
      add r1, r1, #16
      str r1, [sp]
      blt 1b
    2:
      .purgem tallow_four_channels
      add sp, #12
      pop {r4-r11, pc}
    )");
  }
};

#endif

// Gives whether all taps lie within the image.
template <typename T>
bool ListTaps(const Window& window, const Rows& input, int y, int x, const T* padding,
              const T** taps) {
  const int left = x * window.x.stride - window.x.before;
  const int end = left + window.x.kernel * window.x.dilation;
  const int dilation = window.x.dilation;
  const int channels = window.channels;
  const T** const first = taps;
  bool is_inside = true;
  int row = y * window.y.stride - window.y.before;
  for (int i = window.y.kernel; i > 0; --i, row += window.y.dilation) {
    const int width = IsWithin(row, window.y.input) ? window.x.input : 0;
    const T* pixels = width > 0 ? input.Row<T>(row) : nullptr;
    for (int column = left; column < end; column += dilation) {
      if (IsWithin(column, width)) {
        *taps++ = pixels + column * channels;
      } else {
        *taps++ = padding;
        is_inside = false;
      }
    }
  }
  if ((taps - first) % 2 != 0) *taps = *first;
  return is_inside;
}

template <typename T>
void ConvolveDepthwise(const IntegerLayer& layer, const Images& images, void* scratch,
                       int first_row, int end_row) {
  const Window& window = layer.window;
  const int channels = window.channels;
  const int pairs = (layer.depth + 1) >> 1;
  // From this column on, the window reaches past the image.
  const int limit = window.x.input + window.x.before - (window.x.kernel - 1) * window.x.dilation;
  T* padding = reinterpret_cast<T*>(static_cast<uint8_t*>(scratch) + TapTableBytes(layer.depth));
  Fill<T>(padding, layer.input_zero_point, channels);
  const T** const tables = static_cast<const T**>(scratch);
  // A table without padding serves the next pixels of its row too, at an offset.
  const T** table = tables;
  int table_y = -1;
  int table_x = 0;
  Tile tile;
  for (TileCursor cursor(layer, first_row, end_row); cursor.Next(layer, images, tile);) {
    const T** taps[kTilePixels];
    int offsets[kTilePixels];
    const int pixels = tile.pixels;
    for (int p = 0; p < pixels; ++p) {
      const int x = tile.x[p];
      if (tile.y[p] != table_y || x * window.x.stride >= limit) {
        table += 2 * pairs;
        if (table == tables + kTilePixels * 2 * pairs) table = tables;
        const bool is_inside = ListTaps(window, images.input, tile.y[p], x, padding, table);
        table_y = is_inside ? tile.y[p] : -1;
        table_x = x;
      }
      taps[p] = table;
      offsets[p] = (x - table_x) * window.x.stride * channels;
    }
    const uint8_t* weights = layer.weights;
    const Scaling* scaling = layer.scalings;
    for (int c = 0; c < channels; c += kTileFilters) {
      const int count = Least(channels - c, kTileFilters);
      for (int p = 0; p < pixels; ++p)
        TapSums<T>::Add(taps[p], weights, tile.sums[p], offsets[p] + c, count, pairs);
      layer.store(layer, tile, *scaling, c, count);
      weights += kTileFilters / kBlockChannels * (32 + 32 * pairs);
      if (!layer.has_one_scaling) ++scaling;
    }
  }
}

}  // namespace tallow_bare
