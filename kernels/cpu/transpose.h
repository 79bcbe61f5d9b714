#pragma once

#include <cstdint>

namespace tallow::simd {

// Writes the transpose of a matrix of `rows` by `columns`.
void Transpose(const float* from, int64_t from_stride, int64_t rows, int64_t columns, float* to,
               int64_t to_stride);

}  // namespace tallow::simd
