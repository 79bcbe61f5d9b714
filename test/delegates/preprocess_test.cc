// The six steps of XNNPACK's preprocess, each on its own.
#include "delegates/xnnpack/backend/backend.h"
#include "delegates/xnnpack/preprocess/delegate.h"
#include "runtime/executor/flatbuffer.h"
#include "schema/xnnpack_graph_generated.h"
#include "test/test_model.h"

namespace tallow::test {
namespace {

using schema::xnnpack::Op;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class Preprocess : public testing::Test {
 protected:
  const schema::xnnpack::Graph& Blob(const std::vector<Expr>& outputs,
                                     const std::map<std::string, std::string>& specs = {}) {
    result = xnnpack::Delegate(specs).Preprocess(model.module, model.Finish(outputs), weights);
    return *schema::xnnpack::GetGraph(result.blob.data.data());
  }

  Expr ConstantPlaceholder(const Dims& shape, const std::vector<float>& values) {
    const Expr constant = model.Constant(shape, values);
    model.method.graph.inputs.push_back(constant.value());
    return constant;
  }

  // Calls the backend directly, with the inputs and then the outputs.
  Status Execute(std::vector<Floats>& operands, size_t input_count) {
    std::vector<Tensor> tensors;
    for (Floats& operand : operands) tensors.push_back(operand.tensor());
    std::vector<int64_t> sizes;
    for (const compiler::SymInt& size : result.ints) sizes.push_back(size.hint());
    const uint32_t ids[] = {0, 1, 2, 3, 4, 5, 6, 7};
    Frame frame = {tensors.data(), sizes.data(), &diagnostic};
    const KernelContext call = {&frame,
                                {ids, input_count},
                                {ids + input_count, operands.size() - input_count},
                                {ids, sizes.size()},
                                {}};
    Owned<BackendStore> store;
    Owned<BackendSession> session;
    Owned<DelegateCall> instance;
    TALLOW_TRY(xnnpack::kBackend.open(xnnpack::kBackend, weights, Heap(), diagnostic, &store));
    TALLOW_TRY(store->Verify(result.blob.data, diagnostic));
    TALLOW_TRY(store->OpenSession(Heap(), nullptr, diagnostic, &session));
    TALLOW_TRY(session->Instantiate(result.blob.data, diagnostic, &instance));
    TALLOW_TRY(instance->Prepare(call));
    return instance->Run(call);
  }

  static std::vector<uint32_t> InputsOf(const schema::xnnpack::Graph& graph, uint32_t node) {
    const Span<const uint32_t> inputs = View(graph.nodes()->Get(node)->inputs());
    return {inputs.begin(), inputs.end()};
  }

  TestModel model;
  compiler::ConstantPool weights;
  compiler::Preprocessed result;
  Diagnostic diagnostic;
};

TEST_F(Preprocess, RunsItsPassesByDefault) {
  Blob({Apply(ops::kSilu, model.Input({4}))});
  EXPECT_THAT(result.blob.operators, ElementsAre("sigmoid", "multiply"));
}

TEST_F(Preprocess, RunsOnlyThePassesThatItsSpecsSelect) {
  const Expr silu = Apply(ops::kSilu, model.Input({4}));
  EXPECT_EQ(xnnpack::Delegate().WhyNot(*silu.value()->producer), "");
  const std::map<std::string, std::string> specs = {{"passes", "split_concats"}};
  EXPECT_EQ(xnnpack::Delegate(specs).WhyNot(*silu.value()->producer), "XNNPACK has no silu");
  EXPECT_THAT(MessageOf([&] { Blob({silu}, specs); }), HasSubstr("XNNPACK has no silu"));
  EXPECT_THAT(MessageOf([&] { Blob({}, {{"passes", "split"}}); }),
              HasSubstr("split_activations, split_concats"));
  EXPECT_THAT(MessageOf([&] { Blob({}, {{"pass", ""}}); }), HasSubstr("no option 'pass'"));
}

TEST_F(Preprocess, GivesExternalIdsToPlaceholdersThatAreNotConstantsAndThenToOutputs) {
  const Expr a = model.Input({2});
  const Expr constant = ConstantPlaceholder({2}, {1, 2});
  const Expr b = model.Input({2});
  const Expr first = b * constant;  // b is used first, but comes second
  const Expr second = a - first;
  const auto& graph = Blob({second, first});
  EXPECT_EQ(graph.input_count(), 2);
  EXPECT_EQ(graph.output_count(), 2);
  EXPECT_THAT(InputsOf(graph, 0), ElementsAre(1, 4));
  EXPECT_EQ(graph.nodes()->Get(0)->output(), 3);
  EXPECT_THAT(InputsOf(graph, 1), ElementsAre(0, 3));
  EXPECT_EQ(graph.nodes()->Get(1)->output(), 2);
}

TEST_F(Preprocess, AnOutputThatIsAnInputOrAppearsTwiceStillWorks) {
  const Expr x = model.Input({2});
  const Expr y = -x;
  EXPECT_EQ(Blob({y, x, y}).output_count(), 3);
  std::vector<Floats> operands = {{{2}, {1, -2}}, {{2}, {}}, {{2}, {}}, {{2}, {}}};
  ASSERT_OK(Execute(operands, 1), diagnostic);
  EXPECT_THAT(ValuesOf(operands[1].tensor()), ElementsAre(-1, 2));
  EXPECT_THAT(ValuesOf(operands[2].tensor()), ElementsAre(1, -2));
  EXPECT_THAT(ValuesOf(operands[3].tensor()), ElementsAre(-1, 2));
}

TEST_F(Preprocess, RefusesAPlaceholderThatIsNotInTheDefaultDimOrder) {
  const Expr pixels = model.Input({1, 3, 4, 4}, "pixels");
  pixels.value()->dim_order = {0, 2, 3, 1};
  EXPECT_THAT(MessageOf([&] { Blob({-pixels}); }),
              AllOf(HasSubstr("'pixels'"), HasSubstr("(0, 2, 3, 1)"), HasSubstr("(0, 1, 2, 3)")));
}

TEST_F(Preprocess, TakesTheDefaultDimOrderWhenItIsSpeltOut) {
  const Expr x = model.Input({2, 3});
  x.value()->dim_order = {0, 1};
  EXPECT_EQ(Blob({-x}).nodes()->Get(0)->op(), Op::Negate);
}

TEST_F(Preprocess, RefusesANodeThatHasNoVisitor) {
  model.At("model.py:12");
  EXPECT_THAT(MessageOf([&] { Blob({Apply(ops::kSin, -model.Input({4}))}); }),
              AllOf(HasSubstr("XNNPACK has no sin"), HasSubstr("model.py:12")));
}

TEST_F(Preprocess, PacksConstantsAlignedAndOnceWithEntryZeroMeaningNone) {
  const Expr x = model.Input({3});
  const Expr shifted = x + ConstantPlaceholder({3}, {1, 2, 3});
  const Expr scaled = shifted * ConstantPlaceholder({3}, {4, 5, 6});
  const auto& graph = Blob({scaled - ConstantPlaceholder({3}, {1, 2, 3})});
  const auto entry_of = [&](uint32_t node) {
    return graph.values()->Get(InputsOf(graph, node)[1])->constant();
  };
  EXPECT_EQ(graph.values()->Get(0)->constant(), 0);
  EXPECT_THAT((std::vector{entry_of(0), entry_of(1), entry_of(2)}), ElementsAre(1, 2, 1));
  ASSERT_EQ(graph.constants()->size(), 3);
  EXPECT_EQ(graph.constants()->Get(0)->bytes(), 0);
  const schema::xnnpack::Constant& second = *graph.constants()->Get(2);
  EXPECT_EQ(second.offset(), 64);
  EXPECT_EQ(weights.bytes(), 64 + 12);
  const auto* stored = static_cast<const float*>(weights.Find(second.offset(), second.bytes()));
  EXPECT_THAT(std::vector(stored, stored + 3), ElementsAre(4, 5, 6));
}

TEST_F(Preprocess, MapsEachNodeToItsDebugHandle) {
  const uint32_t first = model.At("model.py:3");
  const Expr silu = Apply(ops::kSilu, model.Input({4}));
  const uint32_t second = model.At("model.py:4");
  EXPECT_EQ(Blob({-silu}).nodes()->size(), 3);
  EXPECT_THAT(result.blob.debug_handles, ElementsAre(first, first, second));
  EXPECT_EQ(model.module.origins[result.blob.debug_handles[2]].source, "model.py:4");
}

// XNNPACK itself would read past the smaller input.
TEST_F(Preprocess, TheBackendRefusesShapesThatDisagree) {
  const Expr a = model.Input({2, 3});
  Blob({Concat(std::vector{a, model.Input({5, 3})}, 0)});
  std::vector<Floats> operands = {{{2, 3}, {}}, {{5, 3}, {}}, {{7, 3}, {}}};
  ASSERT_OK(Execute(operands, 2), diagnostic);
  operands[0].shape = {1, 3};
  EXPECT_EQ(Execute(operands, 2).error(), Error::kDamagedFile);
  std::replace(result.ints.begin(), result.ints.end(), compiler::SymInt(2), compiler::SymInt(1));
  EXPECT_EQ(Execute(operands, 2).error(), Error::kBadOperands);
}

TEST(PackedWeights, LayersThatShareBytesButNotLayoutGetTheirOwn) {
  TestModel model;
  const std::vector<float> bytes = {1, 2, 3, 4, 5, 6};
  const Expr wide = Linear(model.Input({1, 3}), model.Constant({2, 3}, bytes));
  const Expr tall = Linear(wide, model.Constant({3, 2}, bytes));
  model.Finish({tall, Linear(Apply(ops::kFloor, wide), model.Constant({3, 2}, bytes)),
                Linear(Apply(ops::kFloor, Apply(ops::kAbs, Apply(ops::kFloor, tall))),
                       model.Constant({2, 3}, bytes))});
  EXPECT_THAT(RunOnce(model.Compile(true), {{{1, 3}, {1, 0, 0}}}),
              ElementsAre(ElementsAre(9, 19, 29), ElementsAre(9, 19, 29), ElementsAre(134, 305)));
}

}  // namespace
}  // namespace tallow::test
