#include "tallow/tallow.h"
#include "test/test_model.h"

namespace tallow::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string Take(tallow_error* error) {
  std::string message = tallow_error_message(error);
  tallow_error_free(error);
  return message;
}

// x -> (-x, the element of x at the position x[0])
class CApi : public testing::Test {
 protected:
  void SetUp() override {
    TestModel model;
    const Expr x = model.Input({3});
    model.At("model.py:9");
    model.Finish({-x, Index(x, {Slice(x, 0, 0, 1)}, 0)});
    file = model.Compile(true);
    tallow_program* program = nullptr;
    ASSERT_EQ(Take(tallow_program_load_buffer(file.data(), file.size(), nullptr, &program)), "");
    ASSERT_EQ(Take(tallow_executor_create(program, nullptr, &executor)), "");
    tallow_program_free(program);  // the executor keeps it alive
  }
  void TearDown() override {
    tallow_executor_free(executor);
    for (const tallow_tensor& output : outputs) tallow_tensor_free(output.data);
  }
  std::string Invoke() {
    return Take(tallow_executor_run(executor, nullptr, &input, 1, outputs, 2));
  }

  File file;
  tallow_executor* executor = nullptr;
  float values[6] = {2, 9, 1, 9, 0, 9};
  tallow_tensor input = {values, 0, TALLOW_FLOAT32, 1, {3}, nullptr};
  tallow_tensor outputs[2] = {};
};

TEST_F(CApi, TakesStridesEvenNegativeOnes) {
  const int64_t stride = -2;
  input.data = values + 4;
  input.strides = &stride;
  ASSERT_EQ(Invoke(), "");
  const auto* result = static_cast<float*>(outputs[0].data);
  EXPECT_THAT(std::vector(result, result + outputs[0].sizes[0]), ElementsAre(0, -1, -2));
}

TEST_F(CApi, AFailedRunLeavesNothingToFreeAndTheExecutorWorking) {
  values[0] = 3;
  EXPECT_THAT(Invoke(), testing::AllOf(HasSubstr("index 3 is out of range"),
                                       HasSubstr("model.py:9 in layer")));
  EXPECT_EQ(outputs[0].data, nullptr);
  values[0] = 1;
  ASSERT_EQ(Invoke(), "");
  EXPECT_EQ(*static_cast<float*>(outputs[1].data), 9);
}

TEST_F(CApi, RefusesWrongCalls) {
  EXPECT_THAT(Take(tallow_executor_run(nullptr, nullptr, &input, 1, outputs, 2)),
              HasSubstr("null"));
  EXPECT_THAT(Take(tallow_executor_run(executor, "decode", &input, 1, outputs, 2)),
              HasSubstr("call one of: forward"));
  EXPECT_THAT(Take(tallow_executor_run(executor, nullptr, &input, 0, outputs, 2)),
              HasSubstr("takes 1 input"));
  EXPECT_THAT(Take(tallow_executor_run(executor, nullptr, &input, 1, outputs, 1)),
              HasSubstr("gives 2 output"));
  const tallow_tensor good = input;
  const auto with = [&](auto member, auto value) {
    input = good;
    input.*member = value;
    return Invoke();
  };
  EXPECT_THAT(with(&tallow_tensor::data, nullptr), HasSubstr("is null"));
  EXPECT_THAT(with(&tallow_tensor::capacity, 11), HasSubstr("capacity of 11"));
  EXPECT_THAT(with(&tallow_tensor::rank, 9), HasSubstr("impossible"));
  EXPECT_THAT(with(&tallow_tensor::type, -1), HasSubstr("impossible"));
}

TEST_F(CApi, SaysHowLargeAnOutputMustBe) {
  float small[2] = {};
  outputs[0] = {small, sizeof(small), 0, 0, {}, nullptr};
  EXPECT_THAT(Invoke(), HasSubstr("float32 [3] needs 12"));
  EXPECT_EQ(std::exchange(outputs[0].data, nullptr), small);
}

}  // namespace
}  // namespace tallow::test
