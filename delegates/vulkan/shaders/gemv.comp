#version 450
// A product with few rows, which is bound by reading the weights, or a very deep one. A team shares
// out the depth of four columns.
#include "types.glsl"
#include "layer.glsl"
#include "sums_and_maxima.glsl"

layout(constant_id = 6) const int TEAM = 32;
layout(constant_id = 7) const int ROWS = 1;

const int STEPS_PER_SUM = 128;

void main() {
  const ivec2 tile = FindTile(ROWS, 4 * THREADS / TEAM);
  const int member = ThreadNumber() % TEAM, column = tile.y + ThreadNumber() / TEAM * 4;
  vec4 sums[ROWS];
  [[unroll]] for (int r = 0; r < ROWS; ++r) sums[r] = vec4(0);
  for (int k = 4 * member; k < p.depth;) {
    // The sum is made of shorter ones, so that its error does not grow with the depth.
    vec4 parts[ROWS];
    [[unroll]] for (int r = 0; r < ROWS; ++r) parts[r] = vec4(0);
    for (int n = 0; n < STEPS_PER_SUM && k < p.depth; ++n, k += 4 * TEAM) {
      mat4 weights;
      [[unroll]] for (int i = 0; i < 4; ++i) weights[i] = ReadColumn(column + i, k);
      [[unroll]] for (int r = 0; r < ROWS; ++r) parts[r] += ReadRow(CornerOf(tile.x + r), k) * weights;
    }
    [[unroll]] for (int r = 0; r < ROWS; ++r) sums[r] += parts[r];
  }
  // Each of the first members finishes a row.
  vec4 own = vec4(0);
  [[unroll]] for (int r = 0; r < ROWS; ++r) {
    const vec4 total = Fold(SUM, sums[r], 1, TEAM);
    if (member == r) own = total;
  }
  if (member < ROWS) Finish(tile.x + member, column, own);
}
