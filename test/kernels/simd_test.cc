// The float32 SIMD kernels.
#include <cfloat>

#include "kernels/portable/attention.h"
#include "kernels/portable/convolution_stack.h"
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

TEST_F(Simd, Linear) {
  for (int trial = 0; trial < 150; ++trial) {
    has_nan = trial % 5 == 0;
    const int rows = PickFrom({1, 1, 2, Pick(3, 14), Pick(15, 130)});
    const int depth = trial % 25 == 1 ? 2100 : Pick(1, 70);
    const int columns = rows == 1 ? Pick(1, 600) : Pick(1, 150);
    const Expr x = Random({rows, depth});
    const Expr weight = Weight({columns, depth});
    Compare(simd::kLinear, trial % 2 == 0
                               ? Linear(x, weight)
                               : Fused(ops::kFusedLinear, x, weight, {rows, columns}, {}));
  }
}

TEST_F(Simd, Matmul) {
  for (int trial = 0; trial < 60; ++trial) {
    const int depth = Pick(1, 40);
    const int columns = Pick(1, 80);
    const bool transposed = trial % 2 == 0;
    const Expr a = Random({PickFrom({1, 2}), PickFrom({1, 7}), Pick(2, 40), depth}, 0, 0.2F);
    const Expr b = Random({PickFrom({1, 2}), PickFrom({1, 7}), transposed ? columns : depth,
                           transposed ? depth : columns});
    Compare(simd::kMatmul, Matmul(a, b, transposed));
  }
}

TEST_F(Simd, Convolution) {
  for (int trial = 0; trial < 400; ++trial) {
    const int groups = PickFrom({1, 1, 2, 13});
    const int depth = Pick(2, groups == 1 ? 30 : 4);
    const bool transposed = trial % 3 == 0;
    // The direct kernel would take shallow groups that fill whole vectors.
    const int filters = groups * (Pick(1, groups == 1 ? 80 : 9) | (depth <= 12 ? 1 : 0));
    bool has_phases = transposed && groups == 1;
    const bool pointwise = trial % 7 == 0;
    Dims input = {Pick(1, 2)};
    Dims output = input;
    Dims weight = {filters};
    Dims ints = {groups};
    for (int axis = trial % 4 == 0 ? 3 : 2; axis > 0; --axis) {
      input.emplace_back(Pick(1, axis == 1 ? 14 : 5));
      const int kernel = pointwise ? 1 : Pick(1, 4);
      weight.emplace_back(kernel);
      output.push_back(pointwise ? Slide(ints, input.back(), 1, 1, 1, 0)
                                 : Slide(ints, input.back(), kernel, PickFrom({1, 2, 2, 3}),
                                         PickFrom({1, 1, 2}), 2));
      if (!transposed) continue;
      // What the last step leaves over is no part of the result.
      const auto axis_ints = ints.end() - ops::kIntsPerWindowAxis;
      has_phases &= axis_ints[2] == 1 && kernel >= axis_ints[1].constant();
      axis_ints[4] = (output.back() - 1) * axis_ints[1] + (kernel - 1) * axis_ints[2] + 1 -
                     axis_ints[3] - input.back();
      std::swap(input.back(), output.back());
    }
    input.emplace_back(groups * depth);
    output.emplace_back(filters);
    weight.emplace_back(depth);
    const Expr x = Random(input);
    Compare(has_phases ? simd::kTransposedConvolution : simd::kConvolution,
            transposed || trial % 2 == 0
                ? Emit(transposed ? ops::kTransposedConvolution : ops::kConvolution,
                       {x, Weight(weight)}, output, {ints, Bounds()})
                : Fused(ops::kFusedConvolution, x, Weight(weight), output, ints));
  }
}

