// Broadcasts each number of a row, and multiplies the panel's vectors by it.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/ukernels/generic/gemm.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/ukernels/generic/gemm-inl.h"

#if !HWY_ARCH_ARM_A64 && !HWY_ARCH_WASM
HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

struct BroadcastSteps {
  template <int kSets, int kRows, int kVectors, typename T>
  static HWY_INLINE void Take(const float* const (&a)[kRows], int64_t k, const T* b,
                              V (&sums)[kSets][kRows][kVectors], Prefetcher& next) {
    HWY_UNROLL(4)
    for (int u = 0; u < kUnrolled; ++u) {
      if (u < kPanelVectors) next.Step();
      Accumulate(a, k + u, b + u * kVectors * kLanes, sums[u % kSets]);
    }
  }
};

constexpr GemmKernel Row() {
  GemmKernel row = GemmRow<BroadcastSteps>("f32_gemm_" TALLOW_TARGET_NAME);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  row.multiply_halves = MultiplyHalfPanel<BroadcastSteps>;
#endif
  return row;
}

extern constexpr GemmKernel kGemm = Row();

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
