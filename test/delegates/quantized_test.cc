// Lower precision through XNNPACK, which picks other microkernels on each kind of Arm core.
#include <cmath>

#include "test/test_model.h"

namespace tallow::test {
namespace {

using compiler::Precision;

constexpr int kRows = 5;
constexpr int kDepth = 64;
constexpr int kFilters = 24;

std::vector<float> Wave(int count, float step) {
  std::vector<float> values(count);
  for (int i = 0; i < count; ++i) values[i] = std::sin(step * static_cast<float>(i * i % 1009));
  return values;
}

void ExpectNearTheFloatResult(Precision precision, float tolerance, float size_of_x = 1) {
  std::vector<float> x = Wave(kRows * kDepth, 0.7F);
  for (float& element : x) element *= size_of_x;
  const std::vector<float> weight = Wave(kFilters * kDepth, 1.3F);
  TestModel model;
  const Expr input = model.Input({kRows, kDepth});
  model.Finish(
      {model.builder.Emit(ops::kLinear, {input, model.Constant({kFilters, kDepth}, weight)},
                          DType::kFloat32, {kRows, kFilters}, {{}, {-HUGE_VAL, HUGE_VAL}})});
  compiler::Quantization quantization;
  quantization.precision = precision;
  const File file = model.Compile(true, quantization);

  EXPECT_TRUE(IsAllDelegated(file));
  const std::vector<float> actual = RunOnce(file, {{{kRows, kDepth}, x}})[0];
  double error = 0;
  double size = 0;
  for (int i = 0; i < kRows * kFilters; ++i) {
    double sum = 0;
    for (int k = 0; k < kDepth; ++k)
      sum += x[i / kFilters * kDepth + k] * weight[i % kFilters * kDepth + k];
    error += std::pow(actual[i] - sum, 2);
    size += sum * sum;
  }
  EXPECT_LT(std::sqrt(error / size), tolerance);
}

// Each tolerance is about twice the error of rounding to that type.
TEST(QuantizedXnnpack, Float16) { ExpectNearTheFloatResult(Precision::kFloat16, 0.004F); }
TEST(QuantizedXnnpack, Int8) { ExpectNearTheFloatResult(Precision::kInt8Dynamic, 0.01F); }
TEST(QuantizedXnnpack, Int4) { ExpectNearTheFloatResult(Precision::kInt4, 0.15F); }

// Only where the CPU computes in float16 does this overflow.
TEST(QuantizedXnnpack, ResultsBeyondFloat16) {
  ExpectNearTheFloatResult(Precision::kFloat16, 0.004F, 1e6F);
}

}  // namespace
}  // namespace tallow::test
