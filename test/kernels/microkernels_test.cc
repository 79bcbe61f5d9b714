#include <set>

#include "test/kernels/simd_harness.h"

namespace tallow::test {
namespace {

class Microkernel : public testing::TestWithParam<const simd::Microkernel*> {};

// Otherwise the comparisons of the other tests would pass it by.
TEST_P(Microkernel, IsReachedByMasking) {
  if (!HasAll(simd::Cpu(), GetParam()->needs)) GTEST_SKIP() << "this CPU cannot run it";
  std::set<const simd::Microkernel*> reached;
  ForEachChoiceOfMicrokernels([&](const std::string& /*name*/) {
    using simd::WeightType;
    reached.insert({&Best(simd::gemm_kernels), &Best(simd::direct_kernels), simd::FindDepthwise(),
                    FindQgemm(WeightType::kFloat16), FindQgemm(WeightType::kInt8),
                    FindQgemm(WeightType::kInt4), FindQgemm(WeightType::kBFloat16)});
    // Only Winograd's algorithm has int16 weights, and it gives way to quads.
    if (!simd::HasDotProduct()) reached.insert(FindQgemm(WeightType::kInt16));
  });
  EXPECT_EQ(reached.count(GetParam()), 1U);
}

INSTANTIATE_TEST_SUITE_P(, Microkernel, testing::ValuesIn(AllMicrokernels()),
                         [](const auto& row) { return row.param->name; });

}  // namespace
}  // namespace tallow::test
