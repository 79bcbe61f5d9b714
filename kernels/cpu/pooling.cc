// Pooling, on vectors of channels or of neighbouring pixels.
#include "kernels/portable/pooling.h"

#include <utility>

#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/tasks.h"
#include "kernels/portable/arithmetic.h"

#ifndef TALLOW_SIMD_POOLING_SHARED
#define TALLOW_SIMD_POOLING_SHARED
namespace tallow::simd {

// The floats that pixels which go together should fill.
inline constexpr int64_t kPooledRun = 512;

}  // namespace tallow::simd
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/pooling.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/bundle-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

constexpr int kAtOnce = 32;

// Folds some of a window's pixels into the output, which already holds the others unless
// `is_first`.
template <bool kMax>
HWY_INLINE void FoldPixels(const float* const* pixels, int64_t shift, int count, int64_t channels,
                           bool is_first, float divisor, float* output) {
  if (channels < 4 || count == 0) {
    for (int64_t c = 0; c < channels; ++c) {
      float total = is_first ? (kMax ? -INFINITY : 0) : output[c];
      for (int i = 0; i < count; ++i)
        total = kMax ? ops::Larger(pixels[i][shift + c], total) : total + pixels[i][shift + c];
      output[c] = kMax ? total : total / divisor;
    }
    return;
  }
  // Several vectors at once, as each step waits for the one before.
  ForEachBundle(channels, [&](int64_t c, auto lanes) TALLOW_LAMBDA {
    auto total = lanes.Load(is_first ? pixels[0] + shift + c : output + c);
    auto nans = NanMask(total);
    for (int i = is_first ? 1 : 0; i < count; ++i) {
      const auto value = lanes.Load(pixels[i] + shift + c);
      total = kMax ? ClampMin(total, value) : Plus(total, value);
      if (kMax) nans = Or(nans, NanMask(value));
    }
    lanes.Store(kMax ? Or(total, nans) : Div(total, Splat(divisor)), output + c);
  });
}

// How many pixels from this one on have windows of one shape.
HWY_INLINE int64_t RunOfPixels(const ops::WindowAxis& axis, int64_t x) {
  const int64_t room = axis.input + axis.before - axis.extent() - x * axis.stride;
  if (axis.kernel == 0 || x * axis.stride < axis.before || room < 0) return 1;
  return std::min(room / axis.stride + 1, axis.output - x);
}

// A window that is folded at once may be repeated for the pixels after it. A long sum moves into
// `totals` after each run of pixels, so that it keeps its digits.
template <bool kMax>
void PoolPatch(const ops::Patch& patch, int64_t rule, const float* image, int64_t stride,
               int64_t channels, int64_t repeats, double* totals, float* output) {
  constexpr int64_t kRun = 4 * int64_t{kAtOnce};
  const float* pixels[kAtOnce];
  int waiting = 0;
  int64_t folded = 0;
  const auto begins = [&] { return kMax ? folded == 0 : folded % kRun == 0; };
  patch.ForEachPixel([&](int64_t pixel) HWY_ATTR {
    if (waiting == kAtOnce) {
      FoldPixels<kMax>(pixels, 0, waiting, channels, begins(), 1, output);
      folded += std::exchange(waiting, 0);
      if (!kMax && folded % kRun == 0) {
        for (int64_t c = 0; c < channels; ++c)
          totals[c] = (folded > kRun ? totals[c] : 0) + output[c];
      }
    }
    pixels[waiting++] = image + pixel * stride;
  });
  const float divisor = patch.Divisor<float>(rule, folded + waiting);
  for (int64_t i = 0; i < repeats; ++i)
    FoldPixels<kMax>(pixels, i * patch.window.axes[2].stride * stride, waiting, channels, begins(),
                     divisor, output + i * channels);
  for (int64_t c = 0; !kMax && folded >= kRun && c < channels; ++c)
    output[c] += static_cast<float>(totals[c] / divisor);
}

void Pool(const KernelContext& call, Share lines, double* totals) {
  const ops::Window window(call);
  const int64_t rule = ops::Decode<ops::PoolAttrs>(call).divisor;
  const int64_t channels = call.output().shape.back();
  const auto& [z_axis, y_axis, x_axis] = window.axes;
  const int64_t width = x_axis.output;
  const bool is_small =
      z_axis.kernel == 1 && y_axis.kernel > 0 && y_axis.kernel * x_axis.kernel <= kAtOnce;
  const auto pool = call.op == &ops::kMaxPool ? PoolPatch<true> : PoolPatch<false>;
  for (int64_t line = lines.first; line < lines.end(); ++line) {
    int64_t position[3];
    const float* image = call.input(0).as<float>() +
                         window.Locate(line * width, position) * window.input_pixels() * channels;
    while (position[2] < width && !call.IsCancelled()) {
      // Neighbours that are one pixel apart count as one pixel of many channels.
      const int64_t run = RunOfPixels(x_axis, position[2]);
      const int64_t joined = x_axis.stride == 1 ? std::min(run, DivideUp(kPooledRun, channels)) : 1;
      const int64_t repeats = x_axis.stride > 1 && is_small ? run : 1;
      pool(ops::Patch(window, position), rule, image, channels, joined * channels, repeats, totals,
           call.output().as<float>() + (line * width + position[2]) * channels);
      position[2] += joined * repeats;
    }
  }
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(Pool);

int64_t TotalsPerThread(const KernelContext& call) {
  return call.op == &ops::kAveragePool ? kPooledRun + call.output().shape.back() : 0;
}

bool Accepts(const KernelContext& call) {
  if (call.output_count() > 1) return false;
  call.ReserveScratch(call.thread_count() * TotalsPerThread(call) * sizeof(double));
  return true;
}

Status Run(const KernelContext& call) {
  const Shape& shape = call.output().shape;
  const int64_t lines = shape.Count(0, shape.rank - 2);
  InShares(call, lines, call.input(0).count() / lines, [&](int thread, Share share) {
    HWY_DYNAMIC_DISPATCH(Pool)(call, share,
                               call.scratch<double>() + thread * TotalsPerThread(call));
  });
  return {};
}

constexpr const Operator* kOperators[] = {&ops::kMaxPool, &ops::kAveragePool};

}  // namespace

const FastKernel kPool = {"pool", kOperators, Accepts, Run};

}  // namespace tallow::simd
#endif
