// The SIMD kernels for int8, 4-bit and bfloat16 weights, and the DSP kernels, emulated.
#include "kernels/cortex_m/int8_layers.h"
#include "kernels/cpu/qgemm.h"
#include "kernels/portable/quantization.h"
#include "test/kernels/simd_harness.h"

namespace tallow::test {
namespace {

constexpr DType kInt8 = DType::kInt8;
// A tolerance of one level, for any int8.
constexpr float kLevels = 256;

class Quantized : public Simd {
 protected:
  template <typename T>
  Expr Integers(DType type, const Dims& shape, int low, int high) {
    std::vector<T> numbers(Count(shape).constant());
    // Half of them are extreme, as that is where sums would saturate.
    for (T& x : numbers)
      x = static_cast<T>(Pick(0, 1) == 0 ? Pick(low, high) : PickFrom({low, high}));
    return builder.Constant(type, shape, compiler::DataOf(numbers));
  }
  Expr Bytes(const Dims& shape) { return Integers<int8_t>(kInt8, shape, INT8_MIN, INT8_MAX); }
  int ZeroPoint() { return Pick(INT8_MIN, INT8_MAX); }
  int Ratio() { return Pick(1 << 20, 1 << 24); }

  void CompareLayer(const FastKernel& kernel, Expr x, const Dims& weight, const Dims& shape,
                    Dims ints, int tile = 0, bool (*applies)() = nullptr) {
    const bool is_dsp = &kernel == &cortex_m::kProduct || &kernel == &cortex_m::kDepthwise;
    const Expr parameters = Folded(compiler::Concat(
        {Integers<int32_t>(DType::kInt32, {1, weight[0]}, -9000, 9000),
         Integers<int32_t>(DType::kInt32, {1, weight[0]}, 1 << 30, INT32_MAX),
         Integers<int32_t>(DType::kInt32, {1, weight[0]}, is_dsp ? PickFrom({31, 40}) : 40,
                           is_dsp ? PickFrom({43, 66}) : PickFrom({43, 43, 47}))},
        0));
    const Operator& op = x.rank() == 2 ? ops::kQuantizedLinear : ops::kQuantizedConvolution;
    ints.insert(ints.end(), {tile, ZeroPoint(), ZeroPoint(), Ratio(), Pick(-20, 20),
                             PickFrom({INT8_MIN, -30}), PickFrom({INT8_MAX, 90})});
    // Most quantizers leave out -128, and one microkernel is faster then.
    const Expr weights = Integers<int8_t>(kInt8, weight, PickFrom({INT8_MIN, -INT8_MAX}), INT8_MAX);
    // As floats, the sums show to be exact.
    const bool only_rounds = &kernel == &simd::kInt8Depthwise;
    if (!only_rounds)
      Compare(kernel, builder.Emit(op, {x, weights, parameters}, kFloat, shape, {ints}), 1e-7F, 1,
              applies);
    Compare(
        kernel,
        builder.Emit(
            op, {x, weights, parameters, !only_rounds && Pick(0, 1) == 0 ? Bytes(shape) : Expr()},
            kInt8, shape, {ints}),
        is_dsp ? 0 : 1 / kLevels, kLevels, applies);
  }
};

TEST_F(Quantized, Linear) {
  for (int trial = 0; trial < 60; ++trial) {
    const int rows = PickFrom({1, Pick(2, 14), Pick(15, 130)});
    const int depth = trial == 1 ? 2100 : Pick(1, 70);
    const int filters = Pick(1, 100);
    CompareLayer(simd::kInt8Gemm, Bytes({rows, depth}), {filters, depth}, {rows, filters}, {1});
    CompareLayer(cortex_m::kProduct, Bytes({rows % 5 + 1, depth}), {filters, depth},
                 {rows % 5 + 1, filters}, {1});
  }
}

TEST_F(Quantized, Convolution) {
  for (int trial = 0; trial < 150; ++trial) {
    const bool is_depthwise = trial % 3 == 0;
    const int groups = is_depthwise ? Pick(1, 50) : PickFrom({1, 1, 3});
    const int channels = is_depthwise ? 1 : Pick(2, 20);
    Dims input = {Pick(1, 2)};
    Dims output = input;
    Dims weight = {groups * (is_depthwise ? 1 : Pick(1, 40))};
    Dims ints = {groups};
    const int side = PickFrom({1, 3, 5, 0});
    for (int axis = trial % 12 == 1 ? 3 : 2; axis > 0; --axis) {
      input.emplace_back(Pick(1, axis == 3 ? 3 : 12));
      weight.emplace_back(side > 0 ? side : Pick(1, 4));
      output.push_back(Slide(ints, input.back(), static_cast<int>(weight.back().constant()),
                             Pick(1, 2), PickFrom({1, 1, 2}), 2));
    }
    input.emplace_back(groups * channels);
    output.push_back(weight[0]);
    weight.emplace_back(channels);
    CompareLayer(is_depthwise ? simd::kInt8Direct : simd::kInt8Gemm, Bytes(input), weight, output,
                 ints);
    if (input.size() > 4) continue;
    CompareLayer(is_depthwise && groups >= 4 ? cortex_m::kDepthwise : cortex_m::kProduct,
                 Bytes(input), weight, output, ints);
  }
}

TEST_F(Quantized, Depthwise) {
  if (simd::FindDepthwise() == nullptr) GTEST_SKIP() << "only 64-bit Arm has this kernel";
  for (int trial = 0; trial < 90; ++trial) {
    const int channels = PickFrom({16, 32, Pick(17, 70)});
    const Dims input = {Pick(1, 2), Pick(1, 12), Pick(1, 14), channels};
    const int side = PickFrom({3, 3, 5, 0});
    const Dims weight = {channels, side > 0 ? side : Pick(1, 9), side > 0 ? side : Pick(1, 4), 1};
    Dims ints = {channels};
    Dims output = input;
    for (const int axis : {1, 2}) {
      output[axis] = Slide(ints, input[axis], static_cast<int>(weight[axis].constant()), Pick(1, 3),
                           PickFrom({1, 1, 2, 3}), 3);
    }
    CompareLayer(simd::kInt8Depthwise, Bytes(input), weight, output, ints);
  }
}

TEST_F(Quantized, ShallowFilters) {
  for (int trial = 0; trial < 90; ++trial) {
    const int filters = PickFrom({2, 4, 8, 16});
    const int depth = Pick(1, std::min(filters, HasAll(simd::Cpu(), kArm64) ? 7 : 8));
    // The most groups go in several slices.
    const int groups = PickFrom({2, 5, 70});
    const Dims input = {Pick(1, 2), Pick(1, 9), Pick(1, 30), groups * depth};
    const Dims weight = {groups * filters, Pick(1, 3), 3, depth};
    Dims ints = {groups};
    Dims output = WithSize(input, 3, weight[0]);
    for (const int axis : {1, 2}) {
      const int stride = Pick(1, 2);
      output[axis] = Slide(ints, input[axis], static_cast<int>(weight[axis].constant()), stride,
                           Pick(1, 3 - stride), 3);
    }
    CompareLayer(simd::kInt8Direct, Bytes(input), weight, output, ints);
  }
}

TEST_F(Quantized, Winograd) {
  for (int trial = 0; trial < 24; ++trial) {
    // The first few have enough tiles to store their transformed weights.
    const Dims input = {Pick(1, 2), trial < 4 ? 45 : Pick(1, 9), trial < 4 ? 40 : Pick(1, 20),
                        2 * Pick(48, 60)};
    Dims ints = {1};
    Dims shape = {input[0]};
    for (const int axis : {1, 2}) shape.push_back(Slide(ints, input[axis], 3, 1, 1, 2));
    shape.emplace_back(Pick(1, trial < 4 ? 30 : 40));
    CompareLayer(simd::kInt8Winograd, Bytes(input), {shape[3], 3, 3, input[3]}, shape, ints,
                 trial % 2 == 0 ? 2 : 4, [] { return !simd::HasDotProduct(); });
  }
}

TEST_F(Quantized, DynamicLinear) {
  for (int trial = 0; trial < 150; ++trial) {
    const bool has_nibbles = trial % 3 == 0;
    const int rows = PickFrom({1, Pick(2, 14), Pick(15, 130)});
    const int depth = trial < 3 ? 1100 : Pick(1, 200);
    const int filters = Pick(1, 100);
    const int groups = (depth + 31) / 32;
    const Expr weight = has_nibbles
                            ? Integers<uint8_t>(DType::kUInt8, {filters, 16 * groups}, 0, UINT8_MAX)
                            : Bytes({filters, depth});
    const Expr scales = has_nibbles
                            ? Folded(Cast(Random({filters, groups}, 0, 0.01F), DType::kBFloat16))
                            : Random({filters}, 0, 0.001F);
    const Expr bias = Random({filters});
    const Expr addend = trial % 2 == 0 ? Random({rows, filters}) : Expr();
    has_nan = trial % 10 == 0;
    const Expr x = Random({rows, depth}, trial % 4 == 0 ? 5 : 0, trial % 8 == 0 ? 0.01F : 1);
    has_nan = false;
    std::vector<double> floats = Bounds();
    floats.push_back(1e-6);
    Compare(simd::kDynamicLinear,
            Emit(ops::kDynamicLinear, {x, weight, scales, bias, addend}, {rows, filters},
                 {{Activation(), trial % 3 == 1 ? PickFrom({127, 255}) : 0}, floats}));
  }
}

TEST_F(Quantized, HalfWeights) {
  for (int trial = 0; trial < 60; ++trial) {
    Dims input = {Pick(1, 30)};
    Dims shape = input;
    Dims weight = {Pick(1, 70)};
    Dims ints;
    if (trial % 2 == 0) ints.emplace_back(1);
    for (int axis = 0; trial % 2 == 0 && axis < 2; ++axis) {
      input.emplace_back(Pick(1, 5));
      weight.emplace_back(trial % 4 == 0 ? 1 : 2);
      shape.push_back(Slide(ints, input.back(), trial % 4 == 0 ? 1 : 2, 1, 1, trial % 4));
    }
    input.emplace_back(Pick(2, 70));
    weight.push_back(input.back());
    shape.push_back(weight[0]);
    // An input that is bfloat16 already loses nothing.
    const Expr x = Folded(Cast(Folded(Cast(Random(input), DType::kBFloat16)), kFloat));
    const auto layer = [&](DType type) {
      return Fused(trial % 2 == 0 ? ops::kFusedConvolution : ops::kFusedLinear, x,
                   Folded(Cast(Weight(weight), type)), shape, ints);
    };
    Compare(simd::kHalfGemm, layer(DType::kBFloat16), 1e-5F, 1,
            [] { return simd::FindQgemm(simd::WeightType::kBFloat16) != nullptr; });
    Compare(trial % 2 == 0 ? simd::kConvolution : simd::kLinear, layer(DType::kFloat16));

    // The operators that round by definition, from and to either type.
    const bool gives_halves = trial % 3 != 0;
    const Expr unrounded = Random(input);
    Dims own_ints = ints;
    own_ints.insert(own_ints.end(), {Activation(), 0});
    const Expr half =
        builder.Emit(trial % 2 == 0 ? ops::kHalfConvolution : ops::kHalfLinear,
                     {trial % 5 < 3 ? Folded(Cast(unrounded, DType::kBFloat16)) : unrounded,
                      Folded(Cast(Weight(weight), DType::kBFloat16)), Random({weight[0]}),
                      gives_halves ? Expr() : Random(shape)},
                     gives_halves ? DType::kBFloat16 : kFloat, shape, {own_ints, Bounds()});
    // The order of the sums can tip a result to the next bfloat16.
    Compare(simd::kHalfGemm, half, gives_halves ? 0x1p-7F : 1e-5F, gives_halves ? 0.01F : 1,
            [] { return simd::FindQgemm(simd::WeightType::kBFloat16) != nullptr; });
  }
}

TEST_F(Quantized, ProductsInFloat16) {
  if (simd::FindQgemm(simd::WeightType::kFloat16) == nullptr)
    GTEST_SKIP() << "this CPU does not multiply float16";
  constexpr DType kHalf = DType::kFloat16;
  for (int trial = 0; trial < 60; ++trial) {
    const int rows = PickFrom({1, Pick(2, 14), Pick(15, 70)});
    const int depth = trial < 4 ? 3001 : Pick(1, 300);
    const int filters = Pick(1, 100);
    // Sums of 128 small whole numbers are exact in float16, and longer ones of one sign are not.
    const auto whole = [&](const Dims& shape, DType type) {
      const Expr numbers = Integers<int32_t>(DType::kInt32, shape, trial < 4 ? 1 : -3, 3);
      return Folded(Cast(numbers, type));
    };
    const DType result = trial % 3 == 0 ? kHalf : kFloat;
    Compare(simd::kHalfGemm,
            builder.Emit(ops::kHalfLinear,
                         {whole({rows, depth}, trial % 2 == 0 ? kHalf : kFloat),
                          whole({filters, depth}, kHalf), whole({filters}, kFloat)},
                         result, {rows, filters}, {{-1, 0}, {-HUGE_VAL, HUGE_VAL}}),
            0, 1, [] { return simd::FindQgemm(simd::WeightType::kFloat16) != nullptr; });
  }
}

TEST_F(Quantized, Elementwise) {
  for (int trial = 0; trial < 40; ++trial) {
    const Dims shape = {Pick(1, 5), trial == 0 ? 9000 : Pick(1, 70)};
    Compare(simd::kInt8Elementwise,
            Quantize(Random(shape), {0.013, ZeroPoint()}, Pick(INT8_MIN, 0), Pick(0, INT8_MAX)), 0);
    Compare(simd::kInt8Elementwise, Dequantize(Bytes(shape), {0.013, ZeroPoint()}), 0);
    CompareExactly(
        simd::kInt8Elementwise,
        builder.Emit(ops::kLookup, {AnyOf(kInt8, shape), AnyOf(kInt8, {256})}, kInt8, shape));
    std::vector<Expr> operands = {Bytes(shape),
                                  Bytes(trial % 3 == 2 ? shape : WithSize(shape, trial % 3, 1))};
    if (trial % 4 < 2) std::swap(operands[0], operands[1]);
    const bool adds = trial % 2 == 0;
    const Dims ints = {
        ZeroPoint(), adds ? Ratio() : Ratio() / 100, ZeroPoint(), -Ratio(), ZeroPoint(), -120,
        INT8_MAX};
    Compare(simd::kInt8Elementwise,
            builder.Emit(adds ? ops::kQuantizedAdd : ops::kQuantizedMultiply, operands, kInt8,
                         shape, {ints}),
            1 / kLevels, kLevels);
  }
}

TEST_F(Quantized, Pooling) {
  for (int trial = 0; trial < 30; ++trial) {
    const Expr x = Bytes({2, Pick(3, 12), Pick(3, 12), Pick(1, 140)});
    Dims ints = {0};
    Dims shape = x.shape();
    for (const int axis : {1, 2})
      shape[axis] = Slide(ints, x.size(axis), Pick(2, 3), Pick(1, 3), 1, 1);
    Compare(simd::kInt8MaxPool, builder.Emit(ops::kMaxPool, {x}, kInt8, shape, {ints}), 0);
    ints.insert(ints.end(), {ZeroPoint(), Ratio(), ZeroPoint(), -120, INT8_MAX});
    Compare(simd::kInt8MaxPool, builder.Emit(ops::kQuantizedAveragePool, {x}, kInt8, shape, {ints}),
            1 / kLevels, kLevels);
  }
}

}  // namespace
}  // namespace tallow::test
