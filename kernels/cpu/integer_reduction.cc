// Sums and extremes of integers and bools along an axis.
#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/tasks.h"
#include "kernels/operators.h"
#include "kernels/portable/shapes.h"
#include "kernels/portable/types.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/integer_reduction.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

// Folds the rows of a matrix into one.
template <typename T, typename Function>
HWY_INLINE void FoldIntegers(const T* rows, int64_t count, int64_t columns, T identity, T* result,
                             const Function& fold) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kCount = hn::MaxLanes(d);
  const auto neutral = hn::Set(d, identity);
  if (columns > 1) {
    std::fill_n(result, columns, identity);
    const int64_t whole = columns / kCount * kCount;
    for (; count > 0; --count, rows += columns) {
      for (int64_t i = 0; i < whole; i += kCount)
        hn::StoreU(fold(hn::LoadU(d, result + i), hn::LoadU(d, rows + i)), d, result + i);
      const auto rest = static_cast<size_t>(columns - whole);
      if (rest > 0)
        hn::StoreN(fold(hn::LoadN(d, result + whole, rest), hn::LoadN(d, rows + whole, rest)), d,
                   result + whole, rest);
    }
    return;
  }
  hn::Vec<decltype(d)> totals[4] = {neutral, neutral, neutral, neutral};
  int64_t i = 0;
  for (; i + 4 * kCount <= count; i += 4 * kCount)
    Unrolled<4>([&](int k) TALLOW_LAMBDA {
      totals[k] = fold(totals[k], hn::LoadU(d, rows + i + k * kCount));
    });
  auto total = fold(fold(totals[0], totals[1]), fold(totals[2], totals[3]));
  for (; i < count; i += kCount)
    total = fold(total, hn::LoadNOr(neutral, d, rows + i, static_cast<size_t>(count - i)));
  // The upper half of what is left goes onto the lower.
  Unrolled<hwy::FloorLog2(kCount)>([&](int round) TALLOW_LAMBDA {
    total = fold(total, hn::SlideDownLanes(d, total, static_cast<size_t>(kCount >> (round + 1))));
  });
  *result = hn::GetLane(total);
}

template <typename T>
void ReduceAs(const KernelContext& call, Share matrices) {
  const ops::Lanes lanes = ops::ReducedLanes(call);
  const auto reduce = [&](T identity, const auto& fold) TALLOW_LAMBDA {
    for (int64_t i = matrices.first; i < matrices.end(); ++i) {
      FoldIntegers(call.input(0).as<T>() + i * lanes.length * lanes.inner, lanes.length,
                   lanes.inner, identity, call.output().as<T>() + i * lanes.inner, fold);
    }
  };
  if (call.op == &ops::kSum)
    return reduce(0, [](auto a, auto b) TALLOW_LAMBDA { return hn::Add(a, b); });
  if (call.op == &ops::kMax)
    return reduce(hwy::LimitsMin<T>(), [](auto a, auto b) TALLOW_LAMBDA { return hn::Max(a, b); });
  reduce(hwy::LimitsMax<T>(), [](auto a, auto b) TALLOW_LAMBDA { return hn::Min(a, b); });
}

void ReduceIntegers(const KernelContext& call, Share matrices) {
  const int width = ElementBytes(call.output().type);
  (width == 1   ? ReduceAs<uint8_t>
   : width == 4 ? ReduceAs<int32_t>
                : ReduceAs<int64_t>)(call, matrices);
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(ReduceIntegers);

bool Accepts(const KernelContext& call) {
  const ops::Lanes lanes = ops::ReducedLanes(call);
  return (lanes.inner > 1 ? lanes.inner : lanes.length) >= 16;
}

Status Run(const KernelContext& call) {
  const ops::Lanes lanes = ops::ReducedLanes(call);
  InShares(call, lanes.outer, lanes.length * lanes.inner,
           [&](int, Share share) { HWY_DYNAMIC_DISPATCH(ReduceIntegers)(call, share); });
  return {};
}

constexpr const Operator* kOperators[] = {&ops::kSum, &ops::kMax, &ops::kMin};

}  // namespace

const FastKernel kIntegerReduction = {"integer reduction",
                                      kOperators,
                                      Accepts,
                                      Run,
                                      nullptr,
                                      nullptr,
                                      ops::kIntegers | ops::kUnsigned};

}  // namespace tallow::simd
#endif
