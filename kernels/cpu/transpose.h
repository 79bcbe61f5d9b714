#pragma once

#include <cstdint>

namespace tallow::simd {

// A matrix, and the place for its transpose. The strides count elements.
struct Transposition {
  const void* from;
  int64_t from_stride;
  int64_t rows;
  int64_t columns;
  void* to;
  int64_t to_stride;
};

void Transpose(const Transposition& matrix, int element_bytes);

inline void Transpose(const float* from, int64_t from_stride, int64_t rows, int64_t columns,
                      float* to, int64_t to_stride) {
  Transpose({from, from_stride, rows, columns, to, to_stride}, sizeof(float));
}

}  // namespace tallow::simd
