#version 450
// Attention with an online softmax, so that no scores reach memory. A workgroup takes a few rows
// through the keys, of which each thread scores one at a time.
// Inputs: query, key, value, mask, keep, last keys, the scales of int8 keys and values.
#include "types.glsl"
#include "heads.glsl"

// Then the workgroup takes only some keys, and merge_attention.comp finishes.
layout(constant_id = 5) const bool HAS_PARTS = false;
// Then the workgroup makes only WIDTH columns of the result, and its queries stay in memory.
layout(constant_id = 6) const bool IS_WIDE = false;

const int QUADS = WIDTH / 4, ROW_QUADS = ROWS / 4;

shared vec4 queries[ROWS * QUADS];
shared vec4 weights[THREADS * ROW_QUADS];
shared int reach;

#define READER(name, n, size)                                 \
  vec4 name(int start, int column) {                          \
    vec4 x = vec4(0);                                         \
    [[unroll]] for (int i = 0; i < (FOURS ? 1 : 4); ++i) {    \
      if (column + i >= size) continue;                       \
      if (FOURS) return Load##n(true, start + column);          \
      x[i] = Load##n(start + column + i);                     \
    }                                                         \
    return x;                                                 \
  }
READER(ReadQuery, 0, p.width)
READER(ReadKey, 1, p.width)
READER(ReadValue, 2, p.value_width)

// How many keys a query sees.
int Visible(int row) {
  const int keys = p.is_causal ? min(row + 1, p.keys) : p.keys;
  if (!HAS(5)) return keys;
  const uvec2 last = Long5(row);
  return IsNegative(last) ? 0 : IsLess(last, LongOf(keys)) ? int(last.x) + 1 : keys;
}

int FirstVisible(int visible) { return p.window > 0 ? max(visible - p.window, 0) : 0; }

// The keys that this workgroup reads. Outside a cache, hidden values count with a weight of 0.
ivec2 FindKeys(int visible[ROWS]) {
  ivec2 keys = ivec2(0, p.keys);
  if (p.is_cached) {
    keys = keys.yx;
    [[unroll]] for (int r = 0; r < ROWS; ++r) keys = ivec2(min(keys.x, FirstVisible(visible[r])), max(keys.y, visible[r]));
  } else if (HAS(5)) {
    if (ThreadNumber() == 0) reach = 0;
    barrier();
    for (int row = ThreadNumber(); row < p.rows; row += THREADS) atomicMax(reach, Visible(row));
    barrier();
    keys.y = reach;
  }
  if (!HAS_PARTS) return keys;
  // Fixed parts are for keys that no one binding holds.
  const int share = p.part_keys > 0 ? p.part_keys : CeilDivide(max(keys.y - keys.x, 0), p.parts * THREADS) * THREADS;
  const int first = (p.part_keys > 0 ? 0 : keys.x) + place.w * share;
  return ivec2(max(keys.x, first), min(keys.y, first + share));
}

float Score(int r, int k, float product, int visible) {
  const bool is_seen = k < visible && k >= FirstVisible(visible);
  if (!is_seen && !p.hides_by_adding) return -INFINITY;
  float score = product * p.scale;
  if (p.soft_cap != 0) score = p.soft_cap * Tanh(score / p.soft_cap);
  if (HAS(4) && Load4(Offset(p.keep, RowOf(r)) + k * p.keep.w) == 0) score = 0;
  if (HAS(3)) {
    const float mask = Load3(Offset(p.mask, RowOf(r)) + k * p.mask.w);
    score += TYPE(3) != BOOL ? mask : mask != 0 ? 0.0 : -INFINITY;
  }
  return is_seen ? score : score - INFINITY;
}

