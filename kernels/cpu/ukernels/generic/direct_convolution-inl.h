// A few pixels of a line go together, so that each input is loaded once for all the windows that
// hold it. If Loads::kSteps, Loads::Next<kDepthwise>(from, at, step) loads a whole vector and moves
// on.
#if defined(TALLOW_UKERNELS_DIRECT_CONVOLUTION_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TALLOW_UKERNELS_DIRECT_CONVOLUTION_INL_H
#undef TALLOW_UKERNELS_DIRECT_CONVOLUTION_INL_H
#else
#define TALLOW_UKERNELS_DIRECT_CONVOLUTION_INL_H
#endif

#include "kernels/cpu/tasks.h"
#include "kernels/cpu/ukernels/microkernels.h"
#include "kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

// Divides the sides of the usual feature maps, and leaves registers for seven weights.
constexpr int kPixels = 7;

// Up to kPixels of a line. With dilation they lie that far apart, so that their windows still meet.
struct Pixels {
  int64_t first;
  int64_t count;
  int64_t spacing;
  uint32_t inside;  // a bit for each input column under them that is no padding
};

// What a vector of filters reads at a time: one channel, one for each filter, or one for each
// group.
enum class Reading : uint8_t { kOneChannel, kOwnChannels, kGroupChannels };

// Spreads one channel of each group over the lanes of the group's filters.
template <typename Lanes>
struct GroupLanes : Lanes {
  HWY_INLINE V Spread(const float* at) const {
    return hn::TableLookupLanes(inputs.Load(at), indices);
  }

  Lanes inputs;
  decltype(hn::IndicesFromVec(D(), hn::Zero(hn::RebindToSigned<D>()))) indices;
};

// With kTaps of 0, the window may be any.
template <typename Loads, int kTaps, int kStride, Reading kReading>
struct Convolver {
  static constexpr bool kDepthwise = kReading == Reading::kOwnChannels;

  template <typename Lanes>
  static HWY_INLINE V Input(Lanes lanes, const float* at) {
    if constexpr (kReading == Reading::kGroupChannels) return lanes.Spread(at);
    return kDepthwise ? lanes.Load(at) : Splat(*at);
  }

  template <typename Lanes>
  static HWY_INLINE V InputAndStep(Lanes lanes, uintptr_t& at, uintptr_t step) {
    const auto* from = reinterpret_cast<const float*>(at);  // NOLINT(performance-no-int-to-ptr)
    if constexpr (Loads::kSteps && std::is_same_v<Lanes, WholeVector>)
      return Loads::template Next<kDepthwise>(from, at, step);
    at += step;
    return Input(lanes, from);
  }

  template <bool kInterior, typename Lanes>
  static HWY_INLINE void AddTaps(const ops::WindowAxis& axis, const Pixels& pixels,
                                 const float* line, int64_t channels, const float* weights,
                                 int64_t tap_step, Lanes lanes, V (&sums)[kPixels]) {
    if constexpr (kTaps == 0) {
      const int64_t start = pixels.first * axis.stride - axis.before;
      if (start >= 0 && start + (pixels.count - 1) * axis.stride + axis.extent() <= axis.input) {
        // The sums past the last pixel repeat its own, and are not stored.
        int64_t offsets[kPixels];
        Unrolled<kPixels>([&](int p) TALLOW_LAMBDA {
          offsets[p] = std::min<int64_t>(p, pixels.count - 1) * axis.stride * channels;
        });
        for (int64_t tap = 0; tap < axis.kernel; ++tap) {
          const V weight = lanes.Load(weights + tap * tap_step);
          const float* first = line + (start + tap * axis.dilation) * channels;
          Unrolled<kPixels>([&](int p) TALLOW_LAMBDA {
            AddProduct(Input(lanes, first + offsets[p]), weight, sums[p]);
          });
        }
        return;
      }
      for (int64_t tap = 0; tap < axis.kernel; ++tap) {
        const V weight = lanes.Load(weights + tap * tap_step);
        Unrolled<kPixels>([&](int p) TALLOW_LAMBDA {
          const int64_t source = p < pixels.count ? axis.Source(false, pixels.first + p, tap) : -1;
          if (source >= 0) AddProduct(Input(lanes, line + source * channels), weight, sums[p]);
        });
      }
    } else {
      V taps[kTaps];
      Unrolled<kTaps>([&](int tap)
                          TALLOW_LAMBDA { taps[tap] = lanes.Load(weights + tap * tap_step); });
      // An integer, as it may begin before the line.
      uintptr_t at = reinterpret_cast<uintptr_t>(line) +
                     (pixels.first * kStride - axis.before) * channels * sizeof(float);
      const uintptr_t step = pixels.spacing * channels * sizeof(float);
      uint32_t inside = pixels.inside;
      Unrolled<(kPixels - 1) * kStride + kTaps>([&](int i) TALLOW_LAMBDA {
        // As Opaque, for both at once, so that each column's test waits for its address.
        asm("" : "+r"(at), "+r"(inside));
        if (!kInterior && (inside >> i & 1) == 0) {
          at += step;
          return;
        }
        const V value = InputAndStep(lanes, at, step);
        Unrolled<kTaps>([&](int tap) TALLOW_LAMBDA {
          const int p = (i - tap) / kStride;
          if (i >= tap && (i - tap) % kStride == 0 && p < kPixels)
            AddProduct(value, taps[tap], sums[p]);
        });
      });
    }
  }

