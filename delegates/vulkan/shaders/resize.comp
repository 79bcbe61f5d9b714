#version 450
// Interpolates the middle axis of [outer, length, inner]. Input 1 has each position's taps: a
// source, or -1 after the last, and the bits of its weight.
#include "types.glsl"

PARAMS {
  Header header;
  // Of the inner axis in threads, the positions and the outer axis.
  ivec3 first;
  int inner;
  ivec3 count;
  int taps;
  int from_length;
  int to_length;
} p;

layout(constant_id = 2) const bool FOURS = false;

#include "operands.glsl"

void main() {
  const int i = int(gl_GlobalInvocationID.x);
  const ivec3 at = ivec3(i % p.count.x, i / p.count.x % p.count.y, i / p.count.x / p.count.y);
  if (at.z >= p.count.z) return;
  const ivec3 place = (p.first + at) * ivec3(FOURS ? 4 : 1, 1, 1);
  vec4 sum = vec4(0);
  for (int k = 0; k < p.taps; ++k) {
    const ivec2 tap = ivec2(Long1(place.y * p.taps + k));
    if (tap.x < 0) break;
    sum += intBitsToFloat(tap.y) * Load0(FOURS, (place.z * p.from_length + tap.x) * p.inner + place.x);
  }
  Store(FOURS, (place.z * p.to_length + place.y) * p.inner + place.x, sum);
}
