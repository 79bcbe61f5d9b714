#include <cmath>

#include "test/test_model.h"

namespace tallow::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Counts what it gives out, and refuses its nth request or any that is large.
class CountingAllocator final : public Allocator {
 public:
  void* Allocate(size_t bytes) override {
    if (++requests == failing_request || bytes > 1 << 24) return nullptr;
    ++live;
    return Heap().Allocate(bytes);
  }
  void Free(void* memory) override {
    --live;
    Heap().Free(memory);
  }

  int requests = 0;
  int live = 0;
  int failing_request = -1;
};

// [a, b] -> floor(relu([a + 2b + 1, 3a + 4b - 1])), with its columns swapped by an int64 index.
File SmallModel(bool with_xnnpack) {
  TestModel model;
  const Expr x = model.Input({model.Batch(), 2});
  model.At("model.py:7");
  const Expr layer = Linear(x, model.Constant({2, 2}, {1, 2, 3, 4}), model.Constant({2}, {1, -1}));
  const Expr floored = Apply(ops::kFloor, Clamp(layer, 0, HUGE_VAL));
  model.Finish({Index(floored, {1 - model.builder.Iota(2)}, 1)});
  return model.Compile(with_xnnpack);
}

struct Loaded {
  Status Start(Bytes file, Allocator& allocator, const ExecutorOptions& options = {}) {
    TALLOW_TRY(Program::Load(file, registry, allocator, diagnostic, &program));
    return Executor::Create(*program, allocator, options, diagnostic, &executor);
  }
  Status Run(int64_t batch) {
    Floats input({batch, 2}, {1, 1, -5, 0.5});
    const Tensor tensors[] = {input.tensor()};
    return executor->Run(0, tensors, diagnostic);
  }
  std::vector<float> Result() const { return ValuesOf(executor->output(0, 0)); }

  Registry registry = FullRegistry();
  Diagnostic diagnostic;
  Owned<Program> program;
  Owned<Executor> executor;
};

class EachDelegate : public testing::TestWithParam<bool> {
 protected:
  const File file = SmallModel(GetParam());
};
INSTANTIATE_TEST_SUITE_P(Executor, EachDelegate, testing::Bool());

TEST_P(EachDelegate, FollowsChangesOfShape) {
  Loaded loaded;
  ASSERT_OK(loaded.Start(file, Heap()), loaded.diagnostic);
  for (const int64_t batch : {2, 40, 0, 1, 2}) {
    ASSERT_OK(loaded.Run(batch), loaded.diagnostic);
    std::vector<float> expected = {6, 4, 0, 0};
    while (static_cast<int64_t>(expected.size()) < batch * 2)
      expected.insert(expected.end(), {0, 1});
    expected.resize(batch * 2);
    EXPECT_EQ(loaded.Result(), expected);
  }
}

TEST_P(EachDelegate, ASteadyRunAllocatesNothing) {
  CountingAllocator allocator;
  Loaded loaded;
  ASSERT_OK(loaded.Start(file, allocator), loaded.diagnostic);
  ASSERT_OK(loaded.Run(8), loaded.diagnostic);
  const int requests = allocator.requests;
  ASSERT_OK(loaded.Run(8), loaded.diagnostic);
  EXPECT_EQ(allocator.requests, requests);
}

TEST_P(EachDelegate, EachFailedAllocationIsAnErrorAndLeaksNothing) {
  for (int failing = 1;; ++failing) {
    CountingAllocator allocator;
    allocator.failing_request = failing;
    {
      Loaded loaded;
      Status status = loaded.Start(file, allocator);
      if (status.ok()) status = loaded.Run(2);
      if (allocator.requests < failing) break;
      EXPECT_EQ(status.error(), Error::kOutOfMemory) << loaded.diagnostic.text();
      if (loaded.executor != nullptr) {
        ASSERT_OK(loaded.Run(2), loaded.diagnostic);
        EXPECT_THAT(loaded.Result(), ElementsAre(6, 4, 0, 0));
      }
    }
    EXPECT_EQ(allocator.live, 0);
  }
}

TEST_P(EachDelegate, LoadsAtAnyMultipleOfFourWithTheWeightsInPlace) {
  for (size_t shift = 0; shift < 16; ++shift) {
    File shifted(shift + file.size());
    std::copy(file.begin(), file.end(), shifted.data() + shift);
    Loaded loaded;
    const Status status = loaded.Start({shifted.data() + shift, file.size()}, Heap());
    ASSERT_EQ(status.ok(), shift % 4 == 0) << loaded.diagnostic.text();
    if (!status.ok()) continue;
    ASSERT_OK(loaded.Run(2), loaded.diagnostic);
    EXPECT_THAT(loaded.Result(), ElementsAre(6, 4, 0, 0));
    const auto* weights = static_cast<const uint8_t*>(loaded.program->Find(0, 1));
    EXPECT_TRUE(weights > shifted.data() && weights < shifted.data() + shifted.size());
  }
}

