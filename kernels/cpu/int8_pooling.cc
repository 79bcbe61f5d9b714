// The largest and the average of windows of int8.
#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/tasks.h"
#include "kernels/portable/pooling.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/int8_pooling.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/integers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

void TakeLargest(const KernelContext& call, Share lines) {
  constexpr int64_t kBytes = 4 * kLanes;
  const ops::Window window(call);
  const int64_t channels = call.output().shape.back();
  const int64_t width = window.axes[2].output;
  for (int64_t line = lines.first; line < lines.end(); ++line) {
    int64_t position[3];
    const int8_t* image = call.input(0).as<int8_t>() +
                          window.Locate(line * width, position) * window.input_pixels() * channels;
    for (; position[2] < width; ++position[2]) {
      const ops::Patch patch(window, position);
      for (int64_t c = 0; c < channels; c += kBytes) {
        auto best = hn::Set(DB(), INT8_MIN);
        patch.ForEachPixel([&](int64_t pixel) HWY_ATTR {
          const int8_t* from = image + pixel * channels + c;
          best = hn::Max(best, c + kBytes <= channels ? hn::LoadU(DB(), from)
                                                      : hn::LoadN(DB(), from, channels - c));
        });
        hn::StoreN(best, DB(),
                   call.output().as<int8_t>() + (line * width + position[2]) * channels + c,
                   channels - c);
      }
    }
  }
}

void Average(const KernelContext& call, Share pixels) {
  constexpr int kVectors = 4;
  const auto attrs = ops::Decode<ops::QuantizedPoolAttrs>(call);
  const ops::Window window(call);
  const int64_t stride = call.output().shape.back();
  const Rounder rounder(attrs.range);
  for (int64_t pixel = pixels.first; pixel < pixels.end(); ++pixel) {
    int64_t position[3];
    const int8_t* image = call.input(0).as<int8_t>() +
                          window.Locate(pixel, position) * window.input_pixels() * stride;
    const ops::Patch patch(window, position);
    for (int64_t c = 0; c < stride; c += kVectors * kLanes) {
      const int64_t width = std::min(kVectors * kLanes, stride - c);
      VI sums[kVectors];
      Unrolled<kVectors>([&](int v) TALLOW_LAMBDA { sums[v] = hn::Zero(DI()); });
      int64_t count = 0;
      for (int64_t k = patch.z.begin; k < patch.z.end; k += patch.z.step) {
        for (int64_t j = patch.y.begin; j < patch.y.end; j += patch.y.step) {
          const int8_t* line =
              image + (k * window.axes[1].input + j) * window.axes[2].input * stride + c;
          for (int64_t i = patch.x.begin; i < patch.x.end; i += patch.x.step, ++count) {
            Unrolled<kVectors>([&](int v) TALLOW_LAMBDA {
              if (v * kLanes < width)
                sums[v] =
                    hn::Add(sums[v], LoadBytes(line + i * stride + v * kLanes, width - v * kLanes));
            });
          }
        }
      }
      const auto divisor = static_cast<float>(
          std::max<int64_t>(patch.Divisor<int64_t>(attrs.pool.divisor, count), 1));
      const VI offset = hn::Set(DI(), static_cast<int32_t>(count * attrs.input.zero_point));
      // A half rounds up, as in the portable kernel. Averages of a few pixels often are halves.
      Unrolled<kVectors>([&](int v) TALLOW_LAMBDA {
        if (v * kLanes >= width) return;
        const V total = hn::Mul(hn::ConvertTo(D(), hn::Sub(sums[v], offset)),
                                Splat(ops::RatioOf(attrs.input.ratio)));
        rounder.Store(hn::Floor(hn::Add(hn::Div(total, Splat(divisor)), Splat(0.5F))),
                      width - v * kLanes,
                      call.output().as<int8_t>() + pixel * stride + c + v * kLanes);
      });
    }
  }
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(TakeLargest);
HWY_EXPORT(Average);

Status Run(const KernelContext& call) {
  const Shape& shape = call.output().shape;
  if (call.op == &ops::kMaxPool) {
    const int64_t lines = shape.Count(0, shape.rank - 2);
    InShares(call, lines, call.input(0).count() / lines / 4,
             [&](int, Share share) { HWY_DYNAMIC_DISPATCH(TakeLargest)(call, share); });
    return {};
  }
  const int64_t pixels = shape.Count() / shape.back();
  InShares(call, pixels, call.input(0).count() / pixels,
           [&](int, Share share) { HWY_DYNAMIC_DISPATCH(Average)(call, share); });
  return {};
}

constexpr const Operator* kOperators[] = {&ops::kMaxPool, &ops::kQuantizedAveragePool};

}  // namespace

const FastKernel kInt8MaxPool = {"int8 pool",
                                 kOperators,
                                 [](const KernelContext& call) { return call.output_count() == 1; },
                                 Run,
                                 nullptr,
                                 nullptr,
                                 SetOf(DType::kInt8)};

}  // namespace tallow::simd
#endif
