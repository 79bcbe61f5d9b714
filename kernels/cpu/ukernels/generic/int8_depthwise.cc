// Each weight is the low half of a word, so one multiplication of int16 pairs gives its product.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/ukernels/generic/int8_depthwise.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/ukernels/generic/int8_depthwise-inl.h"

#if !HWY_ARCH_ARM_A64
HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

class PairTap {
 public:
  PairTap() = default;
  explicit HWY_INLINE PairTap(const int32_t* words) : words_(words) {}

  HWY_INLINE void Add(const int8_t* input, VI (&sums)[2]) const {
    Unrolled<2>([&](int v) TALLOW_LAMBDA {
      const auto numbers = hn::BitCast(DS(), LoadBytes(input + v * kLanes, kLanes));
      const auto weights = hn::BitCast(DS(), hn::LoadU(DI(), words_ + v * kLanes));
      sums[v] = hn::Add(sums[v], hn::WidenMulPairwiseAdd(DI(), numbers, weights));
    });
  }

 private:
  const int32_t* words_;
};

extern constexpr DepthwiseKernel kDepthwise =
    DepthwiseRow<PairTap>("i8_depthwise_" TALLOW_TARGET_NAME);

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
