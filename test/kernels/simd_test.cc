// The list of SIMD kernels, and the float32 ones that have no weights to pack.
#include <cfloat>

#include "compiler/ir/builders/algebra.h"
#include "test/kernels/simd_harness.h"

namespace tallow::test {
namespace {

using compiler::LuFactors;

Values Diagonal(int size, float value) {
  Values matrix(size * size);
  for (int i = 0; i < size; ++i) matrix[i * size + i] = value;
  return matrix;
}

TEST_F(Simd, EachKernelIsTested) {
  EXPECT_THAT(
      simd::kFastKernels,
      testing::UnorderedElementsAre(
          &simd::kAttention, &simd::kConvolution, &simd::kConvolutionStack,
          &simd::kDirectConvolution, &simd::kTransposedConvolution, &simd::kElementwise,
          &simd::kGroupNorm, &simd::kLinear, &simd::kMatmul, &simd::kNorm, &simd::kPool,
          &simd::kRecurrent, &simd::kReduction, &simd::kResize, &simd::kSoftmax,
          &simd::kVectorProduct, &simd::kDistances, &simd::kFft, &simd::kWinograd, &simd::kAlgebra,
          &simd::kMultiplyPairs, &simd::kDecodeAttention,
          // In simd_types_test.cc.
          &simd::kCast, &simd::kIntegerElementwise, &simd::kIntegerReduction, &simd::kTranspose,
          &simd::kSort, &simd::kSuppression,
          // In quantized_simd_test.cc.
          &simd::kDynamicLinear, &simd::kHalfGemm, &simd::kInt8Depthwise, &simd::kInt8Elementwise,
          &simd::kInt8Gemm, &simd::kInt8MaxPool, &simd::kInt8Direct, &simd::kInt8Winograd));
}

TEST_F(Simd, ElementaryFunctionsOverTheirWholeRange) {
  Values values = {0, INFINITY, -INFINITY, NAN,   FLT_MAX / 8, -FLT_MAX / 8, 1,    -1,  2,
                   2, -0.0F,    1000,      88.7F, 88.8F,       -87.5F,       -103, -200};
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
    if (&op == &ops::kWhere) continue;  // only in chains
    std::vector<double> parameters = {-0.25, 3, 0.5};
    parameters.resize(op.signature.floats.min);
    // In their tails, the portable forms of these keep no more digits than 1 has.
    const bool cancels = &op == &ops::kGelu || &op == &ops::kGeluTanh ||
                         &op == &ops::kHardSigmoid || &op == &ops::kHardSwish;
    const bool compares = number >= static_cast<int>(ops::ElementOp::kEqual) &&
                          number <= static_cast<int>(ops::ElementOp::kLessEqual);
    Compare(simd::kElementwise,
            builder.Emit(op, {a, op.signature.inputs.min > 1 ? b : Expr()},
                         compares ? DType::kBool : kFloat, shape, {{}, parameters}),
            &op == &ops::kSigmoid || &op == &ops::kSilu ? 2e-6F : 5e-7F, cancels ? 1 : 1e-30F);
  }
}

TEST_F(Simd, WholeLogarithmsAndPowersAreExact) {
  Values twos;
  Values tens;
  Values counts;
  for (int i = 0; i < 33; ++i) {
    twos.push_back(std::ldexp(1.0F, 7 * i - 110));
    tens.push_back(std::pow(10.0F, static_cast<float>(i % 11)));
    counts.push_back(static_cast<float>(i % 8));
  }
  Compare(simd::kElementwise, Apply(ops::kLog2, Constant({33}, twos)), 0);
  Compare(simd::kElementwise, Apply(ops::kLog10, Constant({33}, tens)), 0);
  Compare(simd::kElementwise, Apply(ops::kExp2, Constant({33}, counts)), 0);
  Compare(simd::kElementwise, Apply(ops::kPower, Constant({1}, {-3}), Constant({33}, counts)), 0);
}

TEST_F(Simd, ChainsThatCastAndChoose) {
  const auto number = [](const Operator& op) { return ops::FindElementOp(&op); };
  for (const DType type :
       {kFloat, DType::kFloat16, DType::kBFloat16, DType::kUInt8, DType::kInt64}) {
    const Expr a = Folded(Cast(Folded(Apply(ops::kAbs, Random({7, 300}, 0, 20))), DType::kFloat16));
    const Expr b = Folded(Cast(Folded(Apply(ops::kAbs, Random({300}, 0, 20))), DType::kUInt8));
    const Expr chain =
        builder.Emit(ops::kChain, {a, b}, type, a.shape(),
                     {{number(ops::kLess), 0, 1, number(ops::kWhere), 2, 1}, {0, 0, 0, 0}});
    CompareExactly(simd::kElementwise, chain);
    const Expr wide[] = {Folded(Cast(a, kFloat)), Folded(Cast(b, kFloat))};
    const Expr larger = Apply(ops::kMaximum, wide[0], wide[1]);
    EXPECT_EQ(Evaluate(*chain.value()->producer, nullptr, 1),
              Evaluate(*(type == kFloat ? larger : Cast(Folded(larger), type)).value()->producer,
                       nullptr, 1));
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
      for (const Expr& scores : {x, masked}) {
        for (const int axis : {0, 1})
          Compare(simd::kSoftmax, Apply(*op, scores, {{axis}}), 3e-6F,
                  op == &ops::kSoftmax ? 1e-20F : 1);
      }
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
    const int widest = trial % 7 == 1 ? 14 : 3;
    const Expr x = Random({2, Pick(widest, 16), Pick(widest, 40), PickFrom({1, 3, Pick(1, 40)})});
    Dims ints = {trial % 2 == 0 ? 0 : Pick(-1, 2)};
    Dims shape = x.shape();
    for (const int axis : {1, 2}) {
      if (trial % 5 == 0) ints.insert(ints.end(), {0, 1, 1, 0, 0});
      shape[axis] = trial % 5 == 0 ? Pick(1, 2)
                                   : Slide(ints, x.size(axis), Pick(2, widest), Pick(1, 3), 1, 1);
    }
    Compare(simd::kPool,
            Emit(trial % 2 == 0 ? ops::kMaxPool : ops::kAveragePool, {x}, shape, {ints}));
  }
}

TEST_F(Simd, Resize) {
  for (int trial = 0; trial < 60; ++trial) {
    const int longest = trial % 7 == 0 ? 1500 : 30;
    const Expr x = Random(
        {PickFrom({2, 9}), Pick(1, longest), PickFrom({1, 3, Pick(8, longest == 30 ? 500 : 20)})});
    Compare(simd::kResize, Emit(ops::kResize, {x}, WithSize(x.shape(), 1, Pick(1, longest)),
                                {{1, trial % 6, Pick(0, 1)}}));
  }
}

TEST_F(Simd, Distances) {
  for (int trial = 0; trial < 30; ++trial) {
    has_nan = trial % 5 == 0;
    const int depth = trial < 2 ? 1100 : Pick(1, 40);
    const Expr a = Random({2, Pick(1, 70), depth}, 100);
    const Expr b = Random({2, Pick(4, 70), depth}, 100);
    Compare(simd::kDistances,
            Emit(ops::kDistances, {a, b}, {2, a.size(1), b.size(1)}, {{}, {1.0 + trial % 2}}),
            2e-6F);
  }
}

TEST_F(Simd, Algebra) {
  for (const int size : {8, 9, 35, 70, 131}) {
    const Expr noise = Folded(Cast(Weight({2, size, size}), DType::kFloat64));
    const Expr a =
        Folded(noise + Folded(Cast(Constant({size, size}, Diagonal(size, 3)), noise.type())));
    const Expr square = Folded(Matmul(a, a, true));
    // Their builders put other nodes around these two.
    const auto factored = [&](const Operator& op, DType type, Dims shape) {
      return builder.EmitAll(op, {square}, {{a.type(), a.shape()}, {type, std::move(shape)}})[0];
    };
    for (const Expr& x :
         {Matmul(a, noise), Matmul(a, noise, true), LuFactors::Of(noise).triangles,
          SolveTriangle(a, noise, {true}), factored(ops::kCholesky, DType::kInt32, {2}),
          MatrixExp(noise), factored(ops::kQr, a.type(), {2, size})}) {
      SCOPED_TRACE(x.value()->producer->op->name);
      Compare(simd::kAlgebra, x, 1e-6F);
    }
  }
}

TEST_F(Simd, MultiplyPairs) {
  for (const int count : {1, 3, 8, 37}) {
    Compare(
        simd::kMultiplyPairs,
        Emit(ops::kMultiplyPairs, {Random({3, count, 2}), Random({1, count, 2})}, {3, count, 2}),
        1e-6F);
  }
}

TEST_F(Simd, Fft) {
  for (const int length : {1, 2, 7, 12, 31, 37, 64, 134, 400, 961, 1009, 4096, 6000}) {
    for (const Dims& around : {Dims{1, 1}, Dims{19, 1}, Dims{2, 3}, Dims{1, 21}}) {
      const Expr x =
          Random({around[0], length, around[1], 2}, 0, 1 / std::sqrt(static_cast<float>(length)));
      Compare(simd::kFft, Apply(ops::kFft, x, ops::FftAttrs{1, Pick(0, 1) == 0}), 3e-6F);
    }
  }
}

}  // namespace
}  // namespace tallow::test
