// Each Arm core gets the best integer kernels for the extensions that Linux says it has.
#if defined(__aarch64__) && defined(__linux__)

#include <sys/auxv.h>

#include "gtest/gtest.h"
#include "kernels/cpu/ukernels/microkernels.h"
#include "xnnpack.h"
#include "xnnpack/config.h"
#include "xnnpack/gemm.h"

namespace {

bool HasDotProduct() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
bool HasMatrixProduct() { return (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0; }

TEST(ArmExtensions, AreThoseThatTheTestExpects) {
  const char* expected = std::getenv("TALLOW_EXPECTED_EXTENSIONS");
  const std::string found = HasMatrixProduct() ? "i8mm" : HasDotProduct() ? "dotprod" : "none";
  if (expected == nullptr) GTEST_SKIP() << "this core has: " << found;
  EXPECT_EQ(found, expected);
}

TEST(ArmExtensions, DecideTallowsKernels) {
  EXPECT_STREQ(tallow::simd::FindQgemm(tallow::simd::WeightType::kInt8)->name,
               HasMatrixProduct() ? "i8_gemm_i8mm"
               : HasDotProduct()  ? "i8_gemm_dotprod"
                                  : "i8_gemm_neon");
}

TEST(ArmExtensions, DecideXnnpacksKernels) {
  ASSERT_EQ(xnn_initialize(nullptr), xnn_status_success);
  const auto chosen = reinterpret_cast<xnn_qs8_qc8w_gemm_minmax_ukernel_fn>(
      xnn_init_qs8_qc8w_gemm_config()->minmax.gemm[0].function[XNN_UARCH_DEFAULT]);
  EXPECT_EQ(chosen == xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_1x16c8__neoni8mm, HasMatrixProduct());
  EXPECT_EQ(chosen == xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_1x16c4__neondot,
            HasDotProduct() && !HasMatrixProduct());
}

}  // namespace

#endif
