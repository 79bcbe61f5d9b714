// NEON multiplies by a lane, so one load of a row serves four steps.
#include "kernels/cpu/ukernels/generic/qgemm-inl.h"

#if HWY_ARCH_ARM_A64
HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

template <int kLane>
HWY_INLINE void AddQuadsByLane(const VI& line, const VI& words, VI& sum) {
  asm(".arch armv8.2-a+dotprod\n sdot %0.4s, %1.16b, %2.4b[%3]"
      : "+w"(sum.raw)
      : "w"(line.raw), "w"(words.raw), "i"(kLane));
}

template <DotKind kKind>
struct NeonDot : BasicDot<kKind> {
  static constexpr bool kTakesLanes = true;

  static HWY_INLINE void Add(VI a, VI b, VI& sum) {
    if constexpr (NumbersPerWord(kKind) == 4) {
      asm(".arch armv8.2-a+dotprod\n sdot %0.4s, %1.16b, %2.16b"
          : "+w"(sum.raw)
          : "w"(b.raw), "w"(a.raw));
    } else {
      sum = hn::Add(sum, hn::WidenMulPairwiseAdd(DI(), hn::BitCast(DS(), a), hn::BitCast(DS(), b)));
    }
  }

  template <int kRows>
  static HWY_INLINE void TakeByLanes(const int32_t* a, int64_t stride, const uint8_t* b,
                                     VI (&sums)[kRows][2]) {
    VI words[kRows];
    Unrolled<kRows>([&](int r) TALLOW_LAMBDA { words[r] = hn::LoadU(DI(), a + r * stride); });
    Unrolled<kLanes>([&](auto step) TALLOW_LAMBDA {
      constexpr int kStep = decltype(step)::value;
      const VI line[2] = {Packing<kKind>::Load(b, kStep, 0), Packing<kKind>::Load(b, kStep, 1)};
      if constexpr (NumbersPerWord(kKind) == 4) {
        Unrolled<2 * kRows>([&](int i) TALLOW_LAMBDA {
          AddQuadsByLane<kStep>(line[i % 2], words[i / 2], sums[i / 2][i % 2]);
        });
      } else {
        // The first and the second weight of each column's pair.
        const int16x8x2_t halves =
            vuzpq_s16(hn::BitCast(DS(), line[0]).raw, hn::BitCast(DS(), line[1]).raw);
        Unrolled<2>([&](auto half) TALLOW_LAMBDA {
          constexpr int kLane = 2 * kStep + decltype(half)::value;
          Unrolled<kRows>([&](int r) TALLOW_LAMBDA {
            const int16x8_t row = hn::BitCast(DS(), words[r]).raw;
            sums[r][0].raw =
                vmlal_laneq_s16(sums[r][0].raw, vget_low_s16(halves.val[half]), row, kLane);
            sums[r][1].raw = vmlal_high_laneq_s16(sums[r][1].raw, halves.val[half], row, kLane);
          });
        });
      }
    });
  }
};

extern constexpr QgemmKernel kByteQuadsDotProd =
    QgemmRow<NeonDot<DotKind::kByteQuads>>("i8_gemm_dotprod", kArm64 | kDotProd);
extern constexpr QgemmKernel kNibbleQuadsDotProd =
    QgemmRow<NeonDot<DotKind::kNibbleQuads>>("i4_gemm_dotprod", kArm64 | kDotProd);
extern constexpr QgemmKernel kBytePairsNeon =
    QgemmRow<NeonDot<DotKind::kBytePairs>>("i8_gemm_neon");
extern constexpr QgemmKernel kShortPairsNeon =
    QgemmRow<NeonDot<DotKind::kShortPairs>>("i16_gemm_neon");

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
