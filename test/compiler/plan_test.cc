#include "compiler/passes/rewriter.h"
#include "compiler/plan/memory_plan.h"
#include "test/test_model.h"

namespace tallow::test {
namespace {

using compiler::MemoryPlan;
using testing::HasSubstr;

class Plan : public testing::Test {
 protected:
  // Softmax does not work in place, so each link needs a buffer of 4096 bytes.
  MemoryPlan PlanChain(int length) {
    Expr x = model.Input({1024});
    for (int i = 0; i < length; ++i) x = Apply(ops::kSoftmax, x, {{0}});
    model.Finish({x});
    return PlanMemory(model.module, model.method, compiler::Order::kSourceOrder);
  }
  std::string Check(const MemoryPlan& plan) const {
    return MessageOf([&] { CheckMemoryPlan(model.method, plan); });
  }

  TestModel model;
};

TEST_F(Plan, ReusesMemoryByLifetime) { EXPECT_EQ(PlanChain(10).fixed_arena_bytes, 2 * 4096); }

TEST_F(Plan, MakesViewsFreeAndWorksInPlace) {
  const Expr rows = Reshape(Apply(ops::kExp, Apply(ops::kSin, model.Input({1024}))), {4, 256});
  model.Finish({Reduce(ops::kSum, Slice(rows, 0, 1, 2), {1})});
  const MemoryPlan plan = PlanMemory(model.module, model.method, compiler::Order::kSourceOrder);
  EXPECT_EQ(plan.schedule.steps.size(), 3);
  EXPECT_EQ(plan.fixed_arena_bytes, 4096 + 64);
}

TEST_F(Plan, UpdatesAnInputInPlace) {
  const Expr cache = model.Input({1024});
  const Expr updated = SliceScatter(cache, model.Input({2}), 0, 5);
  model.Finish({Reduce(ops::kSum, updated, {0})}).outputs.push_back(updated.value());
  model.method.updated_inputs = {0};
  const MemoryPlan plan = PlanMemory(model.module, model.method, compiler::Order::kSourceOrder);
  EXPECT_EQ(plan.schedule.steps.size(), 2);
  EXPECT_EQ(plan.fixed_arena_bytes, 64);
}

TEST_F(Plan, TheCheckFindsOverlappingOffsets) {
  MemoryPlan plan = PlanChain(3);
  plan.buffers[3].location = plan.buffers[2].location + 64;
  EXPECT_THAT(Check(plan), HasSubstr("no two live buffers overlap"));
}

TEST_F(Plan, TheCheckFindsALifetimeThatIsTooShort) {
  MemoryPlan plan = PlanChain(3);
  --plan.buffers[2].last_use;
  EXPECT_THAT(Check(plan), HasSubstr("within its lifetime"));
}

TEST_F(Plan, TheCheckFindsASharedBuffer) {
  MemoryPlan plan = PlanChain(3);
  plan.buffers[2].last_use = 2;
  plan.root_buffers[plan.schedule.steps[1].outputs[0]] = 2;
  EXPECT_THAT(Check(plan), HasSubstr("works in place"));
}

TEST(Rewriter, NamesARuleThatGoesWrong) {
  TestModel model;
  compiler::Graph& graph = model.Finish({Apply(ops::kSin, model.Input({2, 3}))});
  const compiler::Rule broken = {"halve", &ops::kSin,
                                 [](compiler::Builder& b, const compiler::Node& node) {
                                   return Slice(b(node.inputs[0]), 0, 0, 1);
                                 }};
  EXPECT_THAT(MessageOf([&] { RunPass("test", {broken}, model.module, graph); }),
              HasSubstr("the rule halve"));
}

}  // namespace
}  // namespace tallow::test
