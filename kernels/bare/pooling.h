// Pooling on int8 and float.
#pragma once

#include "kernels/bare/elements.h"

namespace tallow_bare {

struct Pool {
  Window window;
  int padded_height, padded_width;  // where the padding that an average counts ends
  int divisor;                      // or 0 for the pixels inside, or -1 for those with padding
  int ratio;
  int8_t input_zero_point, output_zero_point, min, max;
};

// The input positions under a window, on one axis.
struct Reach {
  Reach(const Axis& axis, int padded_end, int position)
      : begin(position * axis.stride - axis.before), step(axis.dilation) {
    end = Least(begin + (axis.kernel - 1) * step + 1, padded_end);
    padded_length = end - begin;
    end = Least(end, axis.input);
    while (begin < 0) begin += step;
  }

  int begin, step, end, padded_length;
};

// Takes a few channels at a time through the window. The method has the type of the elements and of
// their totals, and the functions Start, Add and Finish.
template <typename Method>
void PoolRows(const Pool& pool, const Images& images, int first_row, int end_row) {
  typedef typename Method::Element T;
  constexpr int kChannels = 32;
  const Window& window = pool.window;
  for (int y = first_row; y < end_row; ++y) {
    const Reach rows(window.y, pool.padded_height, y);
    T* out = images.output.Row<T>(y);
    for (int x = 0; x < window.x.output; ++x, out += window.channels) {
      const Reach columns(window.x, pool.padded_width, x);
      for (int c = 0; c < window.channels; c += kChannels) {
        const int width = Least(window.channels - c, kChannels);
        alignas(8) typename Method::Total totals[kChannels];
        Method::Start(totals, width);
        int count = 0;
        for (int j = rows.begin; j < rows.end; j += rows.step) {
          const T* row = images.input.Row<T>(j) + c;
          for (int i = columns.begin; i < columns.end; i += columns.step, ++count)
            Method::Add(totals, row + i * window.channels, width);
        }
        const int divisor = pool.divisor > 0    ? pool.divisor
                            : pool.divisor == 0 ? count
                                                : rows.padded_length * columns.padded_length;
        Method::Finish(pool, totals, count, divisor, out + c, width);
      }
    }
  }
}

struct LargestByte {
  typedef int8_t Element;
  typedef int8_t Total;

  static TALLOW_BARE_INLINE void Start(int8_t* totals, int width) {
    for (int c = 0; c < width; c += 4)
      StoreWord(__builtin_assume_aligned(totals + c, 4), 0x80808080U);
  }
  static TALLOW_BARE_INLINE void Add(int8_t* totals, const int8_t* from, int width) {
    int c = 0;
#if TALLOW_BARE_HELIUM
    for (; c < width; c += 16)
      vst1q_s8(totals + c, vmaxq_s8(vld1q_s8(totals + c), vld1q_z_s8(from + c, vctp8q(width - c))));
#elif TALLOW_BARE_DSP
    for (; c + 4 <= width; c += 4)
      StoreWord(totals + c, LargerBytes(LoadWord(totals + c), LoadWord(from + c)));
#endif
    for (; c < width; ++c) totals[c] = Most(totals[c], from[c]);
  }
  static TALLOW_BARE_INLINE void Finish(const Pool&, const int8_t* totals, int, int, int8_t* to,
                                        int width) {
    CopyBytes(to, totals, width);
  }
};

struct LargestFloat {
  typedef float Element;
  typedef float Total;

  static void Start(float* totals, int width) { Fill(totals, -__builtin_inff(), width); }
  static TALLOW_BARE_INLINE void Add(float* totals, const float* from, int width) {
    for (int c = 0; c < width; ++c) totals[c] = Larger(from[c], totals[c]);
  }
  static void Finish(const Pool&, const float* totals, int, int, float* to, int width) {
    CopyBytes(to, totals, 4 * width);
  }
};

// The ratio is positive, and the window's pixels times the divisor are below 2^23.
struct AverageByte {
  typedef int8_t Element;
  typedef int Total;

  static void Start(int* totals, int width) { Fill(totals, 0, width); }
  static TALLOW_BARE_INLINE void Add(int* totals, const int8_t* from, int width) {
#if TALLOW_BARE_HELIUM
    int32_t* lanes = reinterpret_cast<int32_t*>(totals);
    for (int c = 0; c < width; c += 4) {
      const int32x4_t x = vldrbq_z_s32(from + c, vctp32q(width - c));
      vst1q_s32(lanes + c, vaddq_s32(vld1q_s32(lanes + c), x));
    }
#else
    for (int c = 0; c < width; ++c) totals[c] += from[c];
#endif
  }
  static void Finish(const Pool& pool, const int* totals, int count, int divisor, int8_t* to,
                     int width) {
    divisor = Most(divisor, 1);
    // So no division has 64 bits.
    const int whole = pool.ratio / divisor;
    const int rest = pool.ratio % divisor;
    for (int c = 0; c < width; ++c) {
      const int sum = totals[c] - count * pool.input_zero_point;
      const int64_t fixed = static_cast<int64_t>(sum) * whole + sum * rest / divisor;
      const int level = static_cast<int>((fixed + (1 << 23)) >> 24) + pool.output_zero_point;
      to[c] = static_cast<int8_t>(Clamped<int>(level, pool.min, pool.max));
    }
  }
};

struct AverageFloat {
  typedef float Element;
  typedef double Total;

  static void Start(double* totals, int width) { Fill(totals, 0.0, width); }
  static void Add(double* totals, const float* from, int width) {
    for (int c = 0; c < width; ++c) totals[c] += from[c];
  }
  static void Finish(const Pool&, const double* totals, int, int divisor, float* to, int width) {
    for (int c = 0; c < width; ++c)
      to[c] = static_cast<float>(totals[c]) / static_cast<float>(divisor);
  }
};

}  // namespace tallow_bare
