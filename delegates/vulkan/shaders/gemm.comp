#version 450
// A tiled product. Each thread has four columns of some rows. With HALVES, short sums are made in
// float16, and added up in float32.
#include "types.glsl"

#ifdef HALVES
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#define Numbers f16vec4
const int STEPS_PER_SUM = 2;
#else
#define Numbers vec4
const int STEPS_PER_SUM = 32;
#endif

#include "layer.glsl"

layout(constant_id = 6) const int THREADS_ACROSS = 16;
layout(constant_id = 7) const int ROWS = 8;
// Whether the sum is made of shorter ones, so that its error does not grow with the depth.
layout(constant_id = 8) const bool HAS_TWO_LEVELS = false;

const int STEP = 16, QUADS = STEP / 4;
const int THREADS_DOWN = THREADS / THREADS_ACROSS, TILE_ROWS = THREADS_DOWN * ROWS;
const int ROWS_READ = TILE_ROWS * QUADS / THREADS;

// Four steps of depth for one row, and four columns for one step.
shared Numbers rows[TILE_ROWS * QUADS];
shared Numbers columns[STEP * THREADS_ACROSS];

void main() {
  const ivec2 tile = FindTile(TILE_ROWS, 4 * THREADS_ACROSS);
  const int thread = int(gl_LocalInvocationID.x), quad = thread % QUADS, line = thread / QUADS;
  const int x = thread % THREADS_ACROSS, y = thread / THREADS_ACROSS;
  ivec4 corners[ROWS_READ];
  [[unroll]] for (int i = 0; i < ROWS_READ; ++i) corners[i] = CornerOf(tile.x + line + i * (THREADS / QUADS));
  Numbers sums[ROWS];
  vec4 totals[ROWS];
  [[unroll]] for (int r = 0; r < ROWS; ++r) {
    sums[r] = Numbers(0);
    totals[r] = vec4(0);
  }
  for (int k = 0; k < p.depth; k += STEP) {
    barrier();
    [[unroll]] for (int i = 0; i < ROWS_READ; ++i)
      rows[thread + i * THREADS] = Numbers(ReadRow(corners[i], k + 4 * quad));
    if (line < THREADS_ACROSS) {
      mat4 block;
      [[unroll]] for (int i = 0; i < 4; ++i) block[i] = ReadColumn(tile.y + 4 * line + i, k + 4 * quad);
      block = transpose(block);
      [[unroll]] for (int i = 0; i < 4; ++i) columns[(4 * quad + i) * THREADS_ACROSS + line] = Numbers(block[i]);
    }
    barrier();
    [[unroll]] for (int q = 0; q < QUADS; ++q) {
      Numbers weights[4];
      [[unroll]] for (int i = 0; i < 4; ++i) weights[i] = columns[(4 * q + i) * THREADS_ACROSS + x];
      [[unroll]] for (int r = 0; r < ROWS; ++r) {
        const Numbers values = rows[(y + r * THREADS_DOWN) * QUADS + q];
        [[unroll]] for (int i = 0; i < 4; ++i) sums[r] = fma(Numbers(values[i]), weights[i], sums[r]);
      }
    }
    if (!HAS_TWO_LEVELS || (k / STEP + 1) % STEPS_PER_SUM != 0) continue;
    [[unroll]] for (int r = 0; r < ROWS; ++r) {
      totals[r] += vec4(sums[r]);
      sums[r] = Numbers(0);
    }
  }
  [[unroll]] for (int r = 0; r < ROWS; ++r) totals[r] += vec4(sums[r]);
  // Rolled, as the epilogue may be long. The totals pass through the first, and so stay in registers.
  [[dont_unroll]] for (int r = 0; r < ROWS; ++r) {
    const int row = tile.x + y + r * THREADS_DOWN, column = tile.y + 4 * x;
#ifdef HALVES
    totals[0] = Mended(row, column, totals[0]);
#endif
    Finish(row, column, totals[0]);
    [[unroll]] for (int i = 1; i < ROWS; ++i) totals[i - 1] = totals[i];
  }
}
