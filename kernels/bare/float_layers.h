// Convolutions and linear layers in float, eight filters at a time. Each sum is taken in the order
// of the portable kernels, so that it has the same bits.
#pragma once

#include "kernels/bare/base.h"

namespace tallow_bare {

constexpr int kFloatFilters = 8;

// It is followed by a weight of each of its filters, for each tap and each channel that it reads.
struct FloatBlock {
  int first_channel;
  int channels;  // 1 in a depthwise layer, where each filter has the next
  int filters;
  float biases[kFloatFilters];
};

struct FloatLayer {
  Window window;
  const FloatBlock* blocks;
  int filters;
  float min, max;
};

#if TALLOW_BARE_HELIUM == 3

struct Eight {
  static TALLOW_BARE_INLINE Eight Load(const float* from) {
    return {vld1q_f32(from), vld1q_f32(from + 4)};
  }
  static TALLOW_BARE_INLINE Eight Zeros() { return {vdupq_n_f32(0), vdupq_n_f32(0)}; }
  TALLOW_BARE_INLINE void Save(float* to) const { vst1q_f32(to, a), vst1q_f32(to + 4, b); }
  TALLOW_BARE_INLINE Eight operator+(const Eight& x) const {
    return {vaddq_f32(a, x.a), vaddq_f32(b, x.b)};
  }
  TALLOW_BARE_INLINE Eight operator*(const Eight& x) const {
    return {vmulq_f32(a, x.a), vmulq_f32(b, x.b)};
  }
  TALLOW_BARE_INLINE Eight operator*(float x) const {
    return {vmulq_n_f32(a, x), vmulq_n_f32(b, x)};
  }

  float32x4_t a, b;
};

#else

struct Eight {
  static TALLOW_BARE_INLINE Eight Load(const float* x) {
    return {x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7]};
  }
  static TALLOW_BARE_INLINE Eight Zeros() { return {0, 0, 0, 0, 0, 0, 0, 0}; }
  TALLOW_BARE_INLINE void Save(float* to) const {
    to[0] = a, to[1] = b, to[2] = c, to[3] = d, to[4] = e, to[5] = f, to[6] = g, to[7] = h;
  }
  TALLOW_BARE_INLINE Eight operator+(const Eight& x) const {
    return {a + x.a, b + x.b, c + x.c, d + x.d, e + x.e, f + x.f, g + x.g, h + x.h};
  }
  TALLOW_BARE_INLINE Eight operator*(const Eight& x) const {
    return {a * x.a, b * x.b, c * x.c, d * x.d, e * x.e, f * x.f, g * x.g, h * x.h};
  }
  TALLOW_BARE_INLINE Eight operator*(float x) const {
    return {a * x, b * x, c * x, d * x, e * x, f * x, g * x, h * x};
  }

  float a, b, c, d, e, f, g, h;
};

#endif

constexpr int kDotLanes = 16;
constexpr int kMostProductsInARow = 2048;

// Ways to take what one tap adds to a block's sums.
struct DepthwiseTap {
  static TALLOW_BARE_INLINE Eight Of(const float* x, const float* w, int) {
    return Eight::Load(w) * Eight::Load(x);
  }
};

struct ShortTap {
  static TALLOW_BARE_INLINE Eight Of(const float* x, const float* w, int count) {
    const float* const end = x + count;
    Eight total = Eight::Load(w) * *x++;
    while (x != end) total = total + Eight::Load(w += kFloatFilters) * *x++;
    return total;
  }
};

struct LongTap {
  static TALLOW_BARE_INLINE Eight Of(const float* x, const float* w, int count) {
    const int whole = count & -kDotLanes;
    Eight total = Eight::Zeros();
    for (int lane = 0; whole > 0 && lane < kDotLanes; ++lane) {
      const float* from = x + lane;
      const float* weights = w + lane * kFloatFilters;
      Eight sum = Eight::Load(weights) * *from;
      for (const float* last = from + whole - kDotLanes; from != last;)
        sum = sum + Eight::Load(weights += kDotLanes * kFloatFilters) * *(from += kDotLanes);
      total = total + sum;
    }
    for (int k = whole; k < count; ++k) total = total + Eight::Load(w + k * kFloatFilters) * x[k];
    return total;
  }
};

struct HalvedTap {
  static Eight Of(const float* x, const float* w, int count) {
    if (count <= kMostProductsInARow) return LongTap::Of(x, w, count);
    const int half = count / 2;
    return Of(x, w, half) + Of(x + half, w + half * kFloatFilters, count - half);
  }
};

template <typename Tap>
void ConvolveFloats(const FloatLayer& layer, const Images& images, int first_row, int end_row) {
  const Rows input = images.input;
  const Rows& residual = images.residual;
  const Window window = layer.window;
  const float low = layer.min;
  const float high = layer.max;
  for (int y = first_row; y < end_row; ++y) {
    float* out = images.output.Row<float>(y);
    const float* added = residual.base != nullptr ? residual.Row<float>(y) : nullptr;
    const int top = y * window.y.stride - window.y.before;
    for (int x = 0; x < window.x.output; ++x) {
      const int left = x * window.x.stride - window.x.before;
      const int end = left + window.x.kernel * window.x.dilation;
      const FloatBlock* block = layer.blocks;
      for (const float* const last = out + layer.filters; out != last;) {
        const int count = block->channels;
        const float* w = reinterpret_cast<const float*>(block + 1);
        float results[kFloatFilters];
        Eight sums = added != nullptr ? Eight::Load(added) : Eight::Zeros();
        for (int i = window.y.kernel, row = top; i > 0; --i, row += window.y.dilation) {
          const int width = IsWithin(row, window.y.input) ? window.x.input : 0;
          const float* pixels = width > 0 ? input.Row<float>(row) + block->first_channel : nullptr;
          for (int column = left; column < end; column += window.x.dilation) {
            if (IsWithin(column, width))
              sums = sums + Tap::Of(pixels + column * window.channels, w, count);
            w += count * kFloatFilters;
          }
        }
        (sums + Eight::Load(block->biases)).Save(results);
        for (int f = 0; f < block->filters; ++f) *out++ = Clamped(results[f], low, high);
        if (added != nullptr) added += block->filters;
        block = reinterpret_cast<const FloatBlock*>(w);
      }
    }
  }
}

}  // namespace tallow_bare
