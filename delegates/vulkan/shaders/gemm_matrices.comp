#version 450
// A tiled product on cooperative matrices, of float16 operands with float32 sums.
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#include "types.glsl"
#include "layer.glsl"

// The sizes of the device's matrices, and how many of the tile's each subgroup has.
layout(constant_id = 6) const int M = 16;
layout(constant_id = 7) const int N = 16;
layout(constant_id = 8) const int K = 16;
layout(constant_id = 9) const int EACH = 4;

const int TILE = 64, STEP = 32, QUADS = STEP / 4, LINES_READ = TILE * QUADS / THREADS;
// The gap puts neighbouring lines in other banks.
const int PITCH = STEP + 8;

shared float16_t rows[TILE * PITCH];
shared float16_t columns[TILE * PITCH];
shared float results[TILE * TILE];

#define Sums coopmat<float, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>

// A conversion may round towards zero, and so hide an overflow.
float16_t Narrowed(float x) { return float16_t(abs(x) > 65504 ? INFINITY : x); }

// The first row and column of one of this subgroup's matrices.
ivec2 PlaceOf(int i) {
  const int matrix = int(gl_SubgroupID) * EACH + i;
  return ivec2(matrix / (TILE / N) * M, matrix % (TILE / N) * N);
}

void main() {
  const ivec2 tile = FindTile(TILE, TILE);
  const int thread = int(gl_LocalInvocationID.x), quad = thread % QUADS;
  ivec4 corners[LINES_READ];
  [[unroll]] for (int i = 0; i < LINES_READ; ++i) corners[i] = CornerOf(tile.x + (thread + i * THREADS) / QUADS);
  Sums sums[EACH];
  [[unroll]] for (int i = 0; i < EACH; ++i) sums[i] = Sums(0.0);
  for (int k = 0; k < p.depth; k += STEP) {
    barrier();
    [[unroll]] for (int i = 0; i < LINES_READ; ++i) {
      const int line = (thread + i * THREADS) / QUADS;
      const vec4 values = ReadRow(corners[i], k + 4 * quad), weights = ReadColumn(tile.y + line, k + 4 * quad);
      [[unroll]] for (int j = 0; j < 4; ++j) {
        rows[line * PITCH + 4 * quad + j] = Narrowed(values[j]);
        columns[line * PITCH + 4 * quad + j] = float16_t(weights[j]);
      }
    }
    barrier();
    for (int within = 0; within < STEP; within += K) {
      coopmat<float16_t, gl_ScopeSubgroup, M, K, gl_MatrixUseA> a;
      coopmat<float16_t, gl_ScopeSubgroup, K, N, gl_MatrixUseB> b;
      [[unroll]] for (int i = 0; i < EACH; ++i) {
        const ivec2 place = PlaceOf(i);
        if (i % (TILE / N) == 0)
          coopMatLoad(a, rows, place.x * PITCH + within, PITCH, gl_CooperativeMatrixLayoutRowMajor);
        coopMatLoad(b, columns, place.y * PITCH + within, PITCH, gl_CooperativeMatrixLayoutColumnMajor);
        sums[i] = coopMatMulAdd(a, b, sums[i]);
      }
    }
  }
  [[unroll]] for (int i = 0; i < EACH; ++i) {
    const ivec2 place = PlaceOf(i);
    coopMatStore(sums[i], results, place.x * TILE + place.y, TILE, gl_CooperativeMatrixLayoutRowMajor);
  }
  barrier();
  [[dont_unroll]] for (int i = 4 * thread; i < TILE * TILE; i += 4 * THREADS) {
    const int row = tile.x + i / TILE, column = tile.y + i % TILE;
    Finish(row, column, Mended(row, column, vec4(results[i], results[i + 1], results[i + 2], results[i + 3])));
  }
}
