// The float32 SIMD kernels for convolutions.
#include "kernels/portable/convolution_stack.h"
#include "test/kernels/simd_harness.h"

namespace tallow::test {
namespace {

TEST_F(Simd, Convolution) {
  for (int trial = 0; trial < 400; ++trial) {
    const int groups = PickFrom({1, 1, 2, 13});
    const int depth = Pick(2, groups == 1 ? 30 : 4);
    const bool transposed = trial % 3 == 0;
    const int filters = groups * Pick(1, groups == 1 ? 80 : 9);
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
      const auto axis_ints = ints.end() - ops::kRecordLength<ops::SlidingAxis<>>.ints;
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
                       {x, AnyWeight(weight)}, output, {ints, Bounds()})
                : Fused(ops::kFusedConvolution, x, AnyWeight(weight), output, ints));
  }
}

TEST_F(Simd, Depthwise) {
  for (int trial = 0; trial < 200; ++trial) {
    has_nan = false;
    const int channels = Pick(1, trial % 3 == 0 ? 15 : 50);
    const Expr weight = AnyWeight({channels, Pick(1, 5), PickFrom({2, 3, 3, 5, 7}), 1});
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

class Direct : public Simd {
 protected:
  void CompareDirectly(Expr x, Expr weight, int groups) {
    Dims ints = {groups};
    Dims output = WithSize(x.shape(), 3, weight.size(0));
    for (const int axis : {1, 2}) {
      const int stride = Pick(1, 2);
      output[axis] = Slide(ints, x.size(axis), static_cast<int>(weight.size(axis).constant()),
                           stride, Pick(1, 3 - stride), 3);
    }
    Compare(simd::kDirectConvolution, Fused(ops::kFusedConvolution, x, weight, output, ints));
  }
};

TEST_F(Direct, ShallowFilters) {
  for (int trial = 0; trial < 100; ++trial) {
    const int groups = Pick(Best(simd::direct_kernels).beats_im2col ? 1 : 2, 3);
    const int width = PickFrom({3, 5, 7});
    const int depth = Pick(1, groups == 1 ? 12 / width : 16);
    const Expr weight = Weight({groups * PickFrom({16, 32}), Pick(1, 3), width, depth});
    const Expr x = Random({Pick(1, 2), Pick(1, 6), Pick(1, 40), groups * depth});
    CompareDirectly(x, weight, groups);
  }
}

TEST_F(Direct, NarrowGroups) {
  for (int trial = 0; trial < 150; ++trial) {
    const int groups = Pick(2, 13);
    const int filters = PickFrom({2, 4, 8});
    const int depth = PickFrom({filters, Pick(1, filters)});
    has_nan = false;
    const Expr weight = Weight({groups * filters, Pick(1, 3), 3, depth});
    has_nan = trial % 5 == 0;
    const Expr x = Random({Pick(1, 2), Pick(1, 6), Pick(1, 30), groups * depth});
    CompareDirectly(x, weight, groups);
  }
}

TEST_F(Simd, WinogradWithGroupsAndDilation) {
  for (int trial = 0; trial < 60; ++trial) {
    const int groups = PickFrom({1, 2, 3});
    const int depth = Pick(1, trial % 4 == 0 ? 150 : 20);
    has_nan = false;
    const Expr weight = AnyWeight({groups * Pick(1, 40), 3, 3, depth});
    // The tiles that meet it are computed directly.
    has_nan = trial % 3 == 0;
    const Expr x = Random({Pick(1, 2), Pick(1, trial % 4 == 1 ? 50 : 12),
                           Pick(1, trial % 4 == 1 ? 50 : 12), groups * depth});
    has_nan = false;
    Dims ints = {groups};
    Dims output = WithSize(x.shape(), 3, weight.size(0));
    for (const int axis : {1, 2}) output[axis] = Slide(ints, x.size(axis), 3, 1, Pick(1, 4), 4);
    Compare(
        simd::kWinograd, Fused(ops::kFusedConvolution, x, weight, output, ints, PickFrom({2, 4})),
        3e-5, 1,
        weight.type() == DType::kBFloat16 ? +[] { return !HasAll(simd::Cpu(), kAmx); } : nullptr);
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
      const compiler::SymInt filters = depthwise ? shape[3] : PickFrom({16, Pick(2, 40)});
      attributes.ints.push_back(depthwise ? filters : 1);
      inputs.push_back(AnyWeight({filters, kernel, kernel, depthwise ? 1 : shape[3]}));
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

}  // namespace
}  // namespace tallow::test
