// Through the C++ API, and so the C one too. test/formats/test_version_3_files.py made the file.
#include "gmock/gmock.h"
#include "tallow/tallow.hpp"

namespace {

using testing::ElementsAre;

std::vector<float> ValuesOf(const tallow::Tensor& tensor) {
  return {tensor.data<float>(), tensor.data<float>() + tensor.size()};
}

TEST(State, IsListedSetSavedAndLoaded) {
  const tallow::Program program("test/formats/version_3_state.tlw");
  EXPECT_THAT(program.Methods(), ElementsAre("forward"));
  EXPECT_EQ(program.Metadata().at("version"), "1");
  ASSERT_EQ(program.States().size(), 2U);

  tallow::Executor executor(program);
  float values[] = {5, 7};
  executor.SetState("total", tallow::Tensor(values, sizeof(values), {2}));
  const std::string path = testing::TempDir() + "total.state";
  executor.SaveState(path, {"total"});
  executor.Reset();
  EXPECT_THAT(ValuesOf(executor.GetState("total")), ElementsAre(0, 0));
  executor.LoadState(path);
  executor.Trim();
  float zeros[4] = {};
  EXPECT_THAT(ValuesOf(executor({tallow::Tensor(zeros, sizeof(zeros), {4})})[0]),
              ElementsAre(5, 7));
  EXPECT_THROW(executor.SetState("total", tallow::Tensor(zeros, sizeof(zeros), {4})),
               tallow::Error);
  EXPECT_THROW(executor.GetState("other"), tallow::Error);
}

TEST(Device, IsTheCpuWithoutABodyForTheGpu) {
  const tallow::Program program("test/formats/version_3_state.tlw");
  const tallow::DeviceInfo info = tallow::Executor(program).device();
  EXPECT_EQ(info.kind, tallow::Device::kCpu);
  EXPECT_THAT(info.reason, testing::HasSubstr("no body"));
  EXPECT_THROW(tallow::Executor(program, tallow::Device::kGpu), tallow::Error);
}

}  // namespace
