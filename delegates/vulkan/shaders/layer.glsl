// What the shaders for linear layers, convolutions and matrix products share. Each computes
// [rows, depth] times [columns, depth], for each of a batch. A convolution's rows are its pixels,
// which it reads in place of im2col, and its batch is its groups.
// Inputs: tensor, weight, bias, residual, the weight's scales, the scales of the tensor's rows.

// These go from the innermost spatial axis out. A transposed convolution is one such window for
// each phase of its stride.
struct Window {
  ivec3 extent;  // of the rows
  int channels;  // of one group
  ivec3 size;    // of the input
  int first_tap;
  ivec3 stride;
  int first_pixel;
  ivec4 origin;
  ivec4 dilation;
  ivec4 taps;
  ivec4 tap_pitch;    // in the weight
  ivec4 pixel_pitch;  // in the result, and then that of images
};

PARAMS {
  Header header;
  int first_row, end_row, first_column, end_column;
  int depth, input_pitch, weight_pitch, result_pitch;
  ivec4 batch;
  // For the tensor, the weight and the result.
  ivec4 batch_strides[3];
  ivec3 starts;
  int depth_pitch;  // in the weight
  Window window;
  float low, high;
  int scale_groups, group_size;
  int input_zero, residual_zero, residual_ratio, multiplier;
  ivec4 range;
} p;

layout(constant_id = 2) const bool HAS_WINDOW = false;
// Whether four neighbours along the depth, and four of the result, are aligned.
layout(constant_id = 3) const bool TAKES_FOURS = false;
layout(constant_id = 4) const bool GIVES_FOURS = false;
layout(constant_id = 5) const int ACTIVATION = -1;
// Static int8 has integer parameters in place of a bias.
const bool IS_STATIC = TYPE(2) == I32;

#define USES(op) (ACTIVATION == op)
#include "operands.glsl"
#include "element_ops.glsl"

// Of this workgroup's matrices.
ivec3 starts;

// Gives the first row and column of this workgroup's tile.
ivec2 FindTile(int rows, int columns) {
  const int across = CeilDivide(p.end_column - p.first_column, columns);
  const int down = CeilDivide(p.end_row - p.first_row, rows);
  const int tile = int(gl_WorkGroupID.x);
  starts = p.starts;
  for (int i = 0, rest = tile / across / down; i < 4 && rest > 0; rest /= p.batch[i++]) {
    starts += rest % p.batch[i] * ivec3(p.batch_strides[0][i], p.batch_strides[1][i], p.batch_strides[2][i]);
  }
  return ivec2(p.first_row + tile / across % down * rows, p.first_column + tile % across * columns);
}

ivec4 Unflatten(int i, ivec3 sizes) {
  const int y = i / sizes.x, z = y / sizes.y, w = z / sizes.z;
  return ivec4(i - y * sizes.x, y - z * sizes.y, z - w * sizes.z, w);
}

// Where a row's window begins, and its image. That is -1 past the last row.
ivec4 CornerOf(int row) {
  if (row >= p.end_row) return ivec4(-1);
  if (!HAS_WINDOW) return ivec4(row);
  const ivec4 at = Unflatten(row, p.window.extent);
  return ivec4(at.xyz * p.window.stride + p.window.origin.xyz, at.w);
}

// A position along the depth, as a tap and a channel.
ivec4 TapOf(int k) {
  if (!HAS_WINDOW) return ivec4(0, 0, 0, k);
  const ivec4 at = Unflatten(k, ivec3(p.window.channels, p.window.taps.xy));
  return at.yzwx;
}

// The element of the tensor, or -1 in the padding.
int SourceOf(ivec4 corner, ivec4 tap) {
  int pixel = corner.w;
  if (pixel < 0) return -1;
  if (HAS_WINDOW) {
    const ivec3 at = corner.xyz + tap.xyz * p.window.dilation.xyz, size = p.window.size;
    if (any(greaterThanEqual(uvec3(at), uvec3(size)))) return -1;
    pixel = ((pixel * size.z + at.z) * size.y + at.y) * size.x + at.x;
  }
  return starts.x + pixel * p.input_pitch + tap.w;
}