void main() {
  FindPlace();
  const int thread = ThreadNumber(), column = thread % QUADS * 4 + (IS_WIDE ? place.w * WIDTH : 0);
  for (int i = thread; !IS_WIDE && i < ROWS * QUADS; i += THREADS)
    queries[i] = ReadQuery(p.query.w + Offset(p.query, RowOf(i / QUADS)), i % QUADS * 4);
  int visible[ROWS], most_visible = 0;
  vec4 sums[ROWS], largest[ROW_QUADS], totals[ROW_QUADS];
  [[unroll]] for (int r = 0; r < ROWS; ++r) {
    visible[r] = Visible(RowOf(r).z);
    most_visible = max(most_visible, visible[r]);
    sums[r] = totals[r / 4] = vec4(0);
    largest[r / 4] = vec4(-INFINITY);
  }
  const ivec2 keys = FindKeys(visible);
  const int head = place.y * p.sharing;
  for (int block = keys.x; block < keys.y; block += THREADS) {
    barrier();
    const int k = block + thread;
    const bool is_scored = k < keys.y && (k < most_visible || p.hides_by_adding);
    float products[ROWS];
    [[unroll]] for (int r = 0; r < ROWS; ++r) products[r] = 0;
    const ivec3 key_row = ivec3(place.z, head / p.key_divisor, k);
    for (int i = 0; is_scored && i < p.width; i += 4) {
      vec4 key = ReadKey(p.key.w + Offset(p.key, key_row), i);
      if (HAS(6)) key *= Load6(Offset(p.key_scales, key_row) + i / 32);
      [[unroll]] for (int r = 0; r < ROWS; ++r) {
        const vec4 query = IS_WIDE ? ReadQuery(p.query.w + Offset(p.query, RowOf(r)), i) : queries[r * QUADS + i / 4];
        products[r] += dot(query, key);
      }
    }
    [[unroll]] for (int q = 0; q < ROW_QUADS; ++q) {
      vec4 scores;
      [[unroll]] for (int i = 0; i < 4; ++i)
        scores[i] = is_scored ? Score(4 * q + i, k, products[4 * q + i], visible[4 * q + i]) : -INFINITY;
      const vec4 raised = max(largest[q], Fold(MAXIMUM_OF_NUMBERS, NumbersOf(scores), 1, THREADS));
      [[unroll]] for (int i = 0; i < 4; ++i) {
        const float shrink = Exp(largest[q][i] - BaseOf(raised[i]));
        scores[i] = Exp(scores[i] - BaseOf(raised[i]));
        totals[q][i] = totals[q][i] * shrink + scores[i];
        sums[4 * q + i] *= shrink;
      }
      largest[q] = raised;
      weights[thread * ROW_QUADS + q] = scores;
    }
    barrier();
    const int count = column < p.value_width ? min(THREADS, keys.y - block) : 0;
    for (int i = thread / QUADS; i < count; i += THREADS / QUADS) {
      const ivec3 value_row = ivec3(place.z, head / p.value_divisor, block + i);
      vec4 value = ReadValue(p.value.w + Offset(p.value, value_row), column);
      if (HAS(7)) value *= Load7(Offset(p.value_scales, value_row) + column / 32);
      [[unroll]] for (int r = 0; r < ROWS; ++r) sums[r] += weights[i * ROW_QUADS + r / 4][r % 4] * value;
    }
  }
  [[unroll]] for (int q = 0; q < ROW_QUADS; ++q) totals[q] = Fold(SUM, totals[q], 1, THREADS);
  [[unroll]] for (int r = 0; r < ROWS; ++r) {
    const vec4 sum = Fold(SUM, sums[r], QUADS, THREADS);
    const float total = totals[r / 4][r % 4];
    if (thread < QUADS && !HAS_PARTS) StoreRow(r, column, sum, total);
    if (thread < QUADS && HAS_PARTS) Store(true, PartOf(r, place.w) + column, sum);
    if (thread == 0 && HAS_PARTS) Store(true, PartOf(r, place.w) + WIDTH, vec4(largest[r / 4][r % 4], total, 0, 0));
  }
}
