// The caller's memory, and the limit on the executor's.
#ifndef _WIN32
#include <sys/mman.h>
#endif

#include <cstring>
#include <deque>

#include "runtime/platform/system.h"
#include "runtime/platform/windows_support.h"
#include "test/safety/loaded.h"

namespace tallow::test {
namespace {

// Bytes that end where a page begins that cannot be touched, or begin where one ends.
class Guarded {
 public:
  Guarded(size_t bytes, bool at_end) : page_(os::MappingUnit()), room_(RoundUp(bytes, page_)) {
#ifdef _WIN32
    start_ =
        static_cast<uint8_t*>(VirtualAlloc(nullptr, room_ + 2 * page_, MEM_RESERVE, PAGE_NOACCESS));
    EXPECT_TRUE(room_ == 0 ||
                VirtualAlloc(start_ + page_, room_, MEM_COMMIT, PAGE_READWRITE) != nullptr);
#else
    start_ = static_cast<uint8_t*>(
        mmap(nullptr, room_ + 2 * page_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    EXPECT_EQ(mprotect(start_ + page_, room_, PROT_READ | PROT_WRITE), 0);
#endif
    data = start_ + page_ + (at_end ? room_ - bytes : 0);
  }
  Guarded(const Guarded&) = delete;
  Guarded& operator=(const Guarded&) = delete;
#ifdef _WIN32
  ~Guarded() { VirtualFree(start_, 0, MEM_RELEASE); }
#else
  ~Guarded() { munmap(start_, room_ + 2 * page_); }
#endif

  uint8_t* data;

 private:
  size_t page_;
  size_t room_;
  uint8_t* start_;
};

void RunAgainstGuards(const std::string& name, size_t spare, bool at_end) {
  SCOPED_TRACE(name + " with " + std::to_string(spare) + " spare bytes");
  const File file = ReadFile(PathOf(name));
  const Guarded model(RoundUp(file.size(), 4), at_end);
  std::memcpy(model.data, file.data(), file.size());
  Loaded loaded;
  ASSERT_EQ(Code(tallow_program_load_buffer(model.data, file.size(), nullptr, &loaded.program)), 0);
  ASSERT_EQ(loaded.Start(loaded.program, 1), 0);
  std::deque<Guarded> blocks;
  const auto guard = [&](tallow_tensor& tensor) {
    const size_t bytes = tensor.capacity - TALLOW_PADDING;
    tensor.capacity = bytes + spare;
    tensor.data = std::memcpy(blocks.emplace_back(bytes + spare, at_end).data, tensor.data, bytes);
  };
  std::vector<tallow_tensor> outputs(loaded.output_count);
  const auto run = [&] {
    return Code(tallow_executor_reset(loaded.executor)) +
           Code(tallow_executor_run(loaded.executor, nullptr, loaded.inputs.data(),
                                    loaded.inputs.size(), outputs.data(), outputs.size()));
  };
  ASSERT_EQ(run(), 0);
  const std::vector<tallow_tensor> expected = outputs;
  std::for_each(loaded.inputs.begin(), loaded.inputs.end(), guard);
  std::for_each(outputs.begin(), outputs.end(), guard);
  for (const tallow_tensor& output : outputs) std::memset(output.data, 0xff, output.capacity);
  ASSERT_EQ(run(), 0);
  for (size_t i = 0; i < outputs.size(); ++i) {
    EXPECT_EQ(std::memcmp(outputs[i].data, expected[i].data, expected[i].capacity - TALLOW_PADDING),
              0);
    tallow_tensor_free(expected[i].data);
  }
}

// An odd number of spare bytes also misaligns a tensor at the end of its page.
TEST(CallersMemory, IsNeverTouchedPastItsCapacity) {
  for (const char* name :
       {"none", "fused", "int8", "int4", "all_xnnpack_float", "all_xnnpack_int8"}) {
    for (const size_t spare : {0, 1, 15, 16, 17}) RunAgainstGuards(name, spare, true);
    RunAgainstGuards(name, 16, false);
  }
}

TEST(CallersMemory, OutputsThatOverlapCannotDisturbTheRun) {
  TestModel model;
  const Expr x = model.Input({4});
  const Expr twice = x + x;
  model.Finish({twice, compiler::Concat({Slice(twice, 0, 2, 2), Slice(twice, 0, 0, 2)}, 0)});
  Loaded loaded;
  ASSERT_EQ(loaded.LoadAndRun(Save(model.Compile(false))), 0);
  float shared[8] = {};
  tallow_tensor outputs[2] = {{shared, sizeof(shared), 0, 0, {}, nullptr},
                              {shared, sizeof(shared), 0, 0, {}, nullptr}};
  ASSERT_EQ(
      Code(tallow_executor_run(loaded.executor, nullptr, loaded.inputs.data(), 1, outputs, 2)), 0);
  EXPECT_THAT(std::vector(shared, shared + 4), testing::ElementsAre(0, 0.5, -1, -0.5));
}

TEST(MemoryLimit, EachLimitEitherHoldsOrIsNamed) {
  for (const char* name : {"fused", "int4", "all_xnnpack_float"}) {
    const File usual = UsualResult(name);
    int refusals = 0;
    for (uint64_t limit = 100;; limit += limit / 8) {
      Loaded loaded;
      ASSERT_EQ(loaded.Load(PathOf(name)), 0);
      int code = loaded.Start(loaded.program, 1, limit);
      for (int run = 0; run < 3 && code == 0; ++run) {
        code = loaded.Run();
        EXPECT_TRUE(code == 0 || run == 0);  // nothing stays charged from run to run
      }
      if (code == 0) {
        EXPECT_EQ(loaded.result, usual);
        break;
      }
      ASSERT_EQ(code, CodeOf(Error::kOutOfMemory));
      ++refusals;
    }
    EXPECT_GT(refusals, 20);
  }
}

TEST(MemoryLimit, CoversPackedWeightsAndOutputs) {
  constexpr int kSide = 512;
  for (const int kind : {0, 1, 2}) {
    TestModel model;
    const Expr x = model.Input({1, kSide});
    const Expr weights =
        model.Constant({kSide, kSide}, std::vector<float>(size_t{kSide} * kSide, 1));
    model.Finish({kind == 0 ? x + weights : Linear(x, weights)});
    const std::string path = Save(model.Compile(kind == 2));
    for (const uint64_t limit : {1 << 20, 3 << 19}) {
      Loaded loaded;
      ASSERT_EQ(loaded.Load(path), 0);
      ASSERT_EQ(loaded.Start(loaded.program, 1, limit), 0);
      EXPECT_EQ(loaded.Run(), limit == 1 << 20 ? CodeOf(Error::kOutOfMemory) : 0) << kind;
    }
  }
}

}  // namespace
}  // namespace tallow::test
