// The numbers that files store, and that no schema covers. Never change one.
#include "gtest/gtest.h"
#include "kernels/operators.h"
#include "kernels/portable/attention.h"
#include "kernels/portable/chain.h"
#include "kernels/portable/dynamic_linear.h"
#include "kernels/portable/quantization.h"
#include "runtime/executor/program_file.h"
#include "schema/header.h"

namespace tallow {
namespace {

template <typename Enum>
void ExpectCountedFromZero(std::initializer_list<Enum> members) {
  int expected = 0;
  for (const Enum member : members) EXPECT_EQ(static_cast<int>(member), expected++);
}

TEST(StoredNumbers, ElementOps) {
  int number = 0;
  for (const char* name :
       {"add",        "subtract", "multiply", "divide", "maximum",   "minimum",      "clamp",
        "leaky_relu", "abs",      "negate",   "sqrt",   "rsqrt",     "exp",          "erf",
        "tanh",       "sigmoid",  "silu",     "gelu",   "gelu_tanh", "hard_sigmoid", "hard_swish"})
    EXPECT_STREQ(ops::ElementOperator(number++)->name, name);
}

TEST(StoredNumbers, Enums) {
  ExpectCountedFromZero({DType::kFloat32, DType::kFloat64, DType::kFloat16, DType::kBFloat16,
                         DType::kInt64, DType::kInt32, DType::kInt16, DType::kInt8, DType::kUInt8,
                         DType::kBool});
  ExpectCountedFromZero(
      {ops::kReplace, ops::kCombineAdd, ops::kCombineMultiply, ops::kCombineMax, ops::kCombineMin});
  ExpectCountedFromZero({ops::kBilinear, ops::kNearest, ops::kBicubic, ops::kNearestExact,
                         ops::kBilinearAntialiased, ops::kBicubicAntialiased});
  ExpectCountedFromZero({ops::kQuery, ops::kKey, ops::kValue, ops::kResult});
  ExpectCountedFromZero(
      {ops::QuantizedLayer::kBias, ops::QuantizedLayer::kMultiplier, ops::QuantizedLayer::kShift});
  ExpectCountedFromZero({schema::kProgramSection, schema::kWideConstantSection,
                         schema::kWeightSection, schema::kDebugSection});
}

TEST(StoredNumbers, Constants) {
  EXPECT_EQ(ops::kCountInside, 0);
  EXPECT_EQ(ops::kCountWithPadding, -1);
  EXPECT_EQ(ops::kMaskedRowsAreNan, 16);
  EXPECT_EQ(ops::kHidesByAdding, 32);
  EXPECT_EQ(ops::kFractionBits, 24);
  EXPECT_EQ(ops::DynamicLinear::kNibbleGroup, 32);
  EXPECT_EQ(schema::kAlignment, 64U);
  EXPECT_STREQ(kRandomState, "random counter");
}

}  // namespace
}  // namespace tallow
