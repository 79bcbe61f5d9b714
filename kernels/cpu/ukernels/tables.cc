#include "hwy/highway.h"
#include "kernels/cpu/ukernels/microkernels.h"

namespace tallow::simd {

// Each is ROW(its Highway namespace, its name). HWY_NAMESPACE is the target that needs nothing.
#if HWY_TARGETS & HWY_AVX3
#define TALLOW_AVX512(ROW, name) ROW(N_AVX3, name)
#else
#define TALLOW_AVX512(ROW, name)
#endif
#if HWY_ARCH_X86_64
#define TALLOW_AMX(ROW, name) TALLOW_AVX512(ROW, name)
#else
#define TALLOW_AMX(ROW, name)
#endif
#if HWY_TARGETS & HWY_AVX2
#define TALLOW_AVX2(ROW, name) ROW(N_AVX2, name)
#else
#define TALLOW_AVX2(ROW, name)
#endif

// clang-format off
#if HWY_ARCH_ARM_A64
#define TALLOW_EACH_TARGET(ROW, name) ROW(HWY_NAMESPACE, name)
#define TALLOW_GEMM_ROWS(ROW) ROW(HWY_NAMESPACE, kGemmSme2) ROW(HWY_NAMESPACE, kGemm)
#define TALLOW_QGEMM_ROWS(ROW)                                                                 \
  ROW(HWY_NAMESPACE, kByteQuadsSme2) ROW(HWY_NAMESPACE, kHalfPairsSme2)                        \
  ROW(HWY_NAMESPACE, kFloat16PairsSme2)                                                        \
  ROW(HWY_NAMESPACE, kByteQuadsI8mm) ROW(HWY_NAMESPACE, kNibbleQuadsI8mm)                      \
  ROW(HWY_NAMESPACE, kHalfPairsBf16) ROW(HWY_NAMESPACE, kFloat16PairsFp16)                     \
  ROW(HWY_NAMESPACE, kByteQuadsDotProd) ROW(HWY_NAMESPACE, kNibbleQuadsDotProd)                \
  ROW(HWY_NAMESPACE, kByteQuadsNeon) ROW(HWY_NAMESPACE, kShortPairsNeon)                       \
  ROW(HWY_NAMESPACE, kNibbleQuadsNeon)
#define TALLOW_DEPTHWISE_ROWS(ROW) \
  ROW(HWY_NAMESPACE, kDepthwiseDotProd) ROW(HWY_NAMESPACE, kDepthwiseNeon)
#else
#define TALLOW_EACH_TARGET(ROW, name) \
  TALLOW_AVX512(ROW, name) TALLOW_AVX2(ROW, name) ROW(HWY_NAMESPACE, name)
#define TALLOW_X86_ROWS(TARGET, ROW)                                                           \
  TARGET(ROW, kByteQuadsVnni) TARGET(ROW, kNibbleQuadsVnni)                                    \
  TARGET(ROW, kBytePairsX86) TARGET(ROW, kShortPairsX86) TARGET(ROW, kNibblePairsX86)
#define TALLOW_QGEMM_ROWS(ROW)                                                                 \
  TALLOW_AMX(ROW, kByteQuadsAmx) TALLOW_AMX(ROW, kHalfPairsAmx)                                \
  TALLOW_AVX512(ROW, kHalfPairsBf16) TALLOW_X86_ROWS(TALLOW_AVX512, ROW)                       \
  TALLOW_X86_ROWS(TALLOW_AVX2, ROW)                                                            \
  ROW(HWY_NAMESPACE, kBytePairs) ROW(HWY_NAMESPACE, kShortPairs) ROW(HWY_NAMESPACE, kNibblePairs)
#define TALLOW_GEMM_ROWS(ROW) TALLOW_EACH_TARGET(ROW, kGemm)
#endif
#define TALLOW_DIRECT_ROWS(ROW) TALLOW_EACH_TARGET(ROW, kDirect)

#define TALLOW_DECLARE(target, name) namespace target { extern const TALLOW_TYPE name; }
#define TALLOW_ADDRESS(target, name) &target::name,
// NOLINTBEGIN(bugprone-macro-parentheses): `table` is a name, not an expression.
#define TALLOW_TABLE(table, ROWS)                                      \
  ROWS(TALLOW_DECLARE)                                                 \
  constexpr const TALLOW_TYPE* kAll##ROWS[] = {ROWS(TALLOW_ADDRESS)};   \
  Span<const TALLOW_TYPE* const> table = kAll##ROWS;
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

#define TALLOW_TYPE GemmKernel
TALLOW_TABLE(gemm_kernels, TALLOW_GEMM_ROWS)
#undef TALLOW_TYPE
#define TALLOW_TYPE QgemmKernel
TALLOW_TABLE(qgemm_kernels, TALLOW_QGEMM_ROWS)
#undef TALLOW_TYPE
#define TALLOW_TYPE DirectKernel
TALLOW_TABLE(direct_kernels, TALLOW_DIRECT_ROWS)
#undef TALLOW_TYPE
#ifdef TALLOW_DEPTHWISE_ROWS
#define TALLOW_TYPE DepthwiseKernel
TALLOW_TABLE(depthwise_kernels, TALLOW_DEPTHWISE_ROWS)
#undef TALLOW_TYPE
#else
Span<const DepthwiseKernel* const> depthwise_kernels;
#endif

const DepthwiseKernel* FindDepthwise() {
  return depthwise_kernels.size() > 0 ? &Best(depthwise_kernels) : nullptr;
}

}  // namespace tallow::simd