TEST_F(Simd, Depthwise) {
  for (int trial = 0; trial < 200; ++trial) {
    has_nan = false;
    const int channels = Pick(1, 40);
    const Expr weight = Weight({channels, Pick(1, 5), PickFrom({2, 3, 3, 5, 7}), 1});
    has_nan = trial % 5 == 0;
    const Expr x = Random({Pick(1, 2), Pick(1, 8), Pick(1, 40), channels});
    Dims ints = {channels};
    Dims output = x.shape();
    for (const int axis : {1, 2}) {
      output[axis] = Slide(ints, x.size(axis), static_cast<int>(weight.size(axis).constant()),
                           PickFrom({1, 1, 2, 2, 3}), PickFrom({1, 1, 1, 2}), 4);
    }
    Compare(simd::kDirectConvolution,
            trial % 2 == 0 ? Emit(ops::kConvolution, {x, weight}, output, {ints, Bounds()})
                           : Fused(ops::kFusedConvolution, x, weight, output, ints));
  }
}

TEST_F(Simd, ShallowFilters) {
  for (int trial = 0; trial < 100; ++trial) {
    const int groups = PickFrom({1, 2, 3});
    const int width = PickFrom({3, 5, 7});
    const int depth = Pick(1, groups == 1 ? 12 / width : 16);
    const Expr weight = Weight({groups * PickFrom({16, 32}), Pick(1, 3), width, depth});
    const Expr x = Random({Pick(1, 2), Pick(1, 6), Pick(1, 40), groups * depth});
    Dims ints = {groups};
    Dims output = WithSize(x.shape(), 3, weight.size(0));
    for (const int axis : {1, 2}) {
      const int stride = Pick(1, 2);
      output[axis] = Slide(ints, x.size(axis), static_cast<int>(weight.size(axis).constant()),
                           stride, Pick(1, 3 - stride), 3);
    }
    Compare(simd::kDirectConvolution, Fused(ops::kFusedConvolution, x, weight, output, ints));
  }
}

TEST_F(Simd, Winograd) {
  for (int trial = 0; trial < 60; ++trial) {
    const bool is_large = trial % 15 < 2;
    const Expr x = Random(
        {Pick(1, 2), Pick(1, 12), is_large ? 60 : Pick(1, 12), is_large ? 130 : Pick(1, 40)});
    const int filters = is_large ? 20 : Pick(1, 200);
    Dims ints = {1};
    Dims output = {x.size(0), 0, 0, filters};
    for (const int axis : {1, 2}) output[axis] = Slide(ints, x.size(axis), 3, 1, 1, 2);
    Compare(simd::kWinograd,
            Fused(ops::kFusedConvolution, x, Weight({filters, 3, 3, x.size(3)}), output, ints,
                  2 + trial % 2 * 2),
            3e-5);
  }
}

TEST_F(Simd, ConvolutionStack) {
  for (int trial = 0; trial < 90; ++trial) {
    const Expr x = Random({Pick(1, 2), Pick(1, 12), Pick(1, 20), PickFrom({3, Pick(2, 20)})});
    Dims shape = x.shape();
    std::vector<Expr> inputs = {x};
    std::vector<Expr> biases;
    compiler::Attributes attributes;
    const auto add_layer = [&](bool depthwise, int kernel, int most_stride) {
      const compiler::Size filters = depthwise ? shape[3] : PickFrom({16, Pick(2, 40)});
      attributes.ints.push_back(depthwise ? filters : 1);
      inputs.push_back(Weight({filters, kernel, kernel, depthwise ? 1 : shape[3]}));
      biases.push_back(Random({filters}));
      for (const int axis : {1, 2})
        shape[axis] =
            Slide(attributes.ints, shape[axis], kernel, Pick(1, most_stride), 1, kernel - 1);
      shape[3] = filters;
      attributes.ints.insert(attributes.ints.end(), {Activation(), 0, shape[1], shape[2]});
      for (const double bound : Bounds()) attributes.floats.push_back(bound);
    };
    if (trial % 3 != 0) add_layer(false, PickFrom({1, 3}), PickFrom({1, 2}));
    add_layer(true, PickFrom({1, 3, 3, 5}), 3);
    if (trial % 3 != 1) add_layer(false, 1, 1);
    inputs.insert(inputs.end(), biases.begin(), biases.end());
    if (trial % 2 == 0) inputs.push_back(Random(shape));
    Compare(simd::kConvolutionStack, Emit(ops::kConvolutionStack, inputs, shape, attributes));
  }
}

