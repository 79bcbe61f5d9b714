#version 450
// A tiled product of int8 with int8 or 4-bit weights. A dynamic layer's tensor comes from
// round_rows.comp, and its sums are scaled after each step.
#define MAY_BE_STATIC
#include "types.glsl"
#include "layer.glsl"
#include "byte_products.glsl"

layout(constant_id = 6) const int THREADS_ACROSS = 16;
layout(constant_id = 7) const int ROWS = 4;

const int STEP = 32, WORDS = STEP / 4, PITCH = WORDS + 1;
const int THREADS_DOWN = THREADS / THREADS_ACROSS, TILE_ROWS = THREADS_DOWN * ROWS;
const int TILE_COLUMNS = 4 * THREADS_ACROSS, ROWS_READ = TILE_ROWS * WORDS / THREADS;

shared uint rows[TILE_ROWS * PITCH];
shared uint columns[WORDS * TILE_COLUMNS];

// The padding is the zero point.
uint ReadRowBytes(ivec4 corner, int k) {
  uvec4 bytes = uvec4(p.input_zero);
  const bool is_aligned = TAKES_FOURS || !IS_STATIC;
  [[unroll]] for (int i = 0; i < (is_aligned ? 1 : 4); ++i) {
    const int source = k + i < p.depth ? SourceOf(corner, TapOf(k + i)) : -1;
    if (source < 0) continue;
    if (is_aligned) return Word0(source);
    bytes[i] = Bits0(source).x;
  }
  return WordOf(bytes);
}

uint ReadColumnBytes(int column, int k) {
  if (column >= p.end_column || k >= p.depth) return 0;
  if (HAS_NIBBLES) return Nibbles(Word1(column * p.weight_pitch + k / 8 * 4), k % 8 != 0);
  if (TAKES_FOURS) return Word1(WeightOf(column, TapOf(k)));
  uvec4 bytes = uvec4(0);
  [[unroll]] for (int i = 0; i < 4; ++i) {
    if (k + i < p.depth) bytes[i] = Bits1(WeightOf(column, TapOf(k + i))).x;
  }
  return WordOf(bytes);
}

ivec4 Dots(uint a, uvec4 b) { return ivec4(Dot(a, b.x), Dot(a, b.y), Dot(a, b.z), Dot(a, b.w)); }

void main() {
  const ivec2 tile = FindTile(TILE_ROWS, TILE_COLUMNS);
  const int thread = int(gl_LocalInvocationID.x), word = thread % WORDS;
  const int x = thread % THREADS_ACROSS, y = thread / THREADS_ACROSS, column = tile.y + 4 * x;
  ivec4 corners[ROWS_READ];
  [[unroll]] for (int i = 0; i < ROWS_READ; ++i) corners[i] = CornerOf(tile.x + (thread + i * THREADS) / WORDS);
  ivec4 sums[ROWS], of_zero = ivec4(0);
  vec4 totals[ROWS];
  [[unroll]] for (int r = 0; r < ROWS; ++r) {
    sums[r] = ivec4(0);
    totals[r] = vec4(0);
  }
  for (int k = 0; k < p.depth; k += STEP) {
    barrier();
    [[unroll]] for (int i = 0; i < ROWS_READ; ++i)
      rows[(thread + i * THREADS) / WORDS * PITCH + word] = ReadRowBytes(corners[i], k + 4 * word);
    for (int line = thread / WORDS; line < TILE_COLUMNS; line += THREADS / WORDS)
      columns[word * TILE_COLUMNS + line] = ReadColumnBytes(tile.y + line, k + 4 * word);
    barrier();
    [[unroll]] for (int w = 0; w < WORDS; ++w) {
      const int at = w * TILE_COLUMNS + 4 * x;
      const uvec4 weights = uvec4(columns[at], columns[at + 1], columns[at + 2], columns[at + 3]);
      if (IS_STATIC) of_zero += Dots(WordOf(uvec4(p.input_zero)), weights);
      [[unroll]] for (int r = 0; r < ROWS; ++r) sums[r] += Dots(rows[(y + r * THREADS_DOWN) * PITCH + w], weights);
    }
    if (IS_STATIC) continue;
    vec4 scales;
    [[unroll]] for (int i = 0; i < 4; ++i) scales[i] = WeightScale(column + i, k);
    [[unroll]] for (int r = 0; r < ROWS; ++r) {
      totals[r] += vec4(sums[r]) * RowScale(tile.x + y + r * THREADS_DOWN, k) * scales;
      sums[r] = ivec4(0);
    }
  }
  [[dont_unroll]] for (int r = 0; r < ROWS; ++r) {
    Finish(tile.x + y + r * THREADS_DOWN, column, 4, totals[0], sums[0] - of_zero);
    [[unroll]] for (int i = 1; i < ROWS; ++i) {
      totals[i - 1] = totals[i];
      sums[i - 1] = sums[i];
    }
  }
}