  template <bool kInterior>
  static HWY_NOINLINE void ConvolvePixels(const OutputLine& shared_line,
                                          const Pixels& shared_pixels) {
    // The stores below could otherwise change these.
    const OutputLine line = shared_line;
    const Pixels pixels = shared_pixels;
    const ops::WindowAxis axis = line.axis;
    const float min = line.layer.min;
    const float max = line.layer.max;
    const float* bias = line.layer.bias;
    const float* residual = line.layer.addend.At(pixels.first, 0).data;
    float* output = line.layer.c.At(pixels.first, 0).data;
    const int64_t filters = line.layer.columns;
    const int64_t depth = kDepthwise ? 1 : line.depth;
    const int64_t group_filters = kDepthwise ? 1 : filters / (line.channels / depth);
    const bool clamps = min != -INFINITY || max != INFINITY;
    const hn::RebindToSigned<D> words;
    [[maybe_unused]] const auto group_starts = hn::Mul(
        hn::ShiftRightSame(hn::Iota(words, 0),
                           static_cast<int>(hwy::Num0BitsBelowLS1Bit_Nonzero64(group_filters))),
        hn::Set(words, static_cast<int32_t>(depth)));
    const auto convolve = [&](int64_t filter, int64_t channel, auto lanes) TALLOW_LAMBDA {
      V sums[kPixels];
      const V start = bias != nullptr ? lanes.Load(bias + filter) : hn::Zero(D());
      Unrolled<kPixels>([&](int p) TALLOW_LAMBDA { sums[p] = start; });
      const float* input = line.input;
      for (int64_t j = 0; j < line.kernel_lines; ++j) {
        if (j > 0) input = j == line.ring_lines ? line.ring_start : input + line.input_step;
        for (int64_t c = 0; c < depth; ++c) {
          const float* weights = line.weights + (j * axis.kernel * depth + c) * filters + filter;
          if constexpr (kReading == Reading::kGroupChannels)
            lanes.indices = hn::IndicesFromVec(
                D(), hn::Add(group_starts, hn::Set(words, static_cast<int32_t>(c))));
          AddTaps<kInterior>(axis, pixels,
                             input + channel + (kReading == Reading::kOneChannel ? c : 0),
                             line.channels, weights, depth * filters, lanes, sums);
        }
      }
      const auto for_each_pixel = [&](const auto& visit) TALLOW_LAMBDA {
        Unrolled<kPixels>([&](int p) TALLOW_LAMBDA {
          if (kInterior || p < pixels.count) visit(sums[p], p * pixels.spacing * filters + filter);
        });
      };
      if (residual != nullptr) {
        for_each_pixel([&](V& sum, int64_t at)
                           TALLOW_LAMBDA { sum = hn::Add(sum, lanes.Load(residual + at)); });
      }
      if (clamps)
        for_each_pixel([&](V& sum, int64_t) TALLOW_LAMBDA { sum = Clamped(sum, min, max); });
      for_each_pixel([&](V sum, int64_t at) TALLOW_LAMBDA { lanes.Store(sum, output + at); });
    };
    if constexpr (kDepthwise) {
      ForEachVector(filters, [&](int64_t i, auto lanes) TALLOW_LAMBDA { convolve(i, i, lanes); });
    } else if constexpr (kReading == Reading::kGroupChannels) {
      for (int64_t filter = 0, channel = 0; filter < filters;
           filter += kLanes, channel += kLanes / group_filters * depth) {
        const auto rest = [](int64_t count) {
          return PartVector{static_cast<size_t>(std::min(count, kLanes))};
        };
        if (channel + kLanes <= line.channels) {
          convolve(filter, channel, GroupLanes<WholeVector>());
        } else {
          convolve(
              filter, channel,
              GroupLanes<PartVector>{rest(filters - filter), rest(line.channels - channel), {}});
        }
      }
    } else {
      for (int64_t filter = 0, channel = 0; filter < filters; channel += depth) {
        for (const int64_t end = filter + group_filters; filter < end; filter += kLanes)
          convolve(filter, channel, WholeVector());
      }
    }
  }

