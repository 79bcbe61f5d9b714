#version 450
// Rounds each group of a row to int8, as DynamicLinear says. Rows are filled up to whole groups.
// The second result has the groups' scales. A thread takes eight numbers.
#include "types.glsl"

PARAMS {
  Header header;
  int first_row, end_row, depth, groups;
} p;

layout(constant_id = 2) const bool FOURS = false;
// Then a group is 32 and not 64, and of each eight numbers the even ones come first.
layout(constant_id = 3) const bool FOR_NIBBLES = false;
const int TEAM = FOR_NIBBLES ? 4 : 8;

#include "operands.glsl"
#include "math.glsl"
#include "team.glsl"

vec4 Combine(int how, vec4 a, vec4 b) { return vec4(Larger(a.x, b.x)); }

vec4 Read(int row, int k) {
  vec4 x = vec4(0);
  [[unroll]] for (int i = 0; i < (FOURS ? 1 : 4); ++i) {
    if (row >= p.end_row || k + i >= p.depth) continue;
    if (FOURS) return Load0(true, row * p.depth + k);
    x[i] = Load0(row * p.depth + k + i);
  }
  return x;
}

void main() {
  const int i = int(gl_WorkGroupID.x) * THREADS + ThreadNumber(), per_row = p.groups * TEAM;
  const int row = p.first_row + i / per_row, k = i % per_row * 8;
  const vec4 a = Read(row, k), b = Read(row, k + 4);
  float largest = 0;
  [[unroll]] for (int j = 0; j < 4; ++j) largest = Larger(largest, Larger(abs(a[j]), abs(b[j])));
  largest = Fold(0, vec4(largest), 1, TEAM).x;
  if (row >= p.end_row) return;
  const float factor = Divide(127, max(largest, 1e-30));
  [[unroll]] for (int j = 0; j < 2; ++j) {
    const vec4 x = FOR_NIBBLES ? (j == 0 ? vec4(a.xz, b.xz) : vec4(a.yw, b.yw)) : j == 0 ? a : b;
    Store(true, row * per_row * 8 + k + 4 * j, IsFinite(largest) ? roundEven(x * factor) : vec4(0));
  }
  if (i % TEAM != 0) return;
  extra[p.header.extra + row * p.groups + k / (8 * TEAM)] =
      floatBitsToUint(IsFinite(largest) ? Divide(largest, 127) : NAN);
}
