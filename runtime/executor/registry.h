#pragma once

#include "runtime/core/cpu_features.h"
#include "runtime/executor/backend.h"
#include "runtime/executor/fast_kernel.h"

namespace tallow {

// All that a program may call. The caller passes constant tables, so only those are linked.
struct Registry {
  Span<const Operator* const> operators;
  Span<const FastKernel* const> fast_kernels = {};
  Span<const Backend* const> backends = {};
  CpuFeatures cpu = 0;  // picks among the bodies
};

}  // namespace tallow
