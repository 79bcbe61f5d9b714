// The tile instructions, as assembly, so that no compiler flag is needed for them.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/ukernels/x86/amx.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/ukernels/x86/amx-inl.h"

#if HWY_TARGET == HWY_AVX3 && HWY_ARCH_X86_64
HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

struct CpuTiles {
  static HWY_INLINE void Configure(const TileConfig& config) {
    asm volatile("ldtilecfg %0" : : "m"(config));
  }

  // All zeros, if none is loaded.
  static HWY_INLINE TileConfig Configured() {
    TileConfig config;
    asm volatile("sttilecfg %0" : "=m"(config));
    return config;
  }

  template <int kTile>
  static HWY_INLINE void Zero() {
    asm volatile("tilezero %%tmm%c0" : : "i"(kTile));
  }

  template <int kTile>
  static HWY_INLINE void Load(const void* from, int64_t stride) {
    asm volatile("tileloadd (%0,%1,1), %%tmm%c2" : : "r"(from), "r"(stride), "i"(kTile) : "memory");
  }

  template <int kTile>
  static HWY_INLINE void Store(void* to, int64_t stride) {
    asm volatile("tilestored %%tmm%c2, (%0,%1,1)" : : "r"(to), "r"(stride), "i"(kTile) : "memory");
  }

  template <DotKind kKind, int kSums, int kRows, int kColumns>
  static HWY_INLINE void AddProducts() {
    if constexpr (kKind == DotKind::kHalfPairs) {
      asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0"
                   :
                   : "i"(kSums), "i"(kRows), "i"(kColumns));
    } else {
      asm volatile("tdpbssd %%tmm%c2, %%tmm%c1, %%tmm%c0"
                   :
                   : "i"(kSums), "i"(kRows), "i"(kColumns));
    }
  }
};

extern constexpr QgemmKernel kByteQuadsAmx =
    AmxRow<CpuTiles, DotKind::kByteQuads>("i8_gemm_amx", kTargetNeeds | kAmx);
extern constexpr QgemmKernel kHalfPairsAmx =
    AmxRow<CpuTiles, DotKind::kHalfPairs>("bf16_gemm_amx", kTargetNeeds | kAmx);

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
