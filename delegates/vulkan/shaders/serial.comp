#version 450
// A thread walks each lane of [outer, length, inner]: for running sums, and to fold integers.
#include "types.glsl"

PARAMS {
  Header header;
  // Of the inner and the outer axis.
  ivec2 first;
  ivec2 count;
  int inner;
  int axis_length;
} p;

// As Reduction.
const int SUM = 0, PRODUCT = 1, MAX = 2, MIN = 3;

layout(constant_id = 2) const int OP = SUM;
layout(constant_id = 3) const bool SCANS = false;

#include "operands.glsl"

void SumFloats(int start) {
  // Kahan's sum, as the CPU's is in float64.
  precise float total = 0, lost = 0;
  for (int k = 0, i = start; k < p.axis_length; ++k, i += p.inner) {
    precise float term = Load0(i) - lost, sum = total + term;
    lost = IsFinite(sum) ? sum - total - term : 0.0;
    total = sum;
    Store(i, total);
  }
}

void FoldIntegers(int start, int lane) {
  uvec2 total = uvec2(OP == PRODUCT, 0);
  for (int k = 0, i = start; k < p.axis_length; ++k, i += p.inner) {
    const uvec2 x = Long0(i);
    total = OP == SUM                                   ? Add(total, x)
            : OP == PRODUCT                             ? Multiply(total, x)
            : k == 0 || IsLess(total, x) == (OP == MAX) ? x
                                                        : total;
    if (SCANS) StoreBits(i, total.xyxy);
  }
  if (!SCANS) StoreBits(lane, total.xyxy);
}

void main() {
  const int i = int(gl_GlobalInvocationID.x);
  if (i / p.count.x >= p.count.y) return;
  const ivec2 place = p.first + ivec2(i % p.count.x, i / p.count.x);
  const int start = place.y * p.axis_length * p.inner + place.x;
  if (TYPE(0) == F32) {
    SumFloats(start);
  } else {
    FoldIntegers(start, place.y * p.inner + place.x);
  }
}
