// The tiles of depthwise.S, and the generic ones with loads that step, which GCC does not use.
#include "kernels/cpu/ukernels/arm/assembly.h"
#include "kernels/cpu/ukernels/generic/direct_convolution-inl.h"

#if HWY_ARCH_ARM_A64
HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

struct SteppingLoads {
  static constexpr bool kSteps = true;

  template <bool kDepthwise>
  static HWY_INLINE V Next(const float* from, uintptr_t& at, uintptr_t step) {
    V value;
    if constexpr (kDepthwise) {
      asm("ld1 {%0.4s}, [%1], %2"
          : "=w"(value.raw), "+r"(at)
          : "r"(step), "m"(*reinterpret_cast<const float (*)[kLanes]>(from)));
    } else {
      asm("ld1r {%0.4s}, [%1], %2" : "=w"(value.raw), "+r"(at) : "r"(step), "m"(*from));
    }
    return value;
  }
};

constexpr int64_t kMostTaps = 81;

// Gives the end of the table, which has the taps from `first` to `end` of each line of the kernel.
HWY_INLINE DepthwiseArgs::Tap* ListTaps(const OutputLine& line, int64_t first, int64_t end,
                                        DepthwiseArgs::Tap* taps) {
  const float* input = line.input;
  for (int64_t j = 0; j < line.kernel_lines; ++j) {
    if (j > 0) input = j == line.ring_lines ? line.ring_start : input + line.input_step;
    for (int64_t tap = first; tap < end; ++tap) {
      *taps++ = {reinterpret_cast<uintptr_t>(input) + 4 * tap * line.axis.dilation * line.channels,
                 line.weights + (j * line.axis.kernel + tap) * line.channels};
    }
  }
  return taps;
}

// Pixels whose windows have the same taps within the input go together.
void ConvolveDepthwise(const OutputLine& line) {
  const ops::WindowAxis& axis = line.axis;
  const GemmArgs& layer = line.layer;
  if (line.channels < 16 || layer.addend.data != nullptr || layer.bias == nullptr ||
      line.kernel_lines == 0 || line.kernel_lines * axis.kernel > kMostTaps ||
      std::max(axis.before, axis.after) >= axis.extent() || axis.dilation > axis.input)
    return Convolve<SteppingLoads, Reading::kOwnChannels>(line);
  DepthwiseArgs::Tap taps[kMostTaps];
  const int64_t pixel_bytes = 4 * line.channels;
  DepthwiseArgs args = {taps, taps,       axis.stride * pixel_bytes, 0, nullptr, pixel_bytes,
                        0,    layer.bias, FloatBounds(layer)};
  const auto take = [&](int64_t x, int64_t tiles, void (*function)(const DepthwiseArgs&)) {
    args.place = (x * axis.stride - axis.before) * pixel_bytes;
    args.output = layer.c.data + x * line.channels;
    args.tiles = tiles;
    if (tiles > 0) function(args);
  };
  for (int64_t x = 0, count = 0; x < axis.output; x += count) {
    const int64_t start = x * axis.stride - axis.before;
    const int64_t first = start < 0 ? DivideUp(-start, axis.dilation) : 0;
    const int64_t end = std::min(DivideUp(axis.input - start, axis.dilation), axis.kernel);
    int64_t room = axis.input - start - (end - 1) * axis.dilation;
    if (first > 0) room = std::min(room, -start - (first - 1) * axis.dilation);
    count = std::min(DivideUp(room, axis.stride), axis.output - x);
    args.taps_end = ListTaps(line, first, end, taps);
    take(x, count / 4, tlw_depthwise_float_4);
    take(x + count / 4 * 4, count % 4, tlw_depthwise_float_1);
  }
}

extern constexpr DirectKernel kDirect = {{"f32_direct_neon", 0},
                                         kLanes,
                                         Convolve<SteppingLoads, Reading::kOneChannel>,
                                         ConvolveDepthwise,
                                         ConvolveNarrowGroups<SteppingLoads>,
                                         false};

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
