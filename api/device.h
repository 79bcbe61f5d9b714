// Whether an executor runs on the CPU or on a GPU, and why.
#pragma once

#include "runtime/executor/executor.h"
#include "tallow/tallow.h"

namespace tallow {

class DeviceChoice {
 public:
  explicit DeviceChoice(const Program& program) : program_(program) {}

  // Before Open. Without the program's file, the devices are not timed.
  void Ask(int64_t device, Bytes file) {
    asked_ = device;
    file_ = file;
  }
  // Makes the executor, which must outlive this object's other calls.
  Status Open(Allocator& allocator, const ExecutorOptions& options, Diagnostic& diagnostic,
              Owned<Executor>* executor);
  // Runs a method, and moves to the CPU if it must and may. `stage` readies the inputs for the body
  // that is about to run.
  Status Run(uint32_t method, Span<const Tensor> inputs, FunctionRef<Status()> stage,
             Diagnostic& diagnostic);
  // Resets the executor, and chooses again if the GPU was lost.
  Status Reset(Diagnostic& diagnostic);
  tallow_device_info Describe() const;

 private:
  bool HasGpuBody() const;
  Status Choose(Diagnostic& diagnostic);
  Status HandOverState(Diagnostic& diagnostic);
  void NoteStateIsInitial();
  Status MoveToCpuIfFaster(uint32_t method, Span<const Tensor> inputs, Diagnostic& diagnostic);
  Status MoveToCpu(Diagnostic& diagnostic);
  bool LeavesTraces(uint32_t method) const;
  // Takes what happened and its cause from a message.
  void TakeReason(const char* message);

  const Program& program_;
  int64_t asked_ = TALLOW_AUTO;
  Bytes file_;
  Allocator* allocator_ = nullptr;
  ExecutorOptions options_;
  Executor* executor_ = nullptr;
  bool wants_gpu_ = false;
  bool needs_gpu_ = false;  // to be there
  bool may_leave_ = false;  // it, once it proves unfit
  bool wants_race_ = false;
  char reason_[400] = "";
};

}  // namespace tallow
