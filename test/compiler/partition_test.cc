#include "compiler/partition/partition.h"

#include "delegates/xnnpack/preprocess/delegate.h"
#include "test/test_model.h"

namespace tallow::test {
namespace {

using testing::ElementsAre;

// Gives a blob that fails its trial build.
class Faulty final : public compiler::Delegate {
 public:
  const Backend& backend() const override { return inner_.backend(); }
  std::string WhyNot(const compiler::Node& node) const override { return inner_.WhyNot(node); }
  compiler::Preprocessed Preprocess(compiler::Module& module, compiler::Graph& partition,
                                    compiler::ConstantPool& weights) const override {
    compiler::Preprocessed result = inner_.Preprocess(module, partition, weights);
    result.blob.data.resize(16);
    return result;
  }

 private:
  xnnpack::Delegate inner_;
};

// XNNPACK takes abs and add, and lacks sin.
class Partitioning : public testing::Test {
 protected:
  std::vector<std::string> Steps(const std::vector<Expr>& outputs,
                                 const compiler::Delegate& delegate = EagerXnnpack(),
                                 const std::set<std::string>& disabled = {}) {
    model.Finish(outputs);
    Partition(model.module, delegate, disabled, weights);
    std::vector<std::string> steps;
    for (const compiler::Node* node : model.method.graph.nodes) {
      steps.push_back(node->op != nullptr ? node->op->name
                                          : "[" + compiler::Join(node->blob.operators) + "]");
    }
    return steps;
  }
  const std::string& Reason(size_t node) const { return model.method.graph.nodes[node]->note; }

  TestModel model;
  Expr x = model.Input({2, 3});
  compiler::ConstantPool weights;
};

TEST_F(Partitioning, MergesAcrossAKernelThatStandsBeside) {
  const Expr a = Apply(ops::kAbs, x);
  EXPECT_THAT(Steps({a + Apply(ops::kSin, x)}), ElementsAre("sin", "[abs, add]"));
  EXPECT_EQ(Reason(0), "XNNPACK has no sin");
}

TEST_F(Partitioning, SplitsWhereMergingWouldMakeACycle) {
  const Expr a = Apply(ops::kAbs, x);
  EXPECT_THAT(Steps({a + Apply(ops::kSin, a)}), ElementsAre("[abs]", "sin", "[add]"));
}

TEST_F(Partitioning, LeavesViewsAtItsEdgesOutside) {
  const Expr inner = Apply(ops::kAbs, Reshape(Apply(ops::kAbs, Flatten(x)), {3, 2}));
  EXPECT_THAT(Steps({Apply(ops::kSin, Flatten(inner))}),
              ElementsAre("reshape", "[abs, reshape, abs]", "reshape", "sin"));
}

TEST_F(Partitioning, ByDefaultOnlyHeavyNodesStartAPartition) {
  const Expr layer = Linear(Apply(ops::kAbs, x), model.Constant({1, 3}, {1, 2, 3}));
  EXPECT_THAT(Steps({Apply(ops::kAbs, layer)}, xnnpack::Delegate()),
              ElementsAre("abs", "[linear, abs]"));
  EXPECT_EQ(Reason(0), "it is too light to start a partition");
}

TEST_F(Partitioning, KeepsDisabledOperatorsOut) {
  EXPECT_THAT(Steps({Apply(ops::kAbs, x) + x}, EagerXnnpack(), {"add"}),
              ElementsAre("[abs]", "add"));
  EXPECT_EQ(Reason(1), "it is in disabled_ops");
}

TEST_F(Partitioning, ABlobThatFailsItsTrialGoesBackToTheKernels) {
  EXPECT_THAT(Steps({Apply(ops::kAbs, x) + x}, Faulty()), ElementsAre("abs", "add"));
  EXPECT_THAT(Reason(0), testing::HasSubstr("its partition was refused"));
}

}  // namespace
}  // namespace tallow::test
