// A panel of two vectors of channels. A Tap is made from one tap's weights, and has
// Add(input, sums).
#if defined(TALLOW_UKERNELS_INT8_DEPTHWISE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TALLOW_UKERNELS_INT8_DEPTHWISE_INL_H
#undef TALLOW_UKERNELS_INT8_DEPTHWISE_INL_H
#else
#define TALLOW_UKERNELS_INT8_DEPTHWISE_INL_H
#endif

#include <cstring>

#include "kernels/cpu/integers-inl.h"
#include "kernels/cpu/ukernels/microkernels.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

template <typename Tap, typename Store>
HWY_INLINE void ConvolveAny(const DepthwisePanel& panel, const int8_t* padding,
                            const Store& store) {
  const auto [z_axis, y_axis, x_axis] = panel.layer.window.axes;
  int8_t last[kVectorPair] = {};  // a whole panel would reach past the input's end
  for (int64_t line = panel.first_line; line < panel.end_line; ++line) {
    const int8_t* image = panel.Pixel(line, 0, 0);
    for (int64_t x = 0; x < x_axis.output; ++x) {
      VI sums[2] = {hn::Zero(DI()), hn::Zero(DI())};
      const int32_t* weights = panel.weights;
      for (int64_t j = 0; j < y_axis.kernel; ++j) {
        const int64_t row = y_axis.Source(false, line % y_axis.output, j);
        for (int64_t i = 0; i < x_axis.kernel; ++i, weights += kVectorPair) {
          const int64_t column = x_axis.Source(false, x, i);
          const int8_t* input = row < 0 || column < 0
                                    ? padding
                                    : image + (row * x_axis.input + column) * panel.layer.filters;
          if (panel.channels < kVectorPair)
            input = static_cast<int8_t*>(std::memcpy(last, input, panel.channels));
          Tap(weights).Add(input, sums);
        }
      }
      store(sums[0], sums[1], line * x_axis.output + x);
    }
  }
}

// For a square kernel and a whole panel.
template <typename Tap, int kSide, typename Store>
HWY_INLINE void ConvolveSquare(const DepthwisePanel& panel, const int8_t* padding,
                               const Store& store) {
  const ops::WindowAxis y_axis = panel.layer.window.axes[1];
  const ops::WindowAxis x_axis = panel.layer.window.axes[2];
  const int64_t width = x_axis.input * panel.layer.filters;
  const int64_t across = x_axis.dilation * panel.layer.filters;
  const int64_t step = x_axis.stride * panel.layer.filters;
  const int64_t reach = width - (kSide - 1) * across;
  Tap taps[kSide * kSide];
  Unrolled<kSide * kSide>([&](int i)
                              TALLOW_LAMBDA { taps[i] = Tap(panel.weights + i * kVectorPair); });
  for (int64_t line = panel.first_line; line < panel.end_line; ++line) {
    const int8_t* rows[kSide];
    bool is_inner = true;
    Unrolled<kSide>([&](int j) TALLOW_LAMBDA {
      const int64_t row = y_axis.Source(false, line % y_axis.output, j);
      rows[j] = row >= 0 ? panel.Pixel(line, row, 0) : nullptr;
      is_inner &= row >= 0;
    });
    int64_t left = -x_axis.before * panel.layer.filters;
    for (int64_t pixel = line * x_axis.output, end = pixel + x_axis.output; pixel < end;
         ++pixel, left += step) {
      VI sums[2] = {hn::Zero(DI()), hn::Zero(DI())};
      if (HWY_LIKELY(is_inner && left >= 0 && left < reach)) {
        Unrolled<kSide * kSide>([&](int i) TALLOW_LAMBDA {
          taps[i].Add(rows[i / kSide] + (left + i % kSide * across), sums);
        });
      } else {
        Unrolled<kSide * kSide>([&](int i) TALLOW_LAMBDA {
          const int64_t at = left + i % kSide * across;
          const bool is_inside = rows[i / kSide] != nullptr &&
                                 static_cast<uint64_t>(at) < static_cast<uint64_t>(width);
          taps[i].Add(is_inside ? rows[i / kSide] + at : padding, sums);
        });
      }
      store(sums[0], sums[1], pixel);
    }
  }
}

template <typename Tap>
void ConvolvePanel(const DepthwisePanel& shared) {
  const DepthwisePanel panel = shared;  // the stores below could otherwise change it
  const auto& [z_axis, y_axis, x_axis] = panel.layer.window.axes;
  const int64_t side =
      y_axis.kernel == x_axis.kernel && panel.channels >= kVectorPair ? y_axis.kernel : 0;
  int8_t padding[kVectorPair];
  std::memset(padding, panel.layer.attrs.input_zero_point, sizeof(padding));
  WithPanelStore(panel.output, panel.layer, panel.requantization, panel.first_channel,
                 panel.channels, [&](const auto& store) TALLOW_LAMBDA {
                   if (side == 3) return ConvolveSquare<Tap, 3>(panel, padding, store);
                   if (side == 5) return ConvolveSquare<Tap, 5>(panel, padding, store);
                   ConvolveAny<Tap>(panel, padding, store);
                 });
}

template <typename Tap>
constexpr DepthwiseKernel DepthwiseRow(const char* name) {
  return {{name, kTargetNeeds}, kVectorPair, ConvolvePanel<Tap>};
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
