// What the two kernels of attention over a cache share.
#pragma once

#include "kernels/portable/cached_attention.h"

namespace tallow::simd {

// Copies rows of one head of the keys or the values, as contiguous floats.
void WidenCache(const ops::CachedOperands& a, int operand, int64_t head, int64_t first,
                int64_t rows, float* floats);

// Changes whole vectors, so up to 15 floats more.
void CapScores(float* scores, int64_t count, float soft_cap);

}  // namespace tallow::simd
