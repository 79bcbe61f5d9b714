// Microkernels in plain C++, written from the contracts alone, with tiles that no real one has.
// They show that the drivers serve any row, and stand in for instructions that this CPU lacks.
#pragma once

#include "kernels/cpu/ukernels/microkernels.h"

namespace tallow::test {

Span<const simd::GemmKernel* const> OddGemm();
Span<const simd::QgemmKernel* const> OddQgemmOfPairs();
Span<const simd::QgemmKernel* const> OddQgemmOfQuads();

}  // namespace tallow::test
