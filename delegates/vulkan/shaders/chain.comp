#version 450
// Elementwise steps in float32, on inputs that broadcast. With no steps, it is a cast.
// Only the variant RARE has the rarer functions and reads int64, which take a driver long to drop.
#include "types.glsl"
#include "strided.glsl"

const int MOST_INPUTS = 8, MOST_STEPS = 24;

PARAMS {
  Header header;
  Box box;
  vec4 parameters[MOST_STEPS];
} p;

layout(constant_id = 2) const bool FOURS = false;
layout(constant_id = 3) const int STEP_COUNT = 0;
// A bit for each op that a step has.
layout(constant_id = 4) const uint LOW_OPS = 0;
layout(constant_id = 5) const uint HIGH_OPS = 0;
// Each is a byte for its op and for each operand. Operands from MOST_INPUTS on are earlier steps.
layout(constant_id = 6) const int S0 = 0;
layout(constant_id = 7) const int S1 = 0;
layout(constant_id = 8) const int S2 = 0;
layout(constant_id = 9) const int S3 = 0;
layout(constant_id = 10) const int S4 = 0;
layout(constant_id = 11) const int S5 = 0;
layout(constant_id = 12) const int S6 = 0;
layout(constant_id = 13) const int S7 = 0;
layout(constant_id = 14) const int S8 = 0;
layout(constant_id = 15) const int S9 = 0;
layout(constant_id = 16) const int S10 = 0;
layout(constant_id = 17) const int S11 = 0;
layout(constant_id = 18) const int S12 = 0;
layout(constant_id = 19) const int S13 = 0;
layout(constant_id = 20) const int S14 = 0;
layout(constant_id = 21) const int S15 = 0;
layout(constant_id = 22) const int S16 = 0;
layout(constant_id = 23) const int S17 = 0;
layout(constant_id = 24) const int S18 = 0;
layout(constant_id = 25) const int S19 = 0;
layout(constant_id = 26) const int S20 = 0;
layout(constant_id = 27) const int S21 = 0;
layout(constant_id = 28) const int S22 = 0;
layout(constant_id = 29) const int S23 = 0;

#define USES(op) (((op < 32 ? LOW_OPS : HIGH_OPS) >> (op % 32) & 1) != 0)
#define ALL_OPS
#include "operands.glsl"
#include "element_ops.glsl"

void main() {
  if (gl_GlobalInvocationID.x >= p.box.count) return;
  LOCATE(place)
  vec4 values[MOST_INPUTS + MOST_STEPS];
#ifdef RARE
#define READ(n) \
  if (HAS(n)) values[n] = TYPE(n) == I64 ? vec4(FloatOf(Long##n(AT(n)))) : Load##n(FOURS && VARIES(n), AT(n));
#else
#define READ(n) if (HAS(n)) values[n] = Load##n(FOURS && VARIES(n), AT(n));
#endif
  READ(0) READ(1) READ(2) READ(3) READ(4) READ(5) READ(6) READ(7)
  int steps[MOST_STEPS] = {S0, S1, S2, S3, S4, S5, S6, S7, S8, S9, S10, S11,
                           S12, S13, S14, S15, S16, S17, S18, S19, S20, S21, S22, S23};
  vec4 result = values[0];
  [[unroll]] for (int i = 0; i < STEP_COUNT; ++i) {
    const ivec4 parts = ivec4(BytesOf(steps[i]));
    const vec4 a = values[parts.y], b = values[parts.z], c = values[parts.w];
    [[unroll]] for (int k = 0; k < (FOURS ? 4 : 1); ++k)
      result[k] = TakeStep(parts.x, a[k], b[k], c[k], p.parameters[i]);
    values[MOST_INPUTS + i] = result;
  }
  uvec4 bits = BitsOf(OUTPUT_TYPE, result);
  // A cast to an integer wraps, as it does through int64.
  [[unroll]] for (int k = 0; k < (OUTPUT_TYPE < I64 ? 0 : OUTPUT_TYPE == BOOL ? 0 : FOURS ? 4 : 1); ++k) {
    const uvec2 whole = LongOf(result[k]);
    if (OUTPUT_TYPE == I64) StoreBits(place.result + k, whole.xyxy);
    bits[k] = whole.x;
  }
  if (OUTPUT_TYPE != I64) StoreBits(FOURS, place.result, bits);
}
