#version 450
// Copies rows out of a table [outer, rows, inner], or into it. Input 1 has each position's row.
// With input 2, which has the last position that names each row, the result is the table.
#include "types.glsl"

PARAMS {
  Header header;
  // Of the elements, the positions and the outer axis. The last are those of the table's rows, of
  // which a binding may hold only some.
  ivec4 first;
  ivec4 count;
  int inner;
  int positions;
  int rows;
} p;

#include "operands.glsl"

void main() {
  const int i = int(gl_GlobalInvocationID.x);
  const ivec3 at = ivec3(i % p.count.x, i / p.count.x % p.count.y, i / p.count.x / p.count.y);
  if (at.z >= p.count.z) return;
  const ivec3 place = p.first.xyz + at;
  const int row = Int1(place.y);
  if (row < p.first.w || row - p.first.w >= p.count.w) return;
  const int in_table = (place.z * p.rows + row) * p.inner + place.x;
  const int in_picks = (place.z * p.positions + place.y) * p.inner + place.x;
  if (!HAS(2)) {
    StoreBits(in_picks, Bits0(in_table));
  } else if (report.error == 0 && Int2(row) == place.y) {
    StoreBits(in_table, Bits0(in_picks));
  }
}
