// Direct convolution in Highway's own operations.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/ukernels/generic/direct_convolution.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/ukernels/generic/direct_convolution-inl.h"

#if !HWY_ARCH_ARM_A64

namespace tallow::simd::HWY_NAMESPACE {

struct PlainLoads {
  static constexpr bool kSteps = false;
};

extern constexpr DirectKernel kDirect = DirectRow<PlainLoads>("f32_direct_" TALLOW_TARGET_NAME);

}  // namespace tallow::simd::HWY_NAMESPACE

#endif
