// Meant for ThreadSanitizer too.
#include <filesystem>
#include <thread>

#include "test/safety/loaded.h"

namespace tallow::test {
namespace {

TEST(Threads, ManyExecutorsShareAProgramAndItsCache) {
  for (const char* name : {"fused", "int8", "int4", "all_xnnpack_float"}) {
    const std::string folder = testing::TempDir() + "/shared";
    const File usual[] = {UsualResult(name, 1), UsualResult(name, 2)};
    Loaded shared;
    ASSERT_EQ(shared.Load(PathOf(name), folder.c_str()), 0);
    std::vector<std::thread> threads(6);
    for (size_t i = 0; i < threads.size(); ++i) {
      threads[i] = std::thread([&, i] {
        for (int round = 0; round < 3; ++round) {
          Loaded own;
          EXPECT_EQ(own.Start(shared.program, 1 + static_cast<int>(i / 5)), 0);
          EXPECT_EQ(own.Run() + own.Run(), 0);
          EXPECT_EQ(own.result, usual[i / 5]);
        }
      });
    }
    for (std::thread& thread : threads) thread.join();
  }
}

// One instruction that would take hours.
File SlowModel() {
  constexpr int kSide = 4096;
  TestModel model;
  const Expr image = model.Input({1, kSide, kSide, 1});
  const Dims axis = {kSide / 2, 1, 1, 0, 0};
  Dims ints = {0};
  for (int i = 0; i < 2; ++i) ints.insert(ints.end(), axis.begin(), axis.end());
  model.Finish({model.builder.Emit(ops::kMaxPool, {Cast(image, DType::kFloat64)}, DType::kFloat64,
                                   {1, kSide / 2 + 1, kSide / 2 + 1, 1}, {ints})});
  return model.Compile(false);
}

TEST(Threads, ASecondCallIsRefusedAndACancelEndsEvenOneKernel) {
  Loaded loaded;
  ASSERT_EQ(loaded.Load(Save(SlowModel())), 0);
  ASSERT_EQ(loaded.Start(loaded.program, 2), 0);
  std::atomic<int> code{CodeOf(Error::kBusy)};
  std::thread runner([&] {
    while (code == CodeOf(Error::kBusy)) code = loaded.Run();
  });
  // The other thread's own reset is over long before twenty refusals in a row.
  for (int refusals = 0; refusals < 20; std::this_thread::sleep_for(std::chrono::milliseconds(20)))
    refusals =
        Code(tallow_executor_reset(loaded.executor)) == CodeOf(Error::kBusy) ? refusals + 1 : 0;
  tallow_tensor output = {};
  tallow_error* error =
      tallow_executor_run(loaded.executor, nullptr, loaded.inputs.data(), 1, &output, 1);
  EXPECT_THAT(tallow_error_message(error), testing::HasSubstr("already running"));
  tallow_error_free(error);
  while (code == CodeOf(Error::kBusy)) tallow_executor_cancel(loaded.executor);
  runner.join();
  EXPECT_EQ(code, CodeOf(Error::kCancelled));
}

}  // namespace
}  // namespace tallow::test
