// An executor for callers whose tensors may be strided, unpadded or missing.
#pragma once

#include <atomic>

#include "api/device.h"
#include "api/state.h"
#include "runtime/core/budget.h"
#include "runtime/executor/executor.h"
#include "runtime/platform/threads.h"
#include "tallow/tallow.h"

namespace tallow {

// Checks the type, the rank and the sizes.
Status ImportTensor(const tallow_tensor& from, Diagnostic& diagnostic, Tensor* to);
tallow_tensor ExportTensor(const Tensor& tensor);

// What TALLOW_BODY names, or null.
const char* RequestedBody();

class Session final : private OutputMemory {
 public:
  // Outputs that it allocates come from `results`, or else from `allocator` too.
  Session(const Program& program, Allocator& allocator, Allocator* results = nullptr)
      : program_(program),
        allocator_(results != nullptr ? *results : allocator),
        budget_(allocator) {}

  // These three come before Start. With the program's file, TALLOW_AUTO can time both devices.
  void AskForDevice(int64_t device, Bytes file) { device_.Ask(device, file); }
  void InsistOnBody(const char* name) { body_ = name; }
  void LimitMemory(uint64_t bytes) { budget_.set_limit(bytes); }

  // With a `partner`, it runs on that one's threads.
  Status Start(int threads, Diagnostic& diagnostic, const Session* partner = nullptr);
  // `check_model` is called before and after, and may fail the run.
  Status Run(
      const char* method, Span<const tallow_tensor> inputs, Span<tallow_tensor> outputs,
      Diagnostic& diagnostic, FunctionRef<Status()> check_model = [] { return Status(); });
  Status Reset(Diagnostic& diagnostic);
  Status Trim(Diagnostic& diagnostic);
  // The tensor is as one of a run's outputs.
  Status GetState(const char* name, tallow_tensor& tensor, Diagnostic& diagnostic);
  Status SetState(const char* name, const tallow_tensor& tensor, Diagnostic& diagnostic);
  // Null names are all.
  Status SaveState(const char* path, const Span<const char* const>* names, Diagnostic& diagnostic);
  Status LoadState(const char* path, Diagnostic& diagnostic);
  Status DescribeDevice(tallow_device_info& info, Diagnostic& diagnostic);
  void Cancel() { cancelled_.store(true, std::memory_order_relaxed); }
  Executor& executor() { return *executor_; }
  const Threads& threads() const { return threads_; }

 private:
  // Memory that stands in for a caller's tensor.
  struct Slot {
    Array<uint8_t> copy;
    bool is_copied = false;
    size_t allocated_bytes = 0;  // of an output that the caller will own
  };

  Status Create(Diagnostic& diagnostic);
  Status BetweenRuns(Diagnostic& diagnostic, FunctionRef<Status(const States&)> function);
  void FreeCopies();
  Status RunAlone(uint32_t method, Diagnostic& diagnostic);
  Status StageInputs(uint32_t method, Diagnostic& diagnostic);
  Status CheckApart(const schema::Method& method, uint32_t written, Diagnostic& diagnostic) const;
  Status Stage(size_t index, size_t padding, Diagnostic& diagnostic);
  Status Provide(uint32_t index, const Tensor& tensor, Diagnostic& diagnostic,
                 void** memory) override;
  bool OverlapsInput(const void* data, size_t bytes) const;
  Status Explain(Status status, Diagnostic& diagnostic);
  void CopyBack(uint32_t method);

  const Program& program_;
  Allocator& allocator_;
  Budget budget_;
  const char* body_ = RequestedBody();
  Threads threads_;
  Owned<Executor> executor_;
  DeviceChoice device_{program_};
  std::atomic<bool> cancelled_{false};
  std::atomic<bool> is_busy_{false};
  Span<const tallow_tensor> inputs_;
  Span<tallow_tensor> outputs_;
  Array<Tensor> tensors_;
  Array<Slot> input_slots_;
  Array<Slot> output_slots_;
};

}  // namespace tallow
