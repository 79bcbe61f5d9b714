// More numbers that files store, and that no schema covers. Never change one.
#include "gtest/gtest.h"
#include "kernels/ops/algebra.h"
#include "kernels/ops/resampling.h"
#include "runtime/core/cpu_features.h"

namespace tallow {
namespace {

TEST(StoredNumbers, CpuFeatures) {
  const std::pair<CpuFeature, const char*> features[] = {{kAvx2, "avx2"},
                                                         {kAvx512, "avx512"},
                                                         {kAvxVnni, "avx_vnni"},
                                                         {kAvx512Vnni, "avx512_vnni"},
                                                         {kAvx512Bf16, "avx512_bf16"},
                                                         {kArm64, "arm64"},
                                                         {kDotProd, "dotprod"},
                                                         {kAmx, "amx"},
                                                         {kFp16, "fp16"},
                                                         {kI8mm, "i8mm"},
                                                         {kArmBf16, "bf16"},
                                                         {kSme2, "sme2"}};
  for (size_t bit = 0; bit < std::size(features); ++bit) {
    EXPECT_EQ(features[bit].first, 1U << bit);
    EXPECT_STREQ(kCpuFeatureNames[bit], features[bit].second);
  }
}

TEST(StoredNumbers, Polynomials) {
  int number = 0;
  for (const int kind : {ops::kChebyshevT, ops::kChebyshevU, ops::kChebyshevV, ops::kChebyshevW,
                         ops::kHermiteH, ops::kHermiteHe, ops::kLaguerre, ops::kLegendre})
    EXPECT_EQ(kind, number++);
}

TEST(StoredNumbers, Borders) {
  EXPECT_EQ(ops::kZeros, 0);
  EXPECT_EQ(ops::kEdge, 1);
  EXPECT_EQ(ops::kReflection, 2);
}

}  // namespace
}  // namespace tallow
