// NEON has loads that step too, which GCC does not use.
#include "kernels/cpu/ukernels/generic/direct_convolution-inl.h"

#if HWY_ARCH_ARM_A64
HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

struct SteppingLoads {
  static constexpr bool kSteps = true;

  template <bool kDepthwise>
  static HWY_INLINE V Next(const float* from, uintptr_t& at, uintptr_t step) {
    V value;
    if constexpr (kDepthwise) {
      asm("ld1 {%0.4s}, [%1], %2"
          : "=w"(value.raw), "+r"(at)
          : "r"(step), "m"(*reinterpret_cast<const float (*)[kLanes]>(from)));
    } else {
      asm("ld1r {%0.4s}, [%1], %2" : "=w"(value.raw), "+r"(at) : "r"(step), "m"(*from));
    }
    return value;
  }
};

extern constexpr DirectKernel kDirect = DirectRow<SteppingLoads>("f32_direct_neon");

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
