// The newer instructions are written as assembly, as a Highway target for each would add a copy of
// every kernel. The rest is because GCC spills sums when a loop needs all 16 registers.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/ukernels/x86/qgemm.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/ukernels/generic/qgemm-inl.h"

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

template <DotKind kKind>
struct MaddDot : BasicDot<kKind> {
  static HWY_INLINE void Add(VI a, VI b, VI& sum) {
    VI product;
    if constexpr (kKind == DotKind::kNibblePairs) {
      asm("vpmaddubsw %2, %3, %1\n vpaddw %1, %0, %0"
          : "+v"(sum.raw), "=&v"(product.raw)
          : "v"(a.raw), "v"(b.raw));
    } else {
      asm("vpmaddwd %3, %2, %1\n vpaddd %1, %0, %0"
          : "+v"(sum.raw), "=&v"(product.raw)
          : "v"(a.raw), "v"(b.raw));
    }
  }
};

template <DotKind kKind>
struct VnniDot : BasicDot<kKind> {
  // It multiplies signed by unsigned bytes.
  static constexpr int32_t kWeightOffset = kKind == DotKind::kByteQuads ? 128 : 8;
  // AVX-512 has the registers for tall tiles, which read a panel half as often.
  static constexpr int kMostRows = kLanes == 16 && kKind == DotKind::kByteQuads ? 12 : 6;

  static HWY_INLINE void Add(VI a, VI b, VI& sum) {
#if HWY_TARGET == HWY_AVX2
    asm("%{vex%} vpdpbusd %1, %2, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw));
#else
    asm("vpdpbusd %1, %2, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#endif
  }
};

constexpr CpuFeatures kVnni = HWY_TARGET == HWY_AVX2 ? kAvxVnni : kAvx512Vnni;

extern constexpr QgemmKernel kByteQuadsVnni =
    QgemmRow<VnniDot<DotKind::kByteQuads>>("i8_gemm_" TALLOW_TARGET_NAME "_vnni", kVnni);
extern constexpr QgemmKernel kNibbleQuadsVnni =
    QgemmRow<VnniDot<DotKind::kNibbleQuads>>("i4_gemm_" TALLOW_TARGET_NAME "_vnni", kVnni);
extern constexpr QgemmKernel kBytePairsX86 =
    QgemmRow<MaddDot<DotKind::kBytePairs>>("i8_gemm_" TALLOW_TARGET_NAME);
extern constexpr QgemmKernel kShortPairsX86 =
    QgemmRow<MaddDot<DotKind::kShortPairs>>("i16_gemm_" TALLOW_TARGET_NAME);
extern constexpr QgemmKernel kNibblePairsX86 =
    QgemmRow<MaddDot<DotKind::kNibblePairs>>("i4_gemm_" TALLOW_TARGET_NAME);

#if HWY_TARGET == HWY_AVX3
struct Bf16Dot : BasicDot<DotKind::kHalfPairs> {
  static HWY_INLINE void Add(VI a, VI b, VI& sum) {
    asm("vdpbf16ps %1, %2, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  }
};

extern constexpr QgemmKernel kHalfPairsBf16 =
    QgemmRow<Bf16Dot>("bf16_gemm_avx512_bf16", kAvx512Bf16);
#endif

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
