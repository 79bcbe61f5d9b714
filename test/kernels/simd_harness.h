// Compares a SIMD kernel with the portable one, with each microkernel that this CPU can run.
#pragma once

#include <cmath>
#include <random>

#include "compiler/ir/builder.h"
#include "compiler/ir/elements.h"
#include "compiler/ir/example_call.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/ukernels/microkernels.h"
#include "kernels/portable/chain.h"

namespace tallow::test {

using compiler::Dims;
using compiler::Expr;
using Values = std::vector<float>;
inline constexpr DType kFloat = DType::kFloat32;

// All outputs of a node whose inputs are constants, on the portable kernel if none is `expected`.
Values Evaluate(const compiler::Node& node, const FastKernel* expected, int threads,
                std::vector<uint8_t>* first_bytes = nullptr);

// The tolerance is a share of each value, or of `floor` for smaller ones. Where `applies` is false
// for a choice of microkernels, that is left out. It fails if all are.
void Compare(const FastKernel& kernel, const Expr& x, float tolerance = 1e-5, float floor = 1,
             bool (*applies)() = nullptr);

// Byte for byte.
void CompareExactly(const FastKernel& kernel, const Expr& x);

// The rows of all tables.
std::vector<const simd::Microkernel*> AllMicrokernels();
// Calls the function with the CPU masked to what each row needs, and then with the rows of
// odd_tiles.h and emulated_amx.h. It leaves out those that cannot matter to the node, if it is
// given one.
void ForEachChoiceOfMicrokernels(const std::function<void(const std::string& name)>& visit,
                                 const compiler::Node* node = nullptr);

class Simd : public testing::Test {
 protected:
  int Pick(int low, int high) { return std::uniform_int_distribution(low, high)(generator); }
  int PickFrom(std::initializer_list<int> choices) {
    return choices.begin()[Pick(0, static_cast<int>(choices.size()) - 1)];
  }

  Expr Constant(const Dims& shape, const Values& values) {
    return builder.Constant(kFloat, shape, compiler::DataOf(values));
  }

  Expr Random(const Dims& shape, float offset = 0, float spread = 1) {
    Values values(Count(shape).constant());
    for (float& value : values)
      value = offset + spread * std::normal_distribution<float>()(generator);
    if (has_nan && !values.empty()) values[Pick(0, static_cast<int>(values.size()) - 1)] = NAN;
    return Constant(shape, values);
  }

  // Small numbers, many of them equal, with some whose bits are all random.
  Expr AnyOf(DType type, const Dims& shape) {
    const Expr small = Folded(Apply(
        ops::kRound, Random(shape, type == DType::kBool ? 0 : 2, type == DType::kBool ? 1 : 6)));
    const Bytes plain = (type == kFloat ? small : Folded(Cast(small, type)))
                            .value()
                            ->constant.value_or(compiler::Data())
                            .bytes;
    std::vector<uint8_t> bytes(plain.begin(), plain.end());
    for (size_t at = 0; at < bytes.size() && type != DType::kBool; at += ElementBytes(type)) {
      if (Pick(0, 9) == 0) std::generate_n(&bytes[at], ElementBytes(type), std::ref(generator));
    }
    return builder.Constant(type, shape, compiler::DataOf(bytes));
  }

  // Scaled so that a layer's results are near 1.
  Expr Weight(const Dims& shape) {
    return Random(shape, 0, 1 / std::sqrt(static_cast<float>(Count(shape, 1).constant())));
  }

  Expr AnyWeight(const Dims& shape) {
    const Expr weight = Weight(shape);
    const int kind = Pick(0, 3);
    return kind < 2 ? weight : Folded(Cast(weight, kind == 2 ? DType::kFloat16 : DType::kBFloat16));
  }

  Expr Folded(const Expr& x) {
    Diagnostic diagnostic;
    std::vector<compiler::Data> results;
    const compiler::Node& node = *x.value()->producer;
    EXPECT_TRUE(compiler::ExampleCall(node, diagnostic).Evaluate(*node.op, &results).ok());
    return builder.Constant(x.type(), x.shape(), results.at(0));
  }

  Expr Emit(const Operator& op, const std::vector<Expr>& inputs, const Dims& shape,
            compiler::Attributes attributes = {}) {
    return builder.Emit(op, inputs, kFloat, shape, std::move(attributes));
  }

  std::vector<double> Bounds() {
    return {Pick(0, 1) == 0 ? -HUGE_VAL : -0.5, Pick(0, 1) == 0 ? HUGE_VAL : 1};
  }
  int Activation() {
    return PickFrom(
        {-1, -1, ops::FindElementOp(&ops::kSilu), ops::FindElementOp(&ops::kHardSwish)});
  }

  // Adds an axis of a window to the integers, and gives the output's size.
  compiler::SymInt Slide(Dims& ints, const compiler::SymInt& input, int kernel, int stride,
                         int dilation, int padding) {
    const int extent = (kernel - 1) * dilation + 1;
    const int before = Pick(0, padding);
    const compiler::SymInt after = Max(Pick(0, padding), extent - before - input);
    ints.insert(ints.end(), {kernel, stride, dilation, before, after});
    return (input + before + after - extent) / stride + 1;
  }

  // Makes the layer a fused one.
  Expr Fused(const Operator& op, Expr x, Expr weight, const Dims& shape, Dims ints, int tile = 0) {
    ints.insert(ints.end(), {Activation(), tile});
    return Emit(op, {x, weight, Random({weight.size(0)}), Pick(0, 1) == 0 ? Random(shape) : Expr()},
                shape, {ints, Bounds()});
  }

  compiler::Module module;
  std::vector<compiler::Node*> nodes;
  compiler::Builder builder{module, nodes};
  bool has_nan = false;
  std::mt19937 generator{1};  // NOLINT(bugprone-random-generator-seed)
};

}  // namespace tallow::test
