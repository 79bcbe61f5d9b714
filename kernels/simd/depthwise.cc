// 2-D convolution with one filter for each channel. A few neighbouring pixels go together, so that
// each input is loaded once for all the windows on its line that hold it.
#include "kernels/simd/convolution.h"
#include "kernels/simd/elementwise.h"
#include "kernels/simd/fast_kernels.h"
#include "kernels/simd/tasks.h"
#include "kernels/simd/transpose.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/depthwise.cc"
#include "hwy/foreach_target.h"
#include "kernels/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

// Divides the sides of the usual feature maps, and leaves registers for seven weights.
constexpr int kPixels = 7;

// One line of the output, and the lines of the kernel that lie within the input.
struct OutputLine {
  const Product& layer;  // `b` is [tap, channel]
  const ops::WindowAxis& axis;
  int64_t channels;
  const float* input;  // under the first of those lines
  int64_t input_step;  // to the next
  int64_t ring_lines;  // after this many, the input starts again
  const float* ring_start;
  const float* weights;
  int64_t kernel_lines;
};

// With kTaps of 0, the window may be any. Bit i of `inside` says that input column i is no padding.
template <int kTaps, int kStride, bool kInterior, typename Lanes>
HWY_INLINE void AddKernelLine(const ops::WindowAxis& axis, const float* line, int64_t x,
                              int64_t pixels, uint32_t inside, const float* weights,
                              int64_t channels, Lanes lanes, V (&sums)[kPixels]) {
  if constexpr (kTaps == 0) {
    for (int64_t tap = 0; tap < axis.kernel; ++tap) {
      const V weight = lanes.Load(weights + tap * channels);
      HWY_UNROLL(7)
      for (int p = 0; p < kPixels; ++p) {
        const int64_t source = p < pixels ? axis.Source(false, x + p, tap) : -1;
        if (source >= 0)
          sums[p] = hn::MulAdd(lanes.Load(line + source * channels), weight, sums[p]);
      }
    }
  } else {
    V taps[kTaps];
    HWY_UNROLL(7)
    for (int tap = 0; tap < kTaps; ++tap) taps[tap] = lanes.Load(weights + tap * channels);
    int64_t at = (x * kStride - axis.before) * channels;
    HWY_UNROLL(32)
    for (int i = 0; i < (kPixels - 1) * kStride + kTaps; ++i, at += channels) {
      // Keeps the compiler from holding each column's address in a register of its own.
      asm("" : "+r"(at));
      if (!kInterior && (inside >> i & 1) == 0) continue;
      const V value = lanes.Load(line + at);
      HWY_UNROLL(7)
      for (int p = 0; p < kPixels; ++p) {
        const int tap = i - p * kStride;
        if (tap >= 0 && tap < kTaps) AddProduct(value, taps[tap], sums[p]);
      }
    }
  }
}

template <int kTaps, int kStride, bool kInterior>
HWY_NOINLINE void ConvolvePixels(const OutputLine& shared, int64_t x, uint32_t inside) {
  // The stores below could otherwise change these.
  const OutputLine line = shared;
  const ops::WindowAxis axis = line.axis;
  const float min = line.layer.min;
  const float max = line.layer.max;
  const float* bias = line.layer.bias;
  const float* residual = line.layer.addend.At(x, 0).data;
  float* output = line.layer.c.At(x, 0).data;
  const int64_t channels = line.channels;
  const int64_t pixels = kInterior ? kPixels : std::min<int64_t>(kPixels, axis.output - x);
  const bool clamps = min != -INFINITY || max != INFINITY;
  ForEachVector(channels, [&](int64_t c, auto lanes) TALLOW_LAMBDA {
    V sums[kPixels];
    const V start = bias != nullptr ? lanes.Load(bias + c) : hn::Zero(D());
    HWY_UNROLL(7)
    for (V& sum : sums) sum = start;
    const float* input = line.input;
    for (int64_t j = 0; j < line.kernel_lines; ++j) {
      if (j > 0) input = j == line.ring_lines ? line.ring_start : input + line.input_step;
      AddKernelLine<kTaps, kStride, kInterior>(axis, input + c, x, pixels, inside,
                                               line.weights + j * axis.kernel * channels + c,
                                               channels, lanes, sums);
    }
    const auto for_each_pixel = [&](const auto& visit) TALLOW_LAMBDA {
      HWY_UNROLL(7)
      for (int p = 0; p < kPixels; ++p) {
        if (p < pixels) visit(sums[p], p * channels + c);
      }
    };
    if (residual != nullptr) {
      for_each_pixel([&](V& sum, int64_t at)
                         TALLOW_LAMBDA { sum = hn::Add(sum, lanes.Load(residual + at)); });
    }
    if (clamps)
      for_each_pixel([&](V& sum, int64_t) TALLOW_LAMBDA { sum = Clamped(sum, min, max); });
    for_each_pixel([&](V sum, int64_t at) TALLOW_LAMBDA { lanes.Store(sum, output + at); });
  });
  Activate(line.layer.activation, output, channels, pixels, channels);
}

