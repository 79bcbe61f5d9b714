// NaN and infinity through XNNPACK, whose microkernels differ on each kind of CPU.
#include <cmath>

#include "test/test_model.h"

namespace tallow::test {
namespace {

constexpr int kSide = 6;
constexpr int kChannels = 8;

using Layer = std::function<Expr(TestModel&, Expr)>;

std::vector<float> Wave(int64_t count) {
  std::vector<float> values(count);
  for (size_t i = 0; i < values.size(); ++i) values[i] = std::sin(1 + 0.7F * static_cast<float>(i));
  return values;
}

void ExpectAsOnTheKernels(const Layer& layer) {
  const auto compile = [&](bool with_xnnpack) {
    TestModel model;
    model.Finish({layer(model, model.Input({1, kSide, kSide, kChannels}))});
    return model.Compile(with_xnnpack);
  };
  const File files[] = {compile(true), compile(false)};
  ASSERT_TRUE(IsAllDelegated(files[0]));
  const Shape shape = {1, kSide, kSide, kChannels};
  for (const float special : {NAN, INFINITY, -INFINITY, -1e30F}) {
    std::vector<float> x = Wave(shape.Count());
    x[(2 * kSide + 3) * kChannels + 5] = special;
    const std::vector<float> actual = RunOnce(files[0], {{shape, x}})[0];
    const std::vector<float> expected = RunOnce(files[1], {{shape, x}})[0];
    for (size_t i = 0; i < expected.size(); ++i) {
      const bool is_near =
          std::fabs(actual[i] - expected[i]) <= 1e-4 * (1 + std::fabs(expected[i]));
      ASSERT_TRUE(std::isfinite(expected[i]) ? is_near
                  : std::isnan(expected[i])  ? std::isnan(actual[i])
                                             : actual[i] == expected[i])
          << actual[i] << " is not " << expected[i] << " at " << i << ", for " << special;
    }
  }
}

TEST(XnnpackNotFinite, Convolutions) {
  for (const int kernel : {1, 2, 3}) {
    for (const auto& [filters, groups] : {std::pair{2, 1}, {40, 1}, {kChannels, kChannels}}) {
      SCOPED_TRACE(compiler::Text("kernel ", kernel, ", filters ", filters));
      const Dims weight = {filters, kernel, kernel, kChannels / groups};
      const Dims result = {1, kSide + 1 - kernel, kSide + 1 - kernel, filters};
      const Dims ints = {groups, kernel, 1, 1, 0, 0, kernel, 1, 1, 0, 0};
      ExpectAsOnTheKernels([&](TestModel& model, Expr x) {
        return model.builder.Emit(ops::kConvolution,
                                  {x, model.Constant(weight, Wave(Count(weight).constant()))},
                                  DType::kFloat32, result, {ints, {0, HUGE_VAL}});
      });
    }
  }
}

TEST(XnnpackNotFinite, Linear) {
  for (const int filters : {1, 3, 40}) {
    ExpectAsOnTheKernels([&](TestModel& model, Expr x) {
      return Linear(x, model.Constant({filters, kChannels}, Wave(int64_t{filters} * kChannels)));
    });
  }
}

TEST(XnnpackNotFinite, Pooling) {
  for (const Operator* op : {&ops::kMaxPool, &ops::kAveragePool}) {
    for (const int kernel : {2, 4}) {
      ExpectAsOnTheKernels([&](TestModel& model, Expr x) {
        const int first = op == &ops::kMaxPool ? 0 : static_cast<int>(ops::kCountInside);
        return model.builder.Emit(*op, {x}, DType::kFloat32,
                                  {1, kSide + 1 - kernel, kSide + 1 - kernel, kChannels},
                                  {{first, kernel, 1, 1, 0, 0, kernel, 1, 1, 0, 0}});
      });
    }
  }
}

TEST(XnnpackNotFinite, Activations) {
  ExpectAsOnTheKernels([](TestModel&, Expr x) { return Clamp(x, 0, 6); });
  ExpectAsOnTheKernels([](TestModel&, Expr x) { return Apply(ops::kLeakyRelu, x, {{}, {0.1}}); });
  for (const Operator* op : {&ops::kGelu, &ops::kGeluTanh, &ops::kHardSigmoid, &ops::kHardSwish,
                             &ops::kSigmoid, &ops::kSilu, &ops::kTanh}) {
    SCOPED_TRACE(op->name);
    ExpectAsOnTheKernels([&](TestModel&, Expr x) { return Apply(*op, x); });
  }
}

}  // namespace
}  // namespace tallow::test
