// Into and out of int8, sums and products of it, and its max pooling.
#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/tasks.h"
#include "kernels/portable/binary.h"
#include "kernels/portable/pooling.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/int8_elementwise.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/integers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

// False if it meets NaN.
bool Quantize(const KernelContext& call, Share share) {
  const auto attrs = ops::Decode<ops::QuantizeAttrs>(call);
  const Rounder rounder(attrs.range);
  const V factor = Splat(static_cast<float>(1 / attrs.scale));
  const float* input = call.input(0).as<float>() + share.first;
  int8_t* output = call.output().as<int8_t>() + share.first;
  auto is_nan = hn::MaskFalse(D());
  ForEachVector(share.count, [&](int64_t i, auto lanes) TALLOW_LAMBDA {
    const V steps = hn::Mul(lanes.Load(input + i), factor);
    is_nan = hn::Or(is_nan, hn::IsNaN(steps));
    rounder.Store(steps, share.count - i, output + i);
  });
  return hn::AllFalse(D(), is_nan);
}

HWY_INLINE V StepsOf(const int8_t* from, int64_t count, int32_t zero_point) {
  return hn::ConvertTo(D(), hn::Sub(LoadBytes(from, count), hn::Set(DI(), zero_point)));
}

void Dequantize(const KernelContext& call, Share share) {
  const auto attrs = ops::Decode<ops::DequantizeAttrs>(call);
  const V scale = Splat(static_cast<float>(attrs.scale));
  const int8_t* input = call.input(0).as<int8_t>() + share.first;
  float* output = call.output().as<float>() + share.first;
  ForEachVector(share.count, [&](int64_t i, auto lanes) TALLOW_LAMBDA {
    lanes.Store(hn::Mul(StepsOf(input + i, share.count - i, attrs.zero_point), scale), output + i);
  });
}

// Each operand is contiguous, or one repeated element.
void Combine(const KernelContext& call, const ops::Row& row) {
  const auto attrs = ops::Decode<ops::QuantizedPairAttrs>(call);
  const Rounder rounder(attrs.range);
  const ops::Int8Term terms[] = {attrs.left, attrs.right};
  const V ratios[] = {Splat(ops::RatioOf(terms[0].ratio)), Splat(ops::RatioOf(terms[1].ratio))};
  const bool adds = call.op == &ops::kQuantizedAdd;
  const ops::Row own = row;  // the stores below could otherwise change it
  for (int64_t i = 0; i < own.count; i += kLanes) {
    const auto steps = [&](int side) TALLOW_LAMBDA {
      const int8_t* from = own.start<int8_t>(1 + side);
      return own.steps[1 + side] != 0 ? StepsOf(from + i, own.count - i, terms[side].zero_point)
                                      : SplatOf(*from - terms[side].zero_point);
    };
    const V a = hn::Mul(steps(0), ratios[0]);
    rounder.Store(adds ? hn::MulAdd(steps(1), ratios[1], a) : hn::Mul(a, steps(1)), own.count - i,
                  own.start<int8_t>(0) + i);
  }
}

void PoolLines(const KernelContext& call, Share lines) {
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

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(Quantize);
HWY_EXPORT(Dequantize);
HWY_EXPORT(Combine);
HWY_EXPORT(PoolLines);

Status RunElementwise(const KernelContext& call) {
  const Tensor& output = call.output();
  if (call.op == &ops::kQuantize) {
    std::atomic<bool> has_nan{false};
    InShares(call, output.count(), 1, [&](int, Share share) {
      if (!HWY_DYNAMIC_DISPATCH(Quantize)(call, share)) has_nan = true;
    });
    if (has_nan) return ops::RefuseNan(call);
  } else if (call.op == &ops::kDequantize) {
    InShares(call, output.count(), 1,
             [&](int, Share share) { HWY_DYNAMIC_DISPATCH(Dequantize)(call, share); });
  } else if (call.input(0).shape == call.input(1).shape) {
    InShares(call, output.count(), 1, [&](int, Share share) {
      const auto at = [&](const Tensor& tensor) { return tensor.as<uint8_t>() + share.first; };
      HWY_DYNAMIC_DISPATCH(Combine)(
          call, {{at(output), at(call.input(0)), at(call.input(1))}, {1, 1, 1}, share.count});
    });
  } else {
    ops::ForEachBroadcastRow(
        call, [&](const ops::Row& row) { HWY_DYNAMIC_DISPATCH(Combine)(call, row); });
  }
  return {};
}

Status RunPool(const KernelContext& call) {
  const int64_t lines = call.output().shape.Count(0, call.output().rank() - 2);
  InShares(call, lines, call.input(0).count() / lines / 4,
           [&](int, Share share) { HWY_DYNAMIC_DISPATCH(PoolLines)(call, share); });
  return {};
}

constexpr const Operator* kOperators[] = {&ops::kQuantize, &ops::kDequantize, &ops::kQuantizedAdd,
                                          &ops::kQuantizedMultiply};
constexpr const Operator* kPoolOperators[] = {&ops::kMaxPool};

}  // namespace

const FastKernel kInt8Elementwise = {"int8 elementwise",
                                     kOperators,
                                     [](const KernelContext&) { return true; },
                                     RunElementwise,
                                     nullptr,
                                     nullptr,
                                     SetOf(DType::kInt8) | SetOf(DType::kFloat32)};
const FastKernel kInt8MaxPool = {"int8 pool",
                                 kPoolOperators,
                                 [](const KernelContext& call) { return call.output_count() == 1; },
                                 RunPool,
                                 nullptr,
                                 nullptr,
                                 SetOf(DType::kInt8)};

}  // namespace tallow::simd
#endif
