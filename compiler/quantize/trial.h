#pragma once

#include "compiler/emit/emit.h"
#include "compiler/quantize/samples.h"
#include "runtime/executor/executor.h"
#include "runtime/platform/packed_weights.h"
#include "runtime/platform/threads.h"

namespace tallow::compiler {

// Runs a module on calibration samples, as the executor would.
class Trial final : private Observer {
 public:
  explicit Trial(Module& module);

  // A view has the numbers of what it views.
  const Value* RootOf(const Value* value) const;

  // State carries over from the sample before it in the same list and stream.
  void Run(const Sample& sample);
  // Until the next run.
  const Tensor& output(size_t index) const { return executor_->output(method_, index); }

  // Is shown each input and each instruction's results.
  std::function<void(const Value* value, const Tensor& tensor)> watch;

 private:
  Status Attempt(const Sample& sample, Diagnostic& diagnostic);
  void NodeEnded(uint32_t /*node*/, const KernelContext& /*call*/) override {}
  void InstructionEnded(uint32_t instruction, const KernelContext& call) override;

  const Module& module_;
  Sections sections_;
  std::vector<Schedule> schedules_;
  std::vector<uint8_t> file_;
  std::vector<const Operator*> operators_;
  std::optional<PackedWeights> packed_;
  Owned<Program> program_;
  Threads threads_;
  Owned<Executor> executor_;
  std::vector<std::vector<uint8_t>> input_copies_;  // the method may write to its inputs
  size_t method_ = 0;
  const Sample* last_ = nullptr;
};

}  // namespace tallow::compiler
