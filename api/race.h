// Times one call on the GPU and on the CPU, as no rule tells which is faster.
#pragma once

#include "runtime/executor/executor.h"

namespace tallow {

// It has executors of its own, and changes neither the inputs nor any other executor's state.
struct Race {
  enum Outcome : uint8_t { kUndecided, kNotHeld, kCpuWins, kGpuWins };

  // The session remembers the outcome, and may know it already. It fails only if it is cancelled.
  Status Run(GpuSession& session, Diagnostic& diagnostic);

  const Program& program;
  Bytes file;
  Allocator& allocator;
  const ExecutorOptions& options;
  uint32_t method;
  Span<const Tensor> inputs;

  Outcome outcome = kUndecided;
  // Both are 0 if the outcome was known.
  double cpu_microseconds = 0;
  double gpu_microseconds = 0;
};

}  // namespace tallow
