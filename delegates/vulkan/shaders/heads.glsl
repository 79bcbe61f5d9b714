// What the two shaders for attention share. The query heads that share a head of keys count as more
// rows, so that its keys are read once for all of them.

// Each of these has the strides of batch, head and row, and then an offset or a column's stride.
PARAMS {
  Header header;
  // Of the tiles of rows, the shared heads, the batch and the parts of the keys.
  ivec4 first;
  ivec4 count;
  ivec4 query, key, value, mask, keep, key_scales, value_scales, result;
  int rows, keys, width, value_width;
  int sharing, shared_heads, key_divisor, value_divisor;
  int parts, part_keys, window, tiles;
  float scale, soft_cap;
  bool is_causal, is_cached, hides_by_adding, masked_rows_are_nan;
} p;

layout(constant_id = 2) const bool FOURS = false;
// A power of 2 that neither width exceeds, unless it is the largest.
layout(constant_id = 3) const int WIDTH = 64;
layout(constant_id = 4) const int ROWS = 4;

#include "operands.glsl"
#include "math.glsl"
#include "sums_and_maxima.glsl"

ivec4 place;

void FindPlace() {
  for (int i = 0, rest = int(gl_WorkGroupID.x); i < 4; rest /= p.count[i++]) place[i] = p.first[i] + rest % p.count[i];
}

bool IsRow(int r) { return place.x * ROWS + r < p.rows * p.sharing; }

// The batch, head and row of one of the tile's rows. Those past the end repeat the last.
ivec3 RowOf(int r) {
  const int row = min(place.x * ROWS + r, p.rows * p.sharing - 1);
  return ivec3(place.z, place.y * p.sharing + row % p.sharing, row / p.sharing);
}

int Offset(ivec4 strides, ivec3 row) { return strides.x * row.x + strides.y * row.y + strides.z * row.z; }

// What one part of the keys gives for a row: its weighted sum, its maximum and its sum of weights.
int PartOf(int r, int part) {
  const int tile = (place.z * p.shared_heads + place.y) * p.tiles + place.x;
  return ((tile * ROWS + r) * p.parts + part) * (WIDTH + 4);
}

void StoreRow(int r, int column, vec4 sums, float weight) {
  if (!IsRow(r)) return;
  const vec4 results = weight != 0 ? sums / weight : p.masked_rows_are_nan ? vec4(NAN) : sums;
  for (int i = 0; i < (FOURS ? 1 : 4) && column + i < p.value_width; ++i)
    Store(FOURS, Offset(p.result, RowOf(r)) + column + i, FOURS ? results : vec4(results[i]));
}
