#pragma once

#include "kernels/ops/attention.h"
#include "kernels/ops/elementwise.h"
#include "kernels/ops/layers.h"
#include "kernels/ops/movement.h"
#include "kernels/ops/quantization.h"
#include "kernels/ops/reduction.h"
#include "kernels/ops/resampling.h"
#include "kernels/ops/window.h"
#include "runtime/executor/operator.h"

namespace tallow::ops {

#define TALLOW_OPERATOR(name) extern const Operator k##name;
#include "kernels/operators.def"
#undef TALLOW_OPERATOR

// Firmware lists only the operators that it needs, and the linker drops the rest.
Span<const Operator* const> All();

}  // namespace tallow::ops
