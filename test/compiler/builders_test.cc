// What a front end relies on. The expected shapes are those that PyTorch gives.
#include "compiler/ir/builders/control_flow.h"
#include "compiler/ir/builders/convolution.h"
#include "compiler/ir/builders/indexing.h"
#include "compiler/ir/builders/movement.h"
#include "compiler/ir/builders/products.h"
#include "compiler/ir/builders/recurrent.h"
#include "compiler/ir/builders/resampling.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "test/test_model.h"

namespace tallow::test {
namespace {

using testing::ElementsAre;

TEST(Builders, InferTheShapesOfWindows) {
  TestModel model;
  const compiler::SymInt batch = model.Batch();
  const Expr x = model.Input({batch, 11, 10, 4});
  const Expr weight = model.Input({6, 3, 3, 2});
  const compiler::Window window = {{3, 2, 1, 1, 1}, {3, 1, 2, 0, 0}};
  EXPECT_EQ(Convolution(x, weight, {}, 2, window).shape(), (Dims{batch, 6, 6, 6}));
  EXPECT_EQ(TransposedConvolution(x, weight, {}, 2, window).shape(), (Dims{batch, 21, 14, 6}));
  EXPECT_EQ(AdaptivePool(x, {ops::kMaxPool}, {4, 5})[0].shape(), (Dims{batch, 4, 5, 4}));
  // On the first axis, a further window would begin in the padding.
  const compiler::Window ceiled = {compiler::InCeilMode({2, 2, 1, 1, 1}, 11),
                                   compiler::InCeilMode({3, 2, 1, 0, 0}, 10)};
  EXPECT_EQ(Pool(x, {ops::kAveragePool}, ceiled)[0].shape(), (Dims{batch, 6, 5, 4}));
}

TEST(Builders, InferTheShapesOfProductsAndSamples) {
  TestModel model;
  const Expr query = model.Input({2, 1, 8, 5, 16});
  EXPECT_EQ(Attention(query, model.Input({3, 2, 7, 16}), model.Input({2, 7, 4}), {}, {}).shape(),
            (Dims{2, 3, 8, 5, 4}));
  EXPECT_EQ(
      compiler::Einsum("ij,...jk->k...i", {model.Input({2, 3}), model.Input({5, 3, 4})}).shape(),
      (Dims{4, 5, 2}));
  EXPECT_EQ(GridSample(model.Input({2, 3, 9, 9}), model.Input({2, 4, 5, 2}), {}).shape(),
            (Dims{2, 3, 4, 5}));
  const auto results = Recurrent(ops::kGru, model.Input({7, 2, 3}), {model.Input({2, 5})},
                                 {model.Input({15, 3}), model.Input({15, 5})}, false);
  EXPECT_EQ(results[0].shape(), (Dims{7, 2, 5}));
  EXPECT_EQ(results[1].shape(), (Dims{2, 5}));
}

TEST(Builders, ABranchTakesItsShapesFromItsBlocks) {
  TestModel model;
  const Expr x = model.Input({2});
  const auto block = [](double factor) {
    return [factor](compiler::Builder& /*b*/, const compiler::List<Expr>& inputs) {
      return compiler::List<Expr>{RepeatAxis(inputs[0] * factor, 0, 2, true)};
    };
  };
  model.Finish(If(Select(x, 0, 0) > 0, {x}, block(2), block(-1)));
  const File file = model.Compile(false);
  EXPECT_THAT(RunOnce(file, {{{2}, {1, 3}}})[0], ElementsAre(2, 6, 2, 6));
  EXPECT_THAT(RunOnce(file, {{{2}, {-1, 3}}})[0], ElementsAre(1, -3, 1, -3));
}

TEST(Builders, AnEmbeddingIsQuantizedWhateverItsOperatorIsCalled) {
  const auto bytes = [](bool is_embedding) {
    TestModel model;
    const Expr table = model.Constant({64, 64}, std::vector<float>(64 * 64, 0.5F));
    const Expr ids = Cast(model.Input({3}), DType::kInt64);
    model.Finish({is_embedding ? Embedding(table, ids) : Index(table, {ids}, 0)});
    return model.Compile(false, {compiler::Precision::kInt8Dynamic}).size();
  };
  EXPECT_LT(bytes(true), bytes(false) / 2);
}

TEST(Builders, AConstantMayComeInAnyDimOrder) {
  for (const bool with_xnnpack : {false, true}) {
    TestModel model;
    const Expr stored_by_columns = model.Constant({2, 3}, {1, 4, 2, 5, 3, 6});
    stored_by_columns.value()->dim_order = {1, 0};
    model.Finish({Linear(model.Input({1, 3}), stored_by_columns)});
    EXPECT_THAT(RunOnce(model.Compile(with_xnnpack), {{{1, 3}, {1, 10, 100}}})[0],
                ElementsAre(321, 654));
  }
}

}  // namespace
}  // namespace tallow::test
