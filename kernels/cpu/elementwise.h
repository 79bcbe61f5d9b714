#pragma once

#include "kernels/portable/chain.h"
#include "kernels/portable/fused_layers.h"

namespace tallow::simd {

// Applies a fused layer's activation, if it has one, to a block of a matrix.
void Activate(int64_t activation, float* block, int64_t stride, int64_t rows, int64_t columns);

// For the operators from kElu on.
void TakeTranscendentalStep(const ops::ElementStep& step);

void Convert(const ops::Conversion& conversion);

}  // namespace tallow::simd
