#pragma once

#include <atomic>
#include <cstdint>

#include "runtime/core/memory.h"
#include "runtime/executor/gpu.h"
#include "runtime/executor/plan.h"
#include "runtime/executor/program.h"

namespace tallow {

// Runs the methods of a program, one call at a time. It owns one arena and one copy of the state.
class Executor {
  struct Key {};

 public:
  // The program, the allocator and what the options point to must outlive the executor.
  static Status Create(const Program& program, Allocator& allocator, const ExecutorOptions& options,
                       Diagnostic& diagnostic, Owned<Executor>* executor);

  // Only Create has the key.
  Executor(Key /*key*/, const Program& program, Allocator& allocator,
           const ExecutorOptions& options)
      : resources_(program, allocator, options) {}

  // Takes the body of this name for each method or, without a name, the first that suits the CPU
  // and is not the GPU's. The state stays. After a failure, nothing may run until it succeeds.
  Status ChooseBodies(const char* name, Diagnostic& diagnostic);
  bool has_bodies() const { return plans_.size() > 0; }
  // Null unless a body runs on a GPU.
  GpuSession* gpu() const;

  // How many bytes must be readable after each input.
  size_t input_padding(uint32_t method) const {
    return plans_[method].reads_past_inputs() ? kTensorPadding : 0;
  }

  // Inputs are used in place. Prepares the method if shapes have changed, and otherwise allocates
  // nothing.
  Status Run(uint32_t method, Span<const Tensor> inputs, Diagnostic& diagnostic);

  // After a run that failed: whether it came as far as its first instruction.
  bool HasBegun(uint32_t method) const { return plans_[method].has_begun(); }

  // Makes the checks that a first run with such inputs would, up to where sizes depend on data.
  Status Rehearse(uint32_t method, Span<const Tensor> inputs, Diagnostic& diagnostic) {
    return plans_[method].Rehearse(inputs, diagnostic);
  }

  // A result of the latest run, which succeeded. It is valid until the next run of any method.
  const Tensor& output(uint32_t method, uint32_t index) const {
    return plans_[method].output(index);
  }

  Body body(uint32_t method) const { return resources_.program.file().body(plans_[method].body()); }

  // The memory that it has taken for intermediate results and scratch, apart from that of later
  // stages.
  size_t working_bytes() const { return resources_.arena.size(); }

  // Null stops it.
  void Observe(Observer* observer) { resources_.observer = observer; }

  // Puts the state back to its initial values, but for replaceable weights.
  void Reset();

  Span<uint8_t> state(uint32_t index) const {
    return {resources_.states[index].data(), resources_.states[index].size() - kTensorPadding};
  }

  // Frees the memory that runs have taken. The next one takes what it needs.
  void Trim();

  // Starts the model's random numbers anew from this seed, as Reset then does too. It is 0 at
  // first.
  void Seed(uint64_t seed);

  // From any thread: stops the run in progress, after the tasks that its kernel has begun.
  void Cancel() { resources_.cancelled().store(true, std::memory_order_relaxed); }

 private:
  Status ChooseBody(uint32_t method, const char* name, Diagnostic& diagnostic);
  void InitializeState(uint32_t index);

  Resources resources_;
  Array<Plan> plans_;
  uint64_t seed_ = 0;
};

}  // namespace tallow
