#version 450
// Checks indices, and turns them into the numbers of a table's rows. A bad one gives -1.
// Inputs 0 to 6 are the indices. The strides of input 7 give the row that they are added to.
#include "types.glsl"
#include "strided.glsl"

PARAMS {
  Header header;
  Box box;
  ivec4 sizes[2];
  ivec4 strides[2];
  bool wraps;
} p;

// Then the second result gets the last position that names each row. It starts as zeros.
layout(constant_id = 2) const bool CLAIMS = false;

#include "operands.glsl"

void Step(uvec2 index, int size, int stride, inout int row) {
  if (!IsLess(index, LongOf(size)) || IsLess(index, LongOf(p.wraps ? -size : 0))) {
    Fail(BAD_INDEX, index, size);
    row = -1;
  }
  if (row >= 0) row += (int(index.x) + (IsNegative(index) ? size : 0)) * stride;
}

void main() {
  if (gl_GlobalInvocationID.x >= p.box.count) return;
  LOCATE(place)
  int row = AT(7);
#define STEP(n) if (HAS(n)) Step(Long##n(AT(n)), p.sizes[n / 4][n % 4], p.strides[n / 4][n % 4], row);
  STEP(0) STEP(1) STEP(2) STEP(3) STEP(4) STEP(5) STEP(6)
  StoreBits(place.result, uvec4(row));
  if (CLAIMS && row >= 0) atomicMax(extra[p.header.extra + row], place.result);
}
