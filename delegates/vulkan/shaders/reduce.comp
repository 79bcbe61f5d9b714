#version 450
// Folds each chunk of the middle axis of [outer, length, inner], into [outer, chunks, inner].
#include "types.glsl"

PARAMS {
  Header header;
  // Of the inner axis, the chunks and the outer axis.
  ivec3 first;
  int inner;
  ivec3 count;
  int axis_length;
  int chunk;
  int chunks;
  float divisor;
} p;

// As Reduction.
const int SUM = 0, PRODUCT = 1, MAX = 2, MIN = 3, ARG_MAX = 4, ARG_MIN = 5;

layout(constant_id = 2) const int OP = SUM;
// So many threads take neighbouring results, and so many share each.
layout(constant_id = 3) const int LANES = 1;
layout(constant_id = 4) const int TEAM = 1;

#include "operands.glsl"
#include "math.glsl"
#include "team.glsl"

// A value, and then its position in two halves, which floats hold exactly.
vec4 Entry(float x, int position) { return vec4(x, position >> 16, position & 0xffff, 0); }
int PositionOf(vec4 entry) { return int(entry.y) << 16 | int(entry.z); }

vec4 Combine(int how, vec4 a, vec4 b) {
  if (how == SUM) return vec4(a.x + b.x);
  if (how == PRODUCT) return vec4(a.x * b.x);
  if (how == MAX) return vec4(Larger(a.x, b.x));
  if (how == MIN) return vec4(Smaller(a.x, b.x));
  // The first of the best wins, and NaN beats all.
  if (IsNan(a.x) != IsNan(b.x)) return IsNan(a.x) ? a : b;
  if (IsNan(a.x) || a.x == b.x) return PositionOf(a) < PositionOf(b) ? a : b;
  return (a.x > b.x) == (how == ARG_MAX) ? a : b;
}

void main() {
  const int thread = ThreadNumber(), member = thread / LANES % TEAM;
  const int i = int(gl_WorkGroupID.x) * (THREADS / TEAM) + thread / (LANES * TEAM) * LANES + thread % LANES;
  const ivec3 at = ivec3(i % p.count.x, i / p.count.x % p.count.y, i / p.count.x / p.count.y);
  const bool is_inside = at.z < p.count.z;
  const ivec3 place = p.first + at;
  const float identity = OP == SUM                    ? 0.0
                         : OP == PRODUCT              ? 1.0
                         : OP == MAX || OP == ARG_MAX ? -INFINITY
                                                      : INFINITY;
  vec4 total = Entry(identity, 0x7fffffff);
  const int first = place.y * p.chunk, terms = is_inside ? min(p.chunk, p.axis_length - first) : 0;
  for (int k = member; k < terms; k += TEAM) {
    const float x = Load0((place.z * p.axis_length + first + k) * p.inner + place.x);
    total = Combine(OP, total, Entry(x, k));
  }
  total = Fold(OP, total, LANES, LANES * TEAM);
  if (!is_inside || member != 0) return;
  const int to = (place.z * p.chunks + place.y) * p.inner + place.x;
  if (OP >= ARG_MAX) {
    StoreBits(to, uvec4(PositionOf(total), 0, 0, 0));
  } else {
    Store(to, p.divisor == 1 ? total.x : Divide(total.x, p.divisor));
  }
}
