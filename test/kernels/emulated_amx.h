// The AMX microkernels on a plain emulation of the tile instructions, written from Intel's manual.
// It fails the test where the CPU would raise an exception.
#pragma once

#include "kernels/cpu/ukernels/microkernels.h"

namespace tallow::test {

Span<const simd::QgemmKernel* const> EmulatedAmx();

}  // namespace tallow::test
