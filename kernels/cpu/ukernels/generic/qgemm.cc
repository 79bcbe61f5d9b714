// Products of int16 pairs, in Highway's own operations.
#include "kernels/cpu/ukernels/generic/qgemm-inl.h"

#if !HWY_ARCH_ARM_A64
HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

template <DotKind kKind>
struct PairDot : BasicDot<kKind> {
  static HWY_INLINE void Add(VI a, VI b, VI& sum) {
    if constexpr (kKind == DotKind::kNibblePairs) {
      const auto product =
          hn::SatWidenMulPairwiseAdd(DS(), hn::BitCast(DU(), b), hn::BitCast(DB(), a));
      sum = hn::BitCast(DI(), hn::Add(hn::BitCast(DS(), sum), product));
    } else {
      sum = hn::Add(sum, hn::WidenMulPairwiseAdd(DI(), hn::BitCast(DS(), a), hn::BitCast(DS(), b)));
    }
  }
};

extern constexpr QgemmKernel kBytePairs = QgemmRow<PairDot<DotKind::kBytePairs>>("i8_gemm_generic");
extern constexpr QgemmKernel kShortPairs =
    QgemmRow<PairDot<DotKind::kShortPairs>>("i16_gemm_generic");
extern constexpr QgemmKernel kNibblePairs =
    QgemmRow<PairDot<DotKind::kNibblePairs>>("i4_gemm_generic");

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
