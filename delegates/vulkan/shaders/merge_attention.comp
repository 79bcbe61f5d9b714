#version 450
// Joins what attention.comp has found for each part of the keys.
#include "types.glsl"
#include "heads.glsl"

void main() {
  FindPlace();
  for (int i = ThreadNumber(); i < ROWS * WIDTH / 4; i += THREADS) {
    const int r = i / (WIDTH / 4), column = i % (WIDTH / 4) * 4;
    float largest = -INFINITY, total = 0;
    for (int part = 0; part < p.parts; ++part) largest = max(largest, Load0(PartOf(r, part) + WIDTH));
    vec4 sums = vec4(0);
    for (int part = 0; part < p.parts; ++part) {
      const vec4 found = Load0(true, PartOf(r, part) + WIDTH);
      const float shrink = Exp(found.x - BaseOf(largest));
      total += found.y * shrink;
      sums += Load0(true, PartOf(r, part) + column) * shrink;
    }
    StoreRow(r, column, sums, total);
  }
}
