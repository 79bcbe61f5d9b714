// Watches the addresses that kernels and XNNPACK are given.
#include "api/session.h"
#include "delegates/xnnpack/backend/backend.h"
#include "test/test_model.h"

namespace tallow::test {
namespace {

using testing::ElementsAre;

struct Visit {
  std::string what;
  const void* input;
  const void* output;
};

std::vector<Visit>& Visits() {
  static std::vector<Visit> visits;
  return visits;
}

// Stands between the executor and the real backend, at each of its three levels.
struct Spy final : BackendStore {
  struct CallSpy final : DelegateCall {
    Status Prepare(const KernelContext& call) override { return real->Prepare(call); }
    Status Run(const KernelContext& call) override {
      Visits().push_back({"xnnpack", call.input(0).data, call.output().data});
      return real->Run(call);
    }
    Owned<DelegateCall> real;
  };

  struct SessionSpy final : BackendSession {
    Status Instantiate(Bytes blob, Diagnostic& diagnostic, Owned<DelegateCall>* call) override {
      TALLOW_TRY(New<CallSpy>(Heap(), diagnostic, call));
      return real->Instantiate(blob, diagnostic, &static_cast<CallSpy&>(**call).real);
    }
    Owned<BackendSession> real;
  };

  static Status Open(const Backend& self, const Weights& weights, Allocator& allocator,
                     Diagnostic& diagnostic, Owned<BackendStore>* store) {
    TALLOW_TRY(New<Spy>(Heap(), diagnostic, store));
    return xnnpack::kBackend.open(self, weights, allocator, diagnostic,
                                  &static_cast<Spy&>(**store).real);
  }
  Status Verify(Bytes blob, Diagnostic& diagnostic) override {
    return real->Verify(blob, diagnostic);
  }
  Status OpenSession(Allocator& allocator, ThreadPool* threads, Diagnostic& diagnostic,
                     Owned<BackendSession>* session) override {
    TALLOW_TRY(New<SessionSpy>(Heap(), diagnostic, session));
    return real->OpenSession(allocator, threads, diagnostic,
                             &static_cast<SessionSpy&>(**session).real);
  }

  Owned<BackendStore> real;
};

// XNNPACK, a kernel and XNNPACK again, with a view at each boundary. The registry has only that one
// kernel, so a program with a copy in it would not load.
class NoCopy : public testing::Test {
 protected:
  void SetUp() override {
    TestModel model;
    const Expr first = Apply(ops::kAbs, Flatten(model.Input({2, 2})));
    const Expr kernel = Apply(ops::kCumSum, Reshape(first, {1, 4}), {{1}});
    model.Finish({Flatten(-Reshape(kernel, {4, 1}))});
    file_ = model.Compile(true);
    watched_.run = [](const KernelContext& call) {
      Visits().push_back({"kernel", call.input(0).data, call.output().data});
      return ops::kCumSum.run(call);
    };
    ASSERT_OK(Program::Load(file_, {operators_, {}, backends_}, Heap(), diagnostic_, &program_),
              diagnostic_);
    session_ = std::make_unique<Session>(*program_, Heap());
    ASSERT_OK(session_->Start(1, diagnostic_), diagnostic_);
  }

  void Invoke(const tallow_tensor& input, tallow_tensor& output) {
    Visits().clear();
    ASSERT_OK(session_->Run("forward", {&input, 1}, {&output, 1}, diagnostic_), diagnostic_);
    ASSERT_EQ(Visits().size(), 3);
    const auto* values = static_cast<const float*>(output.data);
    EXPECT_THAT(std::vector(values, values + 4), ElementsAre(-1, -3, -6, -10));
  }

  float given[8] = {1, -2, 3, -4};
  float taken[8] = {};
  tallow_tensor input = {given, sizeof(given), TALLOW_FLOAT32, 2, {2, 2}, nullptr};
  tallow_tensor output = {taken, sizeof(taken), 0, 0, {}, nullptr};

 private:
  File file_;
  Operator watched_ = ops::kCumSum;
  const Backend spy_ = {"xnnpack", Spy::Open};
  const Operator* operators_[1] = {&watched_};
  const Backend* backends_[1] = {&spy_};
  Diagnostic diagnostic_;
  Owned<Program> program_;
  std::unique_ptr<Session> session_;
};

TEST_F(NoCopy, TensorsCrossTheApiAndEachPartitionBoundaryInPlace) {
  ASSERT_NO_FATAL_FAILURE(Invoke(input, output));
  const std::vector<Visit>& visits = Visits();
  EXPECT_THAT((std::vector{visits[0].what, visits[1].what, visits[2].what}),
              ElementsAre("xnnpack", "kernel", "xnnpack"));
  EXPECT_EQ(visits[0].input, given);
  EXPECT_EQ(visits[1].input, visits[0].output);
  EXPECT_EQ(visits[2].input, visits[1].output);
  EXPECT_EQ(visits[2].output, taken);
}

TEST_F(NoCopy, AnOutputThatTallowAllocatesIsWrittenDirectly) {
  output = {};
  ASSERT_NO_FATAL_FAILURE(Invoke(input, output));
  EXPECT_EQ(Visits()[2].output, output.data);
  tallow_tensor_free(output.data);
}

TEST_F(NoCopy, XnnpackNeverSeesMemoryThatLacksPadding) {
  input.capacity = output.capacity = 4 * sizeof(float) + TALLOW_PADDING - 1;
  ASSERT_NO_FATAL_FAILURE(Invoke(input, output));
  EXPECT_NE(Visits()[0].input, given);
  EXPECT_NE(Visits()[2].output, taken);
}

TEST_F(NoCopy, AnOutputOverItsInputIsCopied) {
  output.data = given;
  ASSERT_NO_FATAL_FAILURE(Invoke(input, output));
  EXPECT_NE(Visits()[2].output, given);
}

}  // namespace
}  // namespace tallow::test