int WeightOf(int column, ivec4 tap) {
  const ivec3 steps = tap.xyz * p.window.tap_pitch.xyz;
  const int within = HAS_WINDOW ? p.window.first_tap + steps.x + steps.y + steps.z : 0;
  return starts.y + column * p.weight_pitch + within + tap.w * p.depth_pitch;
}

// These two give four neighbours along the depth, with zeros for what lies outside.
vec4 ReadRow(ivec4 corner, int k) {
  vec4 x = vec4(0);
  [[unroll]] for (int i = 0; i < (TAKES_FOURS ? 1 : 4); ++i) {
    const int source = k + i < p.depth ? SourceOf(corner, TapOf(k + i)) : -1;
    if (source < 0) continue;
    const vec4 found = Load0(TAKES_FOURS, source);
    if (TAKES_FOURS) return found;
    x[i] = found.x;
  }
  return x;
}

vec4 ReadColumn(int column, int k) {
  vec4 x = vec4(0);
  [[unroll]] for (int i = 0; i < (TAKES_FOURS ? 1 : 4); ++i) {
    if (k + i >= p.depth || column >= p.end_column) continue;
    const vec4 found = Load1(TAKES_FOURS, WeightOf(column, TapOf(k + i)));
    if (TAKES_FOURS) return found;
    x[i] = found.x;
  }
  return x;
}

// Where products in float16 have overflowed, computes the sums again in float32.
vec4 Mended(int row, int column, vec4 sums) {
  for (int i = 0; i < 4; ++i) {
    if (IsFinite(sums[i])) continue;
    const ivec4 corner = CornerOf(row);
    sums[i] = 0;
    for (int k = 0; k < p.depth; k += 4) sums[i] += dot(ReadRow(corner, k), ReadColumn(column + i, k));
  }
  return sums;
}

int ResultOf(int row, int column) {
  if (HAS_WINDOW) {
    const ivec4 steps = Unflatten(row, p.window.extent) * p.window.pixel_pitch;
    row = p.window.first_pixel + steps.x + steps.y + steps.z + steps.w;
  }
  return starts.z + row * p.result_pitch + column;
}

vec4 Epilogue(int at, int channel, vec4 sums) {
  if (HAS(2)) sums += Load2(GIVES_FOURS, channel);
  if (HAS(3)) sums += Load3(GIVES_FOURS, at);
  [[unroll]] for (int i = 0; i < (GIVES_FOURS ? 4 : 1); ++i) {
    sums[i] = Activate(ACTIVATION, Clamp(sums[i], p.low, p.high));
    if (OUTPUT_TYPE == F16 && IsFinite(sums[i]) && abs(sums[i]) > 65504) Fail(HALF_OVERFLOW);
  }
  return sums;
}

// As QuantizedLayer::Store.
float Requantize(int at, int channel, int products) {
  const int sum = products + Int2(channel), multiplier = Int2(p.result_pitch + channel);
  const int shift = clamp(Int2(2 * p.result_pitch + channel), int(FRACTION_BITS), 86);
  if (OUTPUT_TYPE == F32) return float(sum) * ldexp(float(multiplier), -shift);
  uvec2 number = ShiftRight(Multiply(LongOf(sum), LongOf(multiplier)), shift - FRACTION_BITS);
  if (HAS(3))
    number = Add(number, Multiply(LongOf(Int3(at) - p.residual_zero), LongOf(p.residual_ratio)));
  return RoundToRange(number, p.range.xyz);
}

// Stores the results for up to four columns, from `column` on. Static int8 has whole sums.
void Finish(int row, int column, int count, vec4 sums, ivec4 whole) {
  if (row >= p.end_row) return;
  const int at = ResultOf(row, column), channel = starts.z + column;
  for (int i = 0; i < (GIVES_FOURS ? 1 : count) && column + i < p.end_column; ++i) {
    vec4 results = GIVES_FOURS ? sums : vec4(sums[i]);
    if (!IS_STATIC) results = Epilogue(at + i, channel + i, results);
#ifdef MAY_BE_STATIC
    [[unroll]] for (int k = 0; k < (!IS_STATIC ? 0 : GIVES_FOURS ? 4 : 1); ++k)
      results[k] = Requantize(at + i + k, channel + i + k, whole[i + k]);
#endif
    Store(GIVES_FOURS, at + i, results);
  }
}
void Finish(int row, int column, vec4 sums) { Finish(row, column, 4, sums, ivec4(0)); }
