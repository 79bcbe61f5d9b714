#version 450
// Max and average pooling, with a thread for one or four channels of each pixel.
#include "types.glsl"

// These go from the innermost spatial axis out.
PARAMS {
  Header header;
  ivec3 size;
  int channels;
  ivec3 extent;
  int first_pixel;
  ivec3 kernel;
  int pixels;
  ivec3 stride;
  int divisor;  // as in PoolAttrs
  ivec3 dilation;
  int input_zero;
  ivec3 before;
  int ratio;
  ivec4 after;
  ivec4 range;
} p;

layout(constant_id = 2) const bool FOURS = false;
layout(constant_id = 3) const bool AVERAGES = false;

#include "operands.glsl"
#include "math.glsl"

void main() {
  const int step_size = FOURS ? 4 : 1, i = int(gl_GlobalInvocationID.x), lanes = p.channels / step_size;
  if (i / lanes >= p.pixels) return;
  const int pixel = p.first_pixel + i / lanes, channel = i % lanes * step_size;
  // As Reach.
  ivec3 begin, end, padded, skip;
  int image = pixel;
  [[unroll]] for (int k = 0; k < 3; ++k) {
    const int position = image % p.extent[k];
    image /= p.extent[k];
    const bool is_adaptive = p.kernel[k] == 0;
    skip[k] = is_adaptive ? 1 : p.dilation[k];
    begin[k] = is_adaptive ? position * p.size[k] / p.extent[k] : position * p.stride[k] - p.before[k];
    end[k] = is_adaptive ? CeilDivide((position + 1) * p.size[k], p.extent[k])
                         : min(begin[k] + (p.kernel[k] - 1) * skip[k] + 1,
                               p.size[k] + min(p.before[k], p.after[k]));
    padded[k] = end[k] - begin[k];
    end[k] = min(end[k], p.size[k]);
    if (begin[k] < 0) begin[k] += CeilDivide(-begin[k], skip[k]) * skip[k];
  }
  // As a constant, glslang would define it after its use.
  bool is_quantized = AVERAGES;
  if (TYPE(0) != I8) is_quantized = false;
  vec4 total = vec4(AVERAGES ? 0.0 : TYPE(0) == I8 ? -128.0 : -INFINITY);
  ivec4 whole = ivec4(0);
  int count = 0;
  // Kahan's sum, as a window may be all of a picture or a recording.
  precise vec4 sum = vec4(0), lost = vec4(0);
  for (int z = begin.z; z < end.z; z += skip.z) {
    for (int y = begin.y; y < end.y; y += skip.y) {
      const int line = ((image * p.size.z + z) * p.size.y + y) * p.size.x;
      for (int x = begin.x; x < end.x; x += skip.x, ++count) {
        const vec4 value = Load0(FOURS, (line + x) * p.channels + channel);
        if (is_quantized) whole += ivec4(value) - p.input_zero;
        precise vec4 term = value - lost, next = sum + term, error = next - sum - term;
        [[unroll]] for (int k = 0; k < step_size; ++k) {
          lost[k] = IsFinite(next[k]) ? error[k] : 0.0;
          if (!AVERAGES) total[k] = Larger(value[k], total[k]);
        }
        sum = next;
      }
    }
  }
  const int divisor = p.divisor == 0 ? count : p.divisor == -1 ? padded.x * padded.y * padded.z : p.divisor;
  [[unroll]] for (int k = 0; k < (AVERAGES ? step_size : 0); ++k) {
    total[k] = !is_quantized ? Divide(sum[k], divisor)
                             : RoundToRange(Quotient(Multiply(LongOf(whole[k]), LongOf(p.ratio)),
                                                     LongOf(max(divisor, 1))),
                                            p.range.xyz);
  }
  Store(FOURS, pixel * p.channels + channel, total);
}