  static void Convolve(const OutputLine& line) {
    constexpr int64_t kColumns = (kPixels - 1) * kStride + kTaps;
    const ops::WindowAxis& axis = line.axis;
    const int64_t spacing = kTaps != 0 ? axis.dilation : 1;
    // How many of the positions 0, spacing, ... lie below the limit.
    const auto below = [&](int64_t limit, int64_t most) {
      return std::clamp<int64_t>(spacing == 1 ? limit : DivideUp(limit, spacing), 0, most);
    };
    for (int64_t phase = 0; phase < std::min(spacing, axis.output); ++phase) {
      for (int64_t x = phase; x < axis.output; x += kPixels * spacing) {
        const int64_t start = x * kStride - axis.before;
        const uint32_t inside =
            (1U << below(axis.input - start, kColumns)) - (1U << below(-start, kColumns));
        const Pixels pixels = {x, below(axis.output - x, kPixels), spacing, inside};
        const bool is_interior =
            kTaps != 0 && inside == (1U << kColumns) - 1 && pixels.count == kPixels;
        (is_interior ? ConvolvePixels<kTaps != 0> : ConvolvePixels<false>)(line, pixels);
      }
    }
  }
};

template <typename Loads, Reading kReading>
void Convolve(const OutputLine& line) {
  const ops::WindowAxis& axis = line.axis;
  const bool skips = axis.stride == 2 && axis.dilation == 1;
  switch (axis.stride == 1 || skips ? axis.kernel : 0) {
    case 3:
      return (skips ? Convolver<Loads, 3, 2, kReading>::Convolve
                    : Convolver<Loads, 3, 1, kReading>::Convolve)(line);
    case 5:
      return (skips ? Convolver<Loads, 5, 2, kReading>::Convolve
                    : Convolver<Loads, 5, 1, kReading>::Convolve)(line);
    case 7:
      return (skips ? Convolver<Loads, 7, 2, kReading>::Convolve
                    : Convolver<Loads, 7, 1, kReading>::Convolve)(line);
    default:
      return Convolver<Loads, 0, 1, kReading>::Convolve(line);
  }
}

template <typename Loads>
void ConvolveNarrowGroups(const OutputLine& line) {
  (line.axis.stride == 2 ? Convolver<Loads, 3, 2, Reading::kGroupChannels>::Convolve
                         : Convolver<Loads, 3, 1, Reading::kGroupChannels>::Convolve)(line);
}

template <typename Loads>
constexpr DirectKernel DirectRow(const char* name) {
  return {{name, kTargetNeeds},
          kLanes,
          Convolve<Loads, Reading::kOneChannel>,
          Convolve<Loads, Reading::kOwnChannels>,
          ConvolveNarrowGroups<Loads>};
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