template <int kTaps, int kStride>
void ConvolveLine(const OutputLine& line) {
  constexpr int64_t kColumns = (kPixels - 1) * kStride + kTaps;
  for (int64_t x = 0; x < line.axis.output; x += kPixels) {
    const int64_t start = x * kStride - line.axis.before;
    const int64_t begin = std::clamp<int64_t>(-start, 0, kColumns);
    const int64_t end = std::clamp<int64_t>(line.axis.input - start, begin, kColumns);
    const bool is_interior =
        kTaps != 0 && end - begin == kColumns && x + kPixels <= line.axis.output;
    (is_interior ? ConvolvePixels<kTaps, kStride, kTaps != 0>
                 : ConvolvePixels<kTaps, kStride, false>)(line, x, (1U << end) - (1U << begin));
  }
}

void ConvolveAnyLine(const Product& layer, const ops::Window& window, ImageLines input, int64_t y) {
  const auto& [z_axis, y_axis, x_axis] = window.axes;
  const int64_t channels = layer.columns;
  void (*convolve)(const OutputLine&) = ConvolveLine<0, 1>;
  if (x_axis.dilation == 1 && x_axis.stride <= 2) {
    const bool skips = x_axis.stride == 2;
    if (x_axis.kernel == 3) convolve = skips ? ConvolveLine<3, 2> : ConvolveLine<3, 1>;
    if (x_axis.kernel == 5) convolve = skips ? ConvolveLine<5, 2> : ConvolveLine<5, 1>;
    if (x_axis.kernel == 7 && !skips) convolve = ConvolveLine<7, 1>;
  }
  const int64_t line_size = x_axis.input * channels;
  const int64_t top = y * y_axis.stride - y_axis.before;
  const int64_t end =
      std::min(DivideUp(std::max<int64_t>(y_axis.input - top, 0), y_axis.dilation), y_axis.kernel);
  const int64_t first = std::min(DivideUp(std::max<int64_t>(-top, 0), y_axis.dilation), end);
  const int64_t slot = first < end ? (top + first * y_axis.dilation) % input.count : 0;
  convolve({layer, x_axis, channels, input.data + slot * line_size, y_axis.dilation * line_size,
            input.count - slot, input.data, layer.b + first * x_axis.kernel * channels,
            end - first});
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(ConvolveAnyLine);

bool Accepts(const Call& call) {
  const Shape& weight = call.input(1).shape;
  return weight.rank == 4 && weight.back() == 1 && weight[0] == call.integer(0) &&
         call.input(0).count() > 0;
}

void PackTaps(const Call& call, void* packed) {
  const int64_t channels = call.integer(0);
  const int64_t taps = call.input(1).count() / channels;
  Transpose(call.input(1).as<float>(), taps, channels, taps, static_cast<float*>(packed), channels);
}

Status Run(const Call& call) {
  const Shape& shape = call.output().shape;
  const Shape& input = call.input(0).shape;
  const ops::Window window(call);
  const Product layer = Product::OfLayer(call);
  InShares(call, shape.Count(0, 2), 2 * shape.Count(2, 4), [&](int, Share lines) {
    for (int64_t i = lines.first; i < lines.end(); ++i) {
      const float* image = call.input(0).as<float>() + i / shape[1] * input.Count(1, 4);
      ConvolveDepthwise(layer.Block(i * shape[2], shape[2], 0, layer.columns), window,
                        {image, input[1]}, i % shape[1]);
    }
  });
  return {};
}

constexpr const Operator* kOperators[] = {&ops::kConvolution, &ops::kFusedConvolution};

}  // namespace

void ConvolveDepthwise(const Product& line, const ops::Window& window, ImageLines input,
                       int64_t y) {
  HWY_DYNAMIC_DISPATCH(ConvolveAnyLine)(line, window, input, y);
}

const FastKernel kDepthwise = {"depthwise",
                               kOperators,
                               Accepts,
                               Run,
                               [](const Call& call) { return PackedLayout{call.input(1).bytes()}; },
                               PackTaps};

}  // namespace tallow::simd
#endif
