#version 450
// As gemv.comp, for a dynamic layer. A thread reads 16 bytes of each column's weights at a time.
#include "types.glsl"
#include "layer.glsl"
#include "byte_products.glsl"
#include "sums_and_maxima.glsl"

layout(constant_id = 6) const int TEAM = 32;
layout(constant_id = 7) const int ROWS = 1;

const int STEP = HAS_NIBBLES ? 32 : 16;

int Dot(uvec4 a, uvec4 b) { return Dot(a.x, b.x) + Dot(a.y, b.y) + Dot(a.z, b.z) + Dot(a.w, b.w); }

uvec4 Nibbles(uvec2 words) {
  return uvec4(Nibbles(words.x, false), Nibbles(words.x, true), Nibbles(words.y, false), Nibbles(words.y, true));
}

void main() {
  const ivec2 tile = FindTile(ROWS, 4 * THREADS / TEAM);
  const int member = ThreadNumber() % TEAM, column = tile.y + ThreadNumber() / TEAM * 4;
  vec4 sums[ROWS];
  [[unroll]] for (int r = 0; r < ROWS; ++r) sums[r] = vec4(0);
  for (int k = STEP * member; k < p.depth; k += STEP * TEAM) {
    uvec4 weights[4];
    vec4 scales;
    [[unroll]] for (int i = 0; i < 4; ++i) {
      weights[i] = Quad1(min(column + i, p.end_column - 1) * p.weight_pitch + k / STEP * 16);
      scales[i] = WeightScale(column + i, k);
    }
    [[unroll]] for (int r = 0; r < ROWS; ++r) {
      const int row = min(tile.x + r, p.end_row - 1), at = row * p.input_pitch + k;
      const uvec4 first = Quad0(at), second = HAS_NIBBLES ? Quad0(at + 16) : first;
      ivec4 whole;
      [[unroll]] for (int i = 0; i < 4; ++i) {
        whole[i] = HAS_NIBBLES ? Dot(first, Nibbles(weights[i].xy)) + Dot(second, Nibbles(weights[i].zw))
                               : Dot(first, weights[i]);
      }
      sums[r] += vec4(whole) * RowScale(row, k) * scales;
    }
  }
  vec4 own = vec4(0);
  [[unroll]] for (int r = 0; r < ROWS; ++r) {
    const vec4 total = Fold(SUM, sums[r], 1, TEAM);
    if (member == r) own = total;
  }
  if (member < ROWS) Finish(tile.x + member, column, own);
}
