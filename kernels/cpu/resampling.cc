// Pooling and resizing, on vectors of channels.
#include <utility>

#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/tasks.h"
#include "kernels/portable/pooling.h"
#include "kernels/portable/resize.h"
#include "kernels/portable/shapes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/resampling.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

// Folds some of a window's pixels into the output, which already holds the others unless
// `is_first`.
template <bool kMax>
HWY_INLINE void FoldPixels(const float* const* pixels, int count, int64_t channels, bool is_first,
                           float divisor, float* output) {
  ForEachVector(channels, [&](int64_t c, auto lanes) TALLOW_LAMBDA {
    V total = is_first ? Splat(kMax ? -INFINITY : 0) : lanes.Load(output + c);
    auto is_nan = hn::MaskFalse(D());
    for (int i = 0; i < count; ++i) {
      const V value = lanes.Load(pixels[i] + c);
      total = kMax ? AtLeast(total, value) : hn::Add(total, value);
      is_nan = hn::Or(is_nan, hn::IsNaN(value));
    }
    lanes.Store(kMax ? hn::IfThenElse(is_nan, Splat(NAN), total) : hn::Div(total, Splat(divisor)),
                output + c);
  });
}

// A long sum moves into `totals` after each run of pixels, so that it keeps its digits.
template <bool kMax>
void PoolLines(const KernelContext& call, Share lines, double* totals) {
  constexpr int kAtOnce = 32;
  constexpr int64_t kRun = 4 * int64_t{kAtOnce};
  const ops::Window window(call);
  const int64_t rule = ops::Decode<ops::PoolAttrs>(call).divisor;
  const int64_t channels = call.output().shape.back();
  const int64_t width = window.axes[2].output;
  for (int64_t line = lines.first; line < lines.end(); ++line) {
    int64_t position[3];
    const float* image = call.input(0).as<float>() +
                         window.Locate(line * width, position) * window.input_pixels() * channels;
    for (; position[2] < width; ++position[2]) {
      const ops::Patch patch(window, position);
      float* output = call.output().as<float>() + (line * width + position[2]) * channels;
      const float* pixels[kAtOnce];
      int waiting = 0;
      int64_t folded = 0;
      const auto begins = [&] { return kMax ? folded == 0 : folded % kRun == 0; };
      patch.ForEachPixel([&](int64_t pixel) HWY_ATTR {
        if (waiting == kAtOnce) {
          FoldPixels<kMax>(pixels, waiting, channels, begins(), 1, output);
          folded += std::exchange(waiting, 0);
          if (!kMax && folded % kRun == 0) {
            for (int64_t c = 0; c < channels; ++c)
              totals[c] = (folded > kRun ? totals[c] : 0) + output[c];
          }
        }
        pixels[waiting++] = image + pixel * channels;
      });
      const float divisor = patch.Divisor<float>(rule, folded + waiting);
      FoldPixels<kMax>(pixels, waiting, channels, begins(), divisor, output);
      for (int64_t c = 0; !kMax && folded >= kRun && c < channels; ++c)
        output[c] += static_cast<float>(totals[c] / divisor);
    }
  }
}

void Pool(const KernelContext& call, Share lines, double* totals) {
  (call.op == &ops::kMaxPool ? PoolLines<true> : PoolLines<false>)(call, lines, totals);
}

// The share is of the output's positions, in all lanes.
void Resize(const KernelContext& call, Share rows, float* weights) {
  const int64_t inner = ops::Lanes(call.input(0).shape, ops::AxisOf(call)).inner;
  ops::Resampler<float> taps(call, weights);
  for (int64_t row = rows.first; row < rows.end(); ++row) {
    taps.Aim(row % taps.output);
    const float* input = call.input(0).as<float>() + row / taps.output * taps.input * inner;
    float* output = call.output().as<float>() + row * inner;
    if (taps.count == 0) std::fill_n(output, inner, 0.0F);
    for (int64_t tap = 0; tap < taps.count; ++tap) {
      const float* source = input + taps.Source(tap) * inner;
      const V weight = Splat(weights[tap]);
      ForEachVector(inner, [&](int64_t i, auto lanes) TALLOW_LAMBDA {
        lanes.Store(hn::MulAdd(weight, lanes.Load(source + i),
                               tap > 0 ? lanes.Load(output + i) : hn::Zero(D())),
                    output + i);
      });
    }
  }
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(Pool);
HWY_EXPORT(Resize);

bool AcceptsPool(const KernelContext& call) {
  if (call.output_count() > 1) return false;
  if (call.op == &ops::kAveragePool)
    call.ReserveScratch(call.thread_count() * call.output().shape.back() * sizeof(double));
  return true;
}

Status RunPool(const KernelContext& call) {
  const Shape& shape = call.output().shape;
  const int64_t lines = shape.Count(0, shape.rank - 2);
  InShares(call, lines, call.input(0).count() / lines, [&](int thread, Share share) {
    const bool averages = call.op == &ops::kAveragePool;
    HWY_DYNAMIC_DISPATCH(Pool)(call, share,
                               averages ? call.scratch<double>() + thread * shape.back() : nullptr);
  });
  return {};
}

int64_t WeightsPerThread(const KernelContext& call) {
  return WholeLines(call.input(0).shape[ops::AxisOf(call)] + ops::kCubicTaps);
}

bool AcceptsResize(const KernelContext& call) {
  if (ops::Lanes(call.input(0).shape, ops::AxisOf(call)).inner < 8) return false;
  call.ReserveScratch(call.thread_count() * WeightsPerThread(call) * sizeof(float));
  return true;
}

Status RunResize(const KernelContext& call) {
  const ops::Lanes lanes(call.output().shape, ops::AxisOf(call));
  InShares(call, lanes.outer * lanes.length, lanes.inner, [&](int thread, Share rows) {
    HWY_DYNAMIC_DISPATCH(Resize)(call, rows,
                                 call.scratch<float>() + thread * WeightsPerThread(call));
  });
  return {};
}

constexpr const Operator* kPoolOperators[] = {&ops::kMaxPool, &ops::kAveragePool};
constexpr const Operator* kResizeOperators[] = {&ops::kResize};

}  // namespace

const FastKernel kPool = {"pool", kPoolOperators, AcceptsPool, RunPool};
const FastKernel kResize = {"resize", kResizeOperators, AcceptsResize, RunResize};

}  // namespace tallow::simd
#endif