TEST_P(EachDelegate, EveryTruncationIsRefused) {
  for (size_t length = 0; length < file.size(); ++length) {
    const File part(file.data(), file.data() + length);
    Loaded loaded;
    ASSERT_FALSE(loaded.Start(part, Heap()).ok());
    EXPECT_THAT(loaded.diagnostic.text(), HasSubstr("fix:"));
  }
}

// With the checksums repaired, so that the changes reach the verifier and the kernels.
TEST_P(EachDelegate, NoChangedByteCrashesIt) {
  int refused = 0;
  int ran = 0;
  for (size_t at = 0; at < file.size(); ++at) {
    for (const uint8_t flip : {0x01, 0x02, 0x04, 0x10, 0x80, 0xff}) {
      File changed = file;
      changed[at] ^= flip;
      Reseal(changed);
      CountingAllocator allocator;
      Loaded loaded;
      const bool ok = loaded.Start(changed, allocator).ok() && loaded.Run(2).ok();
      ++(ok ? ran : refused);
    }
  }
  EXPECT_GT(refused, 1000);
  EXPECT_GT(ran, 1000);
}

TEST(Executor, RunsEveryShapeInOneFixedBlock) {
  const File file = SmallModel(false);
  std::vector<uint8_t> block(8192);
  Arena arena(block);
  Loaded loaded;
  loaded.registry = {ops::All()};  // as in firmware
  std::vector<uint8_t> tensors(4096);
  ASSERT_OK(loaded.Start(file, arena, {nullptr, nullptr, tensors}), loaded.diagnostic);
  const size_t used = arena.used();
  for (const int64_t batch : {1, 64, 2}) ASSERT_OK(loaded.Run(batch), loaded.diagnostic);
  EXPECT_THAT(loaded.Result(), ElementsAre(6, 4, 0, 0));
  EXPECT_EQ(arena.used(), used);
}

TEST(Executor, RefusesAFixedArenaThatIsTooSmall) {
  const File file = SmallModel(false);
  std::vector<uint8_t> tensors(64);
  Loaded loaded;
  ASSERT_OK(loaded.Start(file, Heap(), {nullptr, nullptr, tensors}), loaded.diagnostic);
  EXPECT_EQ(loaded.Run(64).error(), Error::kOutOfMemory);
}

TEST(Program, NamesWhatThisRuntimeLacks) {
  Diagnostic diagnostic;
  Owned<Program> program;
  const Operator* const few[] = {&ops::kFloor, &ops::kIndex};
  EXPECT_EQ(Program::Load(SmallModel(false), {few}, Heap(), diagnostic, &program).error(),
            Error::kMissingOperator);
  EXPECT_THAT(diagnostic.text(), HasSubstr("'linear'"));
  EXPECT_FALSE(Program::Load(SmallModel(true), {few}, Heap(), diagnostic, &program).ok());
  EXPECT_THAT(diagnostic.text(), HasSubstr("'linear'"));
}

TEST(Program, WithoutTheDelegateItTakesTheBaseBody) {
  const File file = SmallModel(true);
  Diagnostic diagnostic;
  for (const bool has_delegate : {true, false}) {
    Registry registry = FullRegistry();
    if (!has_delegate) registry.backends = {};
    Owned<Program> program;
    Owned<Executor> executor;
    ASSERT_OK(Program::Load(file, registry, Heap(), diagnostic, &program), diagnostic);
    ASSERT_OK(Executor::Create(*program, Heap(), {}, diagnostic, &executor), diagnostic);
    EXPECT_STREQ(executor->body(0).name, has_delegate ? "xnnpack" : "base");
  }
}

TEST(Program, RefusesANewerFormatAndAChangedProgram) {
  Loaded loaded;
  File file = SmallModel(false);
  file[sizeof(schema::Header) + 100] ^= 1;
  EXPECT_EQ(loaded.Start(file, Heap()).error(), Error::kDamagedFile);
  EXPECT_THAT(loaded.diagnostic.text(), HasSubstr("checksum"));
  file[offsetof(schema::Header, format_version)] = schema::kFormatVersion + 1;
  EXPECT_EQ(loaded.Start(file, Heap()).error(), Error::kNewerFile);
}

}  // namespace
}  // namespace tallow::test
