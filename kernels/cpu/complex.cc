#include "kernels/cpu/fast_kernels.h"
#include "kernels/operators.h"
#include "kernels/portable/binary.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/complex.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

void MultiplyRowOfPairs(const float* a, const float* b, int64_t count, float* output) {
  ForEachVector(count, [&](int64_t i, auto lanes) TALLOW_LAMBDA {
    const V x = lanes.Load(a + i);
    const V y = lanes.Load(b + i);
    const V crossed = hn::Mul(hn::Reverse2(D(), x), hn::DupOdd(y));
    lanes.Store(hn::Add(hn::Mul(x, hn::DupEven(y)), hn::OddEven(crossed, hn::Neg(crossed))),
                output + i);
  });
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(MultiplyRowOfPairs);

Status Run(const KernelContext& call) {
  ops::ForEachBroadcastRow(call, [](const ops::Row& row) {
    HWY_DYNAMIC_DISPATCH(MultiplyRowOfPairs)(row.start<float>(1), row.start<float>(2), row.count,
                                             row.start<float>(0));
  });
  return {};
}

constexpr const Operator* kOperators[] = {&ops::kMultiplyPairs};

}  // namespace

const FastKernel kMultiplyPairs = {"pairs", kOperators,
                                   [](const KernelContext& /*call*/) { return true; }, Run};

}  // namespace tallow::simd
#endif
