// Layer norm and RMS norm.
#include <cmath>

#include "kernels/operators.h"
#include "kernels/simd/fast_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/norm.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

void NormalizeRows(const Call& call, bool centre, int64_t first_row, int64_t row_count) {
  const hn::ScalableTag<float> d;
  const size_t lanes = hn::Lanes(d);
  const auto length = static_cast<size_t>(call.input(0).shape.back());
  const float* weight = call.input_count() > 1 ? call.input(1).as<float>() : nullptr;
  const float* bias = call.input_count() > 2 ? call.input(2).as<float>() : nullptr;
  const size_t whole = length - length % lanes;
  const size_t rest = length - whole;

  for (int64_t row = first_row; row < first_row + row_count; ++row) {
    const float* input = call.input(0).as<float>() + row * length;
    float* output = call.output().as<float>() + row * length;

    auto mean = hn::Zero(d);
    if (centre) {
      // Summing distances from the first element keeps a large common offset from costing digits.
      const auto pivot = hn::Set(d, input[0]);
      auto sum = hn::Sub(hn::LoadNOr(pivot, d, input + whole, rest), pivot);
      for (size_t i = 0; i < whole; i += lanes) {
        sum = hn::Add(sum, hn::Sub(hn::LoadU(d, input + i), pivot));
      }
      mean = hn::Set(d, input[0] + hn::ReduceSum(d, sum) / static_cast<float>(length));
    }
    auto squares = hn::Sub(hn::LoadNOr(mean, d, input + whole, rest), mean);
    squares = hn::Mul(squares, squares);
    for (size_t i = 0; i < whole; i += lanes) {
      const auto distance = hn::Sub(hn::LoadU(d, input + i), mean);
      squares = hn::MulAdd(distance, distance, squares);
    }
    const float variance = hn::ReduceSum(d, squares) / static_cast<float>(length);
    const auto scale = hn::Set(d, 1 / std::sqrt(variance + static_cast<float>(call.floats[0])));

    const auto normalize = [&](const auto& load) HWY_ATTR {
      auto value = hn::Mul(hn::Sub(load(input), mean), scale);
      if (weight != nullptr) value = hn::Mul(value, load(weight));
      return bias != nullptr ? hn::Add(value, load(bias)) : value;
    };
    for (size_t i = 0; i < whole; i += lanes) {
      hn::StoreU(normalize([&](const float* at) HWY_ATTR { return hn::LoadU(d, at + i); }), d,
                 output + i);
    }
    hn::StoreN(normalize([&](const float* at) HWY_ATTR { return hn::LoadN(d, at + whole, rest); }),
               d, output + whole, rest);
  }
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(NormalizeRows);

bool Accepts(const Call& call) { return call.output().type == DType::kFloat32; }

template <bool kCentre>
Status Run(const Call& call) {
  // Less than this is not worth handing to another thread.
  constexpr int64_t kElementsPerTask = 8192;
  const int64_t length = call.output().shape.back();
  const int64_t rows = call.output().count() / length;
  const int64_t step = std::max<int64_t>(1, kElementsPerTask / length);
  call.ParallelFor((rows + step - 1) / step, [&](int /*thread*/, int64_t task) {
    HWY_DYNAMIC_DISPATCH(NormalizeRows)(call, kCentre, task * step,
                                        std::min(step, rows - task * step));
  });
  return {};
}

}  // namespace

const FastKernel kLayerNorm = {&ops::kLayerNorm, Accepts, Run<true>};
const FastKernel kRmsNorm = {&ops::kRmsNorm, Accepts, Run<false>};

}  // namespace tallow::simd
#endif
