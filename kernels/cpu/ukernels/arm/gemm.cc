// The float32 tile on 64-bit NEON.
#include "kernels/cpu/ukernels/generic/gemm-inl.h"

#if HWY_ARCH_ARM_A64
HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

// These are functions, as Clang does not capture what only a lambda's assembly names.
template <int kFirst, int kCount>
HWY_INLINE void LoadPair(const float* vectors, V (&pair)[2]) {
  asm volatile("ldp %q0, %q1, [%2, %3]"
               : "=w"(pair[0].raw), "=w"(pair[1].raw)
               : "r"(vectors), "i"(kFirst * sizeof(V)),
                 "m"(*reinterpret_cast<const float (*)[kCount * kLanes]>(vectors)));
}

template <int kLane>
HWY_INLINE void AddByLane(const V& line, const V& factors, V& sum) {
  asm volatile("fmla %0.4s, %1.4s, %2.s[%3]"
               : "+w"(sum.raw)
               : "w"(line.raw), "w"(factors.raw), "i"(kLane));
}

struct LaneSteps {
  template <int kSets, int kRows, int kVectors>
  static HWY_INLINE void Take(const float* const (&a)[kRows], int64_t k, const float* b,
                              V (&sums)[kSets][kRows][kVectors], Prefetcher& next) {
    // NEON multiplies by a lane, so one load of a row serves all the steps. That takes every
    // register, so the order is pinned: GCC would otherwise load ahead, and spill.
    static_assert(kUnrolled == kLanes);
    V factors[kRows];
    Unrolled<kRows>([&](int r) TALLOW_LAMBDA { factors[r] = WholeVector::Load(a[r] + k); });
    next.Step(kPanelVectors);
    Unrolled<kUnrolled * kVectors / 2>([&](auto pair) TALLOW_LAMBDA {
      constexpr int kFirst = 2 * decltype(pair)::value;
      V lines[2];
      LoadPair<kFirst, kUnrolled * kVectors>(b, lines);
      Unrolled<2>([&](auto half) TALLOW_LAMBDA {
        constexpr int kIndex = kFirst + decltype(half)::value;
        Unrolled<kRows>([&](int r) TALLOW_LAMBDA {
          AddByLane<kIndex / kVectors>(lines[half], factors[r],
                                       sums[kIndex / kVectors % kSets][r][kIndex % kVectors]);
        });
      });
    });
  }
};

extern constexpr GemmKernel kGemm = GemmRow<LaneSteps>("f32_gemm_neon");

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
