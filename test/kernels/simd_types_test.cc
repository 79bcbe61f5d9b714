// The SIMD kernels that take integers and bools, or any type. Their results are exact.
#include "compiler/ir/builders/indexing.h"
#include "compiler/ir/builders/movement.h"
#include "test/kernels/simd_harness.h"

namespace tallow::test {
namespace {

constexpr DType kWholeTypes[] = {DType::kInt64, DType::kInt32, DType::kUInt8, DType::kBool};
constexpr DType kOneOfEachWidth[] = {DType::kUInt8, DType::kInt16, DType::kInt32, DType::kInt64};

TEST_F(Simd, Casts) {
  for (int from = 0; from < kTypeCount; ++from) {
    for (int to = 0; to < kTypeCount; ++to) {
      if (from == to) continue;
      const Expr cast =
          Cast(AnyOf(static_cast<DType>(from), {Pick(2000, 2100)}), static_cast<DType>(to));
      // A NaN may keep more or less of its payload.
      IsFloat(cast.type()) ? Compare(simd::kCast, cast, 0) : CompareExactly(simd::kCast, cast);
    }
  }
}

TEST_F(Simd, IntegerElementwise) {
  for (const Operator* op : simd::kIntegerElementwise.operators) {
    for (const DType type : kWholeTypes) {
      if (op == &ops::kWhere || !Contains(op->types, type)) continue;
      const Expr a = AnyOf(type, {Pick(2, 9), PickFrom({70, 5000})});
      const bool compares = op == &ops::kEqual || op == &ops::kNotEqual || op == &ops::kLess ||
                            op == &ops::kLessEqual;
      for (const Dims& shape : {a.shape(), Dims{a.size(1)}, Dims{a.size(0), 1}}) {
        const Expr b = op->signature.inputs.min > 1 ? AnyOf(type, shape) : Expr();
        CompareExactly(simd::kIntegerElementwise,
                       builder.Emit(*op, {a, b}, compares ? DType::kBool : type, a.shape()));
      }
    }
  }
}

TEST_F(Simd, AnyByteButZeroIsTrue) {
  const Expr bytes = AnyOf(DType::kUInt8, {300});
  const Expr odd = Folded(builder.Emit(ops::kBitcast, {bytes}, DType::kBool, {300}));
  const Expr equal = odd == Folded(Cast(bytes, DType::kBool));
  EXPECT_THAT(Evaluate(*equal.value()->producer, &simd::kIntegerElementwise, 1), testing::Each(1));
  CompareExactly(simd::kCast, Cast(odd, kFloat));
}

TEST_F(Simd, Where) {
  for (const DType type : kOneOfEachWidth) {
    const Dims shape = {Pick(2, 9), Pick(70, 5000)};
    CompareExactly(simd::kIntegerElementwise,
                   Where(AnyOf(DType::kBool, shape), AnyOf(type, shape), AnyOf(type, {})));
    CompareExactly(
        simd::kIntegerElementwise,
        Where(AnyOf(DType::kBool, {shape[1]}), AnyOf(type, {shape[0], 1}), AnyOf(type, shape)));
  }
}

TEST_F(Simd, IntegerReductions) {
  for (const Operator* op : simd::kIntegerReduction.operators) {
    for (const DType type : kWholeTypes) {
      for (int trial = 0; trial < 6 && Contains(op->types, type); ++trial)
        CompareExactly(
            simd::kIntegerReduction,
            Reduce(*op, AnyOf(type, {3, Pick(16, 600), trial < 4 ? 1 : Pick(16, 70)}), {1}));
    }
  }
}

TEST_F(Simd, Permutes) {
  for (const DType type : kOneOfEachWidth) {
    for (const Dims& shape :
         {Dims{3, 17, 1, 40}, Dims{2, 3, 150, 21}, Dims{5, 4, 19, 16}, Dims{1, 70, 2, 300}}) {
      const Expr x = AnyOf(type, shape);
      std::vector<int> order = {0, 1, 2, 3};
      while (std::next_permutation(order.begin(), order.end()))
        CompareExactly(simd::kTranspose, Permute(x, order));
    }
  }
}

TEST_F(Simd, OtherCopies) {
  using compiler::PadMode;
  for (int trial = 0; trial < 120; ++trial) {
    const DType type = kOneOfEachWidth[trial % 4];
    const Expr x = AnyOf(type, {Pick(9, 12), PickFrom({9, 40}), PickFrom({4, 9, 37, 700})});
    const int axis = Pick(0, 2);
    const int step = PickFrom({-2, -1, 1, 2, 3});
    const compiler::SymInt length = (x.size(axis) - 2) / std::abs(step) + 1;
    const compiler::SymInt start = step > 0 ? 1 : x.size(axis) - 1;
    const Expr slice = Slice(x, axis, start, length, step);
    CompareExactly(simd::kTranspose, slice);
    CompareExactly(simd::kTranspose,
                   SliceScatter(x, AnyOf(type, slice.shape()), axis, start, step));
    CompareExactly(
        simd::kTranspose,
        compiler::Concat({x, AnyOf(type, WithSize(x.shape(), axis, Pick(1, 3))), x}, axis));
    CompareExactly(simd::kTranspose, Expand(AnyOf(type, WithSize(x.shape(), axis, 1)), x.shape()));
    CompareExactly(simd::kTranspose, Unfold(x, axis, 3, Pick(1, 2)));
    const auto mode = static_cast<PadMode>(trial / 4 % 4);
    CompareExactly(simd::kTranspose,
                   PadWithMode(x, {{Pick(0, 1), 0}, {Pick(0, 3), 1}, {Pick(0, 3), Pick(0, 3)}},
                               mode, AnyOf(type, {})));
  }
}

TEST_F(Simd, Sorting) {
  for (int trial = 0; trial < 80; ++trial) {
    constexpr DType kTypes[] = {kFloat, DType::kFloat64, DType::kInt32, DType::kInt64};
    const int length = trial < 8 ? 20000 : PickFrom({1, 30, 200, 1000});
    const Expr x = AnyOf(kTypes[trial % 4], {trial < 8 ? 1 : Pick(1, 4), length, Pick(1, 2)});
    CompareExactly(simd::kSort, ArgSort(x, 1, Pick(0, 1) == 0,
                                        PickFrom({length, Pick(1, length), 1 + length / 100})));
  }
}

TEST_F(Simd, Suppression) {
  for (int trial = 0; trial < 30; ++trial) {
    has_nan = trial % 4 == 0;
    const int count = Pick(1, 300);
    // On a grid, so that some overlaps are the threshold itself.
    const Expr corners = Folded(Apply(ops::kRound, Random({count, 2}, 0, 4)));
    const Expr sides = Folded(Apply(ops::kRound, Random({count, 2}, 3)));
    const Expr boxes = Folded(compiler::Concat({corners, Folded(corners + sides)}, 1));
    CompareExactly(simd::kSuppression,
                   builder.Emit(ops::kSuppressBoxes, {boxes}, DType::kBool, {count},
                                ops::SuppressBoxesAttrs{trial % 3 == 0 ? 0.5 : 0.2}));
  }
}

}  // namespace
}  // namespace tallow::test