TEST_F(Simd, Recurrent) {
  for (int trial = 0; trial < 30; ++trial) {
    const bool is_lstm = trial % 3 != 0;
    const int cells = trial < 3 ? 200 : Pick(1, 40);
    const int width = trial % 3 == 2 ? Pick(1, 20) : cells;
    const int gates = cells * (is_lstm ? 4 : 3);
    const int steps = Pick(1, 5);
    const int batch = PickFrom({1, 1, 2, 7});
    std::vector<Expr> inputs = {Random({steps, batch, gates}), Weight({gates, width}),
                                Random({gates}), Random({batch, width})};
    std::vector<compiler::TensorType> results = {{kFloat, {steps, batch, width}},
                                                 {kFloat, {batch, width}}};
    if (is_lstm) inputs.push_back(Random({batch, cells}));
    if (is_lstm) results.push_back({kFloat, {batch, cells}});
    if (trial % 3 == 2) inputs.push_back(Weight({width, cells}));
    Compare(simd::kRecurrent, model.builder.EmitAll(is_lstm ? ops::kLstm : ops::kGru, inputs,
                                                    results, {{trial % 2}})[0]);
  }
}

TEST_F(Simd, Attention) {
  for (int trial = 0; trial < 200; ++trial) {
    const bool is_long = trial % 20 < 3;
    const int queries = trial == 1 ? 800 : is_long ? PickFrom({1, 300}) : Pick(1, 30);
    const int keys = is_long ? Pick(257, 600) : Pick(1, 70);
    const int width = Pick(1, is_long ? 8 : 40);
    const int value_width = Pick(1, is_long ? 20 : 70);
    const int layout = Pick(0, 31);
    const int batch = is_long ? 1 : 2;
    const auto shape = [&](int operand, int heads, int rows, int columns) {
      return (layout >> operand & 1) != 0 ? Dims{batch, rows, heads, columns}
                                          : Dims{batch, heads, rows, columns};
    };
    Expr mask;
    if (trial % 3 != 0) mask = Random({batch, 1, trial % 2 == 0 ? queries : 1, keys});
    if (trial % 3 == 1)
      mask = Folded(mask > (trial % 4 == 0 ? 2.5 : 0.0));  // some rows hide all keys
    if (trial % 6 == 2)
      mask =
          Folded(Where(Folded(mask > 1), mask, Like(mask, trial % 4 == 0 ? -HUGE_VAL : -FLT_MAX)));
    if (trial % 6 == 0 || trial == 1)  // the last key of each query, or none
      mask = Folded(Cast(Random({queries}, static_cast<float>(keys) / 2, static_cast<float>(keys)),
                         DType::kInt64));
    const std::vector<Expr> inputs = {Random(shape(0, 4, queries, width)),
                                      Random(shape(1, 2, keys, width)),
                                      Random(shape(2, 2, keys, value_width)), mask};
    Compare(simd::kAttention, Emit(ops::kAttention, inputs, shape(3, 4, queries, value_width),
                                   {{Pick(0, 1), layout}}));
  }
}

TEST_F(Simd, AttentionOnViews) {
  const Expr all = Random({2, 9, 3, 4, 5});  // batch, rows, operand, heads, width
  Dims ints = {0, 0};
  for (int operand = 0; operand < 3; ++operand)
    ints.insert(ints.end(), {operand * 20, 2, 4, 9, 5, 540, 5, 60});
  Compare(simd::kAttention, Emit(ops::kStridedAttention, {all, all, all}, {2, 4, 9, 5}, {ints}));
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
  const Expr a = model.Constant(shape, values);
  std::rotate(values.begin(), values.begin() + 1, values.end());
  const Expr b = model.Constant(shape, values);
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
      for (compiler::Size& size : own) size = Pick(0, 2) == 0 ? 1 : size;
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
