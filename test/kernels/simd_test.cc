// Each SIMD kernel against the portable one, on each instruction set that this machine has.
#include <cmath>
#include <random>

#include "compiler/ir/example_call.h"
#include "hwy/targets.h"
#include "kernels/simd/fast_kernels.h"
#include "test/test_model.h"

namespace tallow::test {
namespace {

class Simd : public testing::Test {
 protected:
  Expr Random(const Dims& shape, float offset = 0) {
    std::vector<float> values(Count(shape).constant());
    for (float& value : values) value = offset + std::normal_distribution<float>()(generator);
    return model.Constant(shape, values);
  }

  // The node's inputs are constants, or fold to them.
  static compiler::Data Evaluate(const Expr& x, const Operator& op) {
    Diagnostic diagnostic;
    std::vector<compiler::Data> results;
    EXPECT_TRUE(
        compiler::ExampleCall(*x.value()->producer, diagnostic).Evaluate(op, &results).ok());
    return results.at(0);
  }

  Expr Folded(const Expr& x) {
    return model.builder.Constant(x.type(), x.shape(), Evaluate(x, *x.value()->producer->op));
  }

  static void Compare(const FastKernel& kernel, const Expr& x, float tolerance) {
    static const FastKernel* current = nullptr;
    current = &kernel;
    Operator fast = *kernel.op;
    fast.check = [](const Call& call) {
      EXPECT_TRUE(current->accepts(call));
      return Status();
    };
    fast.run = kernel.run;
    const auto values = [&](const Operator& op) {
      const compiler::Data data = Evaluate(x, op);
      return std::vector<float>(reinterpret_cast<const float*>(data.bytes.begin()),
                                reinterpret_cast<const float*>(data.bytes.end()));
    };
    for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
      hwy::SetSupportedTargetsForTest(target);
      EXPECT_THAT(values(fast),
                  testing::Pointwise(testing::FloatNear(tolerance), values(*kernel.op)))
          << hwy::TargetName(target) << " " << x.value()->Describe();
    }
    hwy::SetSupportedTargetsForTest(0);
  }

  TestModel model;
  std::mt19937 generator{1};  // NOLINT(bugprone-random-generator-seed)
};

TEST_F(Simd, EachKernelIsTestedHere) {
  EXPECT_THAT(simd::kFastKernels,
              testing::ElementsAre(&simd::kAttention, &simd::kLayerNorm, &simd::kRmsNorm));
}

TEST_F(Simd, Norms) {
  for (const FastKernel* kernel : {&simd::kLayerNorm, &simd::kRmsNorm}) {
    for (const int64_t length : {1, 3, 8, 17, 64, 385}) {
      for (int operands = 1; operands <= 3; ++operands) {
        std::vector<Expr> inputs = {Random({30, length}, 5), Random({length}), Random({length})};
        inputs.resize(operands);
        Compare(*kernel,
                model.builder.Emit(*kernel->op, inputs, DType::kFloat32, {30, length}, {{}, {0.1}}),
                1e-5);
      }
    }
  }
}

TEST_F(Simd, Attention) {
  for (int trial = 0; trial < 200; ++trial) {
    const auto pick = [&](int low, int high) {
      return std::uniform_int_distribution(low, high)(generator);
    };
    const int queries = pick(3, 20);
    const int keys = pick(1, 70);
    const int width = pick(1, 40);
    const int value_width = pick(1, 70);
    const int layout = pick(0, 15);
    const auto shape = [&](int operand, int heads, int rows, int columns) {
      return (layout >> operand & 1) != 0 ? Dims{2, rows, heads, columns}
                                          : Dims{2, heads, rows, columns};
    };
    Expr mask;
    if (trial % 3 != 0) mask = Random({2, 1, trial % 2 == 0 ? queries : 1, keys});
    if (trial % 3 == 1)
      mask = Folded(mask > (trial % 4 == 0 ? 2.0 : 0.0));  // some rows hide all keys
    if (trial % 6 == 2) mask = Folded(Where(Folded(mask > 0), mask, Like(mask, -HUGE_VAL)));
    const std::vector<Expr> inputs = {Random(shape(0, 4, queries, width)),
                                      Random(shape(1, 2, keys, width)),
                                      Random(shape(2, 2, keys, value_width)), mask};
    Compare(simd::kAttention,
            model.builder.Emit(ops::kAttention, inputs, DType::kFloat32,
                               shape(3, 4, queries, value_width), {{pick(0, 1), layout}}),
            1e-5);
  }
}

}  // namespace
}  // namespace tallow::test
