#pragma once

#include "runtime/core/cpu_features.h"
#include "runtime/core/status.h"

namespace tallow::simd {

// The features of this CPU, less those that TALLOW_CPU_DISABLE names. The first call reads it.
CpuFeatures Cpu();

// Fails if that variable has a name which is no feature's.
Status CheckCpuMask(Diagnostic& diagnostic);

// For tests and benchmarks: leaves only these of the CPU's features. No packed weights may be in
// use.
void MaskCpu(CpuFeatures kept);

// Which kinds of core are in order, once Cpu() has been called. A test may set all bits, or none.
extern uint32_t in_order_kinds;
bool IsThisCoreInOrder();
// Whether this thread lately ran on a Cortex-A53 or A55.
inline bool OnInOrderCore() { return in_order_kinds != 0 && IsThisCoreInOrder(); }

}  // namespace tallow::simd
