// NEON has the registers to keep a tap's weights, and widens as it multiplies.
#include "kernels/cpu/ukernels/generic/int8_depthwise-inl.h"

#if HWY_ARCH_ARM_A64
HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

class NeonTap {
 public:
  NeonTap() = default;
  explicit HWY_INLINE NeonTap(const int32_t* words)
      : weights_(vld2q_s16(reinterpret_cast<const int16_t*>(words)).val[0]) {}

  HWY_INLINE void Add(const int8_t* input, VI (&sums)[2]) const {
    const int16x8_t numbers = vmovl_s8(vld1_s8(input));
    sums[0].raw = vmlal_s16(sums[0].raw, vget_low_s16(numbers), vget_low_s16(weights_));
    sums[1].raw = vmlal_high_s16(sums[1].raw, numbers, weights_);
  }

 private:
  int16x8_t weights_;
};

extern constexpr DepthwiseKernel kDepthwise = DepthwiseRow<NeonTap>("i8_depthwise_neon");

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
