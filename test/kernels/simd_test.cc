// The list of SIMD kernels, and the float32 ones that have no weights to pack.
#include <cfloat>

#include "test/kernels/simd_harness.h"

namespace tallow::test {
namespace {

TEST_F(Simd, EachKernelIsTested) {
  EXPECT_THAT(
      simd::kFastKernels,
      testing::UnorderedElementsAre(
          &simd::kAttention, &simd::kConvolution, &simd::kConvolutionStack,
          &simd::kDirectConvolution, &simd::kTransposedConvolution, &simd::kElementwise,
          &simd::kGroupNorm, &simd::kLinear, &simd::kMatmul, &simd::kNorm, &simd::kPool,
          &simd::kRecurrent, &simd::kReduction, &simd::kResize, &simd::kSoftmax, &simd::kTranspose,
          &simd::kWinograd,
          // In quantized_simd_test.cc.
          &simd::kDynamicLinear, &simd::kHalfGemm, &simd::kInt8Depthwise, &simd::kInt8Elementwise,
          &simd::kInt8Gemm, &simd::kInt8MaxPool, &simd::kInt8Winograd));
}

TEST_F(Simd, ElementaryFunctionsOverTheirWholeRange) {
  Values values = {0,     INFINITY, -INFINITY, NAN,  FLT_MAX / 8, -FLT_MAX / 8,
                   88.7F, 88.8F,    -87.5F,    -103, -200};
  for (int i = -2000; i <= 2000; ++i) values.push_back(static_cast<float>(i) * 0.00617F);
  for (int i = -250; i <= 250; ++i) {
    for (const float sign : {-1.0F, 1.0F})
      values.push_back(sign * std::pow(1.4F, static_cast<float>(i)));
  }
  const Dims shape = {static_cast<int64_t>(values.size())};
  const Expr a = Constant(shape, values);
  std::rotate(values.begin(), values.begin() + 1, values.end());
  const Expr b = Constant(shape, values);
  for (int number = 0; ops::ElementOperator(number) != nullptr; ++number) {
    const Operator& op = *ops::ElementOperator(number);
    std::vector<double> parameters = {-0.25, 3};
    parameters.resize(op.signature.floats.min);
    // In their tails, the portable forms of these keep no more digits than 1 has.
    const bool cancels = &op == &ops::kGelu || &op == &ops::kGeluTanh ||
                         &op == &ops::kHardSigmoid || &op == &ops::kHardSwish;
    Compare(simd::kElementwise,
            Emit(op, {a, op.signature.inputs.min > 1 ? b : Expr()}, shape, {{}, parameters}),
            &op == &ops::kSigmoid || &op == &ops::kSilu ? 2e-6F : 5e-7F, cancels ? 1 : 1e-30F);
  }
}

TEST_F(Simd, ChainsThatBroadcast) {
  for (int trial = 0; trial < 100; ++trial) {
    const Dims full = {Pick(1, 3), Pick(1, 3), Pick(1, 50), PickFrom({1, 3, 16, 600})};
    std::vector<Expr> inputs;
    Dims shape;
    for (int i = 0; i < 3; ++i) {
      Dims own(full.begin() + PickFrom({0, 0, 0, 2, 4}), full.end());
      for (compiler::SymInt& size : own) size = Pick(0, 2) == 0 ? 1 : size;
      inputs.push_back(Random(own));
      shape = compiler::BroadcastShape(shape, own);
    }
    const auto number = [](const Operator& op) { return ops::FindElementOp(&op); };
    const Expr chain = Emit(
        ops::kChain, inputs, shape,
        {{number(ops::kMultiply), 0, 1, number(ops::kClamp), 3, 3, number(ops::kSubtract), 2, 4},
         {0, 0, -1, 1, 0, 0}});
    Compare(simd::kElementwise, chain);
    // The two kernels share their broadcasting, so the plain operators check that.
    const Expr plain = inputs[2] - Folded(Clamp(Folded(inputs[0] * inputs[1]), -1, 1));
    EXPECT_EQ(Evaluate(*chain.value()->producer, nullptr, 3),
              Evaluate(*plain.value()->producer, nullptr, 1));
  }
}

TEST_F(Simd, Norms) {
  for (const Operator* op :
       {&ops::kLayerNorm, &ops::kRmsNorm, &ops::kAddLayerNorm, &ops::kAddRmsNorm}) {
    for (const int64_t length : {1, 3, 8, 17, 64, 1385}) {
      for (size_t operands = 0; operands <= 2; ++operands) {
        std::vector<Expr> inputs = {Random({30, length}, 5)};
        if (op->signature.inputs.min == 2) inputs.push_back(Random({30, length}));
        inputs.resize(inputs.size() + operands, Random({length}));
        Compare(simd::kNorm, Emit(*op, inputs, {30, length}, {{}, {0.1}}));
      }
    }
  }
}

TEST_F(Simd, GroupNorm) {
  for (int trial = 0; trial < 40; ++trial) {
    const int groups = Pick(1, 8);
    const Dims shape = {Pick(1, 2), Pick(1, 9), Pick(1, 9), groups * Pick(1, 20)};
    Compare(simd::kGroupNorm,
            Emit(ops::kGroupNorm, {Random(shape, 5), trial % 2 == 0 ? Random(shape) : Expr()},
                 shape, {{groups}, {0.1}}));
  }
}

TEST_F(Simd, Softmax) {
  for (const Operator* op : {&ops::kSoftmax, &ops::kLogSoftmax}) {
    for (const int64_t length : {1, 2, 8, 37, 2500}) {
      has_nan = true;
      const Expr x = Random({20, length}, 0, 4);
      const Expr masked = Folded(Where(Folded(x < -1), Like(x, -HUGE_VAL), x));
      for (const Expr& scores : {x, masked})
        Compare(simd::kSoftmax, Apply(*op, scores, {{1}}), 3e-6F,
                op == &ops::kSoftmax ? 1e-20F : 1);
    }
  }
}

TEST_F(Simd, Reductions) {
  for (int trial = 0; trial < 80; ++trial) {
    has_nan = trial % 3 == 0;
    const Operator* const choices[] = {&ops::kSum, &ops::kMean, &ops::kMax, &ops::kMin};
    const Expr x = Random({PickFrom({1, 2, 5}), Pick(16, 300), PickFrom({1, 1, 3, 24, 300})}, 1);
    Compare(simd::kReduction,
            Reduce(*choices[trial % 4], x, trial % 5 == 0 ? std::vector{1, 2} : std::vector{1}),
            1e-6);
  }
}

TEST_F(Simd, Pooling) {
  for (int trial = 0; trial < 100; ++trial) {
    has_nan = trial % 3 == 0;
    const Expr x = Random({2, Pick(3, 12), Pick(3, 12), Pick(1, 20)});
    Dims ints = {trial % 2 == 0 ? 0 : Pick(-1, 2)};
    Dims shape = x.shape();
    for (const int axis : {1, 2}) {
      if (trial % 5 == 0) ints.insert(ints.end(), {0, 1, 1, 0, 0});
      shape[axis] =
          trial % 5 == 0 ? Pick(1, 2) : Slide(ints, x.size(axis), Pick(2, 3), Pick(1, 3), 1, 1);
    }
    Compare(simd::kPool,
            Emit(trial % 2 == 0 ? ops::kMaxPool : ops::kAveragePool, {x}, shape, {ints}));
  }
}

TEST_F(Simd, Resize) {
  for (int trial = 0; trial < 60; ++trial) {
    const Expr x = Random({2, Pick(1, 20), Pick(8, 500)});
    Compare(simd::kResize, Emit(ops::kResize, {x}, WithSize(x.shape(), 1, Pick(1, 30)),
                                {{1, trial % 6, Pick(0, 1)}}));
  }
}

TEST_F(Simd, Transposes) {
  for (const Dims& shape : {Dims{3, 17, 1, 40}, Dims{2, 3, 150, 21}, Dims{5, 4, 19, 16}}) {
    const Expr x = Random(shape);
    std::vector<int> order = {0, 1, 2, 3};
    while (std::next_permutation(order.begin(), order.end()))
      Compare(simd::kTranspose, Permute(x, order), 0);
  }
}

}  // namespace
}  // namespace tallow::test
