// Broadcasts each number of a row, and multiplies the panel's vectors by it.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/ukernels/generic/gemm.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/ukernels/generic/gemm-inl.h"

#if !HWY_ARCH_ARM_A64
HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

struct BroadcastSteps {
  template <int kSets, int kRows, int kVectors>
  static HWY_INLINE void Take(const float* const (&a)[kRows], int64_t k, const float* b,
                              V (&sums)[kSets][kRows][kVectors], Prefetcher& next) {
    HWY_UNROLL(4)
    for (int u = 0; u < kUnrolled; ++u) {
      if (u < kPanelVectors) next.Step();
      Accumulate(a, k + u, b + u * kVectors * kLanes, sums[u % kSets]);
    }
  }
};

extern constexpr GemmKernel kGemm = GemmRow<BroadcastSteps>("f32_gemm_" TALLOW_TARGET_NAME);

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
