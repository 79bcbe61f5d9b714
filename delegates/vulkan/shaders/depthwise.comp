#version 450
// A convolution whose filters each see one channel, with a thread for one or four filters of a
// pixel. For four, the weights are [taps, filters].
#define MAY_BE_STATIC
#include "types.glsl"
#include "layer.glsl"

const int STEP = GIVES_FOURS ? 4 : 1;

void main() {
  starts = p.starts;
  const int i = int(gl_GlobalInvocationID.x), across = (p.end_column - p.first_column) / STEP;
  const int row = p.first_row + i / across, column = p.first_column + i % across * STEP;
  if (row >= p.end_row) return;
  const ivec4 corner = CornerOf(row);
  const int channel = GIVES_FOURS ? column : column / p.multiplier;
  vec4 sums = vec4(0);
  ivec4 whole = ivec4(0);
  for (int z = 0; z < p.window.taps.z; ++z) {
    for (int y = 0; y < p.window.taps.y; ++y) {
      vec4 line = vec4(0);
      for (int x = 0; x < p.window.taps.x; ++x) {
        const int source = SourceOf(corner, ivec4(x, y, z, channel));
        if (source < 0) continue;
        const vec4 values = Load0(GIVES_FOURS, source);
        const vec4 weights = Load1(GIVES_FOURS, WeightOf(column, ivec4(x, y, z, 0)));
        if (IS_STATIC) whole += (ivec4(values) - p.input_zero) * ivec4(weights);
        line = fma(values, weights, line);
      }
      sums += line;
    }
  }
  Finish(row, column, STEP, sums, whole);
}
